#include "poly/proof.h"

#include <fmt/format.h>

#include "poly/obligations.h"

namespace plait {

Witness Proof::witness(const Point& point, const std::vector<const Event*>& events) const {
  const Event& first = *events[0];
  Witness result = witness_at(point, nest.signature, nest.buffers.at(first.access->buffer), first.cell);
  for (const Event* event : events) {
    const Statement* statement = event->access->statement;
    result.iterations.push_back(statement != nullptr ? iteration_at(point, *statement, event->iterators)
                                                     : Witness::Iteration{"a loop's bound"});
  }
  return result;
}

std::string Proof::narrate(Witness& witness, const Point& point, const Event& first, const Event& second) const {
  const bool flows = first.access->writes && second.access->reads;
  witness.dependence = flows ? "flow" : first.access->writes ? "output" : "anti";
  const Statement* early = first.access->statement;
  const Statement* late = second.access->statement;
  const size_t shared = early != nullptr && late != nullptr ? loops_in_common(*early, *late) : 0;
  for (size_t i = 0; i < shared; ++i) witness.distance.push_back(point(second.iterators[i] - first.iterators[i]));
  return fmt::format("{} {} {}, which {} then {}{}.", describe(witness.iterations[0]),
                     first.access->writes ? "writes" : "reads", describe_cell(witness), describe(witness.iterations[1]),
                     flows ? "reads" : "overwrites", describe_sizes(witness));
}

Error refusal(const std::string& message, std::vector<std::string> notes, Witness witness, const std::string& hint) {
  Error error(ErrorKind::Illegal, message, {}, hint);
  error.notes = std::move(notes);
  error.witness = std::move(witness);
  return error;
}

namespace {

void discharge(Proof& proof) {
  for (const auto& [name, buffer] : proof.nest.buffers) prove_bounds(proof, buffer);
  prove_instances(proof);
  // How old a copy can be decides which values of its source are seen through it.
  for (const auto& [name, buffer] : proof.nest.buffers) {
    if (buffer.kind == BufferKind::ReadCopy) proof.accesses.fresh_within[name] = prove_storage(proof, buffer);
  }
  for (const auto& [name, buffer] : proof.nest.buffers) {
    prove_no_races(proof, buffer);
    prove_values(proof, buffer);
    if (buffer.kind != BufferKind::ReadCopy) prove_storage(proof, buffer);
  }
}

}  // namespace

void prove(const Algorithm& algorithm, const Nest& nest) {
  prove_statements(algorithm, nest);
  Proof proof(nest);
  discharge(proof);
}

bool is_quickly_proved(const Nest& nest) {
  Proof proof(nest);
  proof.solver.finds_examples = false;
  try {
    discharge(proof);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace plait
