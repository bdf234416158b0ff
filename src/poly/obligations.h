// The parts of the proof. Each throws an illegal error that carries a witness.
#pragma once

#include <optional>
#include <string>

#include "poly/accesses.h"
#include "poly/order.h"
#include "poly/witness.h"

namespace plait {

struct Proof {
  explicit Proof(const Nest& nest) : nest(nest), accesses(nest), solver(nest.signature) {}

  // The start of a refusal about one cell and the events that touch it.
  [[nodiscard]] Witness witness(const Point& point, const std::vector<const Event*>& events) const;
  // "A at (i=1) writes A[1], which A at (i=2) then reads (N=3).", with the dependence filled in.
  [[nodiscard]] std::string narrate(Witness& witness, const Point& point, const Event& first,
                                    const Event& second) const;

  const Nest& nest;
  Accesses accesses;
  Solver solver;
};

Error refusal(const std::string& message, std::vector<std::string> notes, Witness witness,
              const std::string& hint = "");

// Every instance of the algorithm runs, and no other.
void prove_instances(const Proof& proof);
// Each time that a reduction starts, it runs to its end within that iteration of `episode` outer loops.
void prove_whole_reductions(const Proof& proof, const Access& start, const Access& update, size_t episode);
// Every access is inside its array or storage.
void prove_bounds(const Proof& proof, const Buffer& buffer);
// Every read finds the value that the algorithm's read found, and arguments end with their last values.
void prove_values(const Proof& proof, const Buffer& buffer);
// Storage holds each value from when it is made until it is used. Returns in how many outer loops those two are sure to
// be at one iteration.
size_t prove_storage(const Proof& proof, const Buffer& buffer);
// No two threads or lanes touch one cell, one of them writing it.
void prove_no_races(const Proof& proof, const Buffer& buffer);

// The slow and exact form of prove_values and prove_storage, tried when their quick tests fail: it follows each read
// back to the last write of its slot.
bool last_writers_agree(const Proof& proof, const Buffer& buffer, const Accesses::List& accesses);
// That two cells of a buffer share a place in its rings.
Expr same_slot(const Proof& proof, const std::string& buffer, const Exprs& a, const Exprs& b);

}  // namespace plait
