#include <algorithm>

#include "poly/obligations.h"
#include "poly/proof.h"

namespace plait {
namespace {

std::string direction(const Solver& solver, const Expr& pairs, const Expr& distance, int64_t sample) {
  if (!solver.possible({both(pairs, negate(eq(distance, sample)))})) return std::to_string(sample);
  if (!solver.possible({both(pairs, le(distance, 0))})) return "+";
  return solver.possible({both(pairs, le(0, distance))}) ? "*" : "-";
}

std::optional<Dependence> dependence_between(const Proof& proof, const Buffer& buffer, const Access& first,
                                             const Access& second) {
  const Event a = proof.accesses.event(first);
  const Event b = proof.accesses.event(second);
  const Expr pairs =
      all_of({meant_before(a, b, buffer), runs_before(a, b), all_equal(a.cell, b.cell), a.happens, b.happens});
  const auto point = proof.solver.example({pairs});
  if (!point) return std::nullopt;
  Witness witness = proof.witness(*point, {&a, &b});
  std::ignore = proof.narrate(witness, *point, a, b);
  Dependence found{.kind = witness.dependence,
                   .array = plain_name(buffer.name),
                   .from = witness.iterations[0].stage,
                   .to = witness.iterations[1].stage,
                   .reorderable = first.accumulates_freely() && second.accumulates_freely()};
  for (size_t i = 0; i < witness.distance.size(); ++i) {
    found.distance.push_back(direction(proof.solver, pairs, b.iterators[i] - a.iterators[i], witness.distance[i]));
  }
  // A let's values never cross from one lifetime of its storage to the next.
  const auto storage = proof.nest.storage.find(buffer.name);
  const size_t outermost = storage == proof.nest.storage.end() ? 0 : storage->second.lifetime;
  Expr level = pairs;
  for (size_t depth = 0; depth < common_depth(*a.site, *b.site); ++depth) {
    if (depth >= outermost && proof.solver.possible({both(level, lt(a.time[depth], b.time[depth]))})) {
      found.carriers.push_back(plain_name(a.site->loops[depth]->var->name));
    }
    level = both(level, eq(a.time[depth], b.time[depth]));
  }
  if (proof.solver.possible({level})) found.carriers.emplace_back();
  return found;
}

}  // namespace

std::vector<Dependence> list_dependences(const Nest& nest) {
  const Proof proof(nest);
  std::vector<Dependence> all;
  for (const auto& [name, buffer] : nest.buffers) {
    for (const Access* first : proof.accesses.logical(name)) {
      for (const Access* second : proof.accesses.logical(name)) {
        const bool only_recomputed = !buffer.is_mutable() && !second->reads;
        if ((!first->writes && !second->writes) || only_recomputed) continue;
        const auto found = dependence_between(proof, buffer, *first, *second);
        const auto same = [&](const Dependence& other) {
          return std::tie(other.kind, other.array, other.from, other.to, other.distance, other.carriers) ==
                 std::tie(found->kind, found->array, found->from, found->to, found->distance, found->carriers);
        };
        if (found && std::ranges::none_of(all, same)) all.push_back(*found);
      }
    }
  }
  return all;
}

}  // namespace plait
