// A nest as the proof sees it: where each store stands, and which cells it touches when.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ir/facts.h"
#include "ir/nest.h"
#include "poly/solver.h"

namespace plait {

// A place in the nest that touches memory: a store, or the bounds or test around one.
struct Site {
  const Store* store = nullptr;
  size_t position = 0;  // in the text of the nest
  std::vector<const For*> loops;
  Exprs counters;  // their variables, but for loops of one iteration
  Expr domain;
  Expr outline = boolean(true);  // the constant bounds of its counters, which `domain` implies
  Facts facts;
  bool is_exit = false;  // it reads the flag of a loop that may stop early, as that loop starts

  [[nodiscard]] Role role() const { return store != nullptr ? store->origin->role : Role::Compute; }
};

struct Access {
  const Site* site = nullptr;
  std::string buffer;
  Exprs cell;
  Expr condition;  // beyond the site's domain
  Exprs folds;     // the counters of the reductions around it
  bool reads = false;
  bool writes = false;
  // The instance of the algorithm that it belongs to. An inlined let's reads belong to the let.
  const Statement* statement = nullptr;
  Exprs iterators;
  // For a read through copies: the reads that filled them, the nearest first.
  std::vector<const Access*> carriers;

  // Whether it is the cell of a reduction whose steps may run in any order.
  [[nodiscard]] bool accumulates_freely() const {
    return writes && site->role() == Role::Compute && statement->reorderable;
  }
};

// One execution of an access, in variables of its own.
struct Event {
  const Access* access = nullptr;
  const Site* site = nullptr;  // where memory is touched
  Exprs time;                  // the counters there
  Expr happens;
  Expr outline;  // less than `happens` says, with no cases
  Exprs cell;
  Exprs iterators;
  Exprs vars;
  ExprMap<Expr> names;

  [[nodiscard]] std::span<const Expr> outer_time(size_t depth) const { return std::span(time).first(depth); }
  // From the variables of the site's loops to `time`.
  [[nodiscard]] ExprMap<Expr> counters() const;
};

size_t common_depth(const Site& a, const Site& b);
Expr runs_before(const Event& a, const Event& b);
// For an event that a question does not assume to happen. The solver takes any check that it meets to pass.
Event without_checks(Event event, const Signature& signature);
// In the algorithm's order. A let is complete before anyone else reads it.
Expr meant_before(const Event& a, const Event& b, const Buffer& buffer);

class Accesses {
 public:
  explicit Accesses(const Nest& nest);
  Accesses(const Accesses&) = delete;
  Accesses& operator=(const Accesses&) = delete;

  using List = std::vector<const Access*>;
  // Those that name `buffer`.
  [[nodiscard]] const List& physical(const std::string& buffer) const { return physical_.at(buffer); }
  // Those that the algorithm makes to `buffer`, whichever copies they go through.
  [[nodiscard]] const List& logical(const std::string& buffer) const { return logical_.at(buffer); }
  // The number of loops around its allocation.
  [[nodiscard]] size_t allocation_depth(const std::string& buffer) const;
  // Whether `buffer` is `source`, or a write copy of it.
  [[nodiscard]] bool stands_for(const std::string& buffer, const std::string& source) const;

  // The first `shared` counters keep their names, and so are equal in all events made that way.
  [[nodiscard]] Event event(const Access& access, size_t shared = 0) const;

  // For a read copy, once proved: what is read from it was copied in the same iteration of this many loops.
  std::map<std::string, size_t> fresh_within;

 private:
  void scan(const Body& body, const Site& around, const ExprMap<Expr>& single);
  void add_site(Site site, const Exprs& evaluated, const ExprMap<Expr>& single);
  void add_store(Site site, const Store& store, const ExprMap<Expr>& single);
  void add_reads_of_test(const Site& site, const Expr& e, const Expr& guard, const Access* write);
  void add_reads(const Site& site, const Expr& e, const Expr& guard, const Access* write,
                 const ExprMap<Expr>& single = {});
  void add_logical(const Access& access, const std::string& buffer);

  const Nest& nest_;
  std::deque<Site> sites_;
  std::deque<Access> all_;
  std::map<std::string, List> physical_;
  std::map<std::string, List> logical_;
  std::map<std::string, size_t> allocation_depths_;
  mutable int64_t events_made_ = 0;
};

}  // namespace plait
