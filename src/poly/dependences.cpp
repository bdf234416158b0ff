#include <algorithm>
#include <set>
#include <tuple>

#include "poly/obligations.h"
#include "poly/proof.h"

namespace plait {
namespace {

constexpr ptrdiff_t kMostPairedWrites = 8;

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

Dependences list_dependences(const Nest& nest) {
  const Proof proof(nest);
  Dependences all;
  std::set<std::tuple<std::string, std::string, std::string, std::string, std::vector<std::string>,
                      std::vector<std::string>>>
      seen;
  for (const auto& [name, buffer] : nest.buffers) {
    const Accesses::List& accesses = proof.accesses.logical(name);
    std::map<size_t, Accesses::List> by_store;
    for (const Access* access : accesses) by_store[access->site->position].push_back(access);
    const bool is_crowded = std::ranges::count_if(accesses, &Access::writes) > kMostPairedWrites;
    all.is_whole = all.is_whole && !is_crowded;
    for (const Access* first : accesses) {
      Accesses::List near;
      if (is_crowded) {
        // The last in a loop is followed by the first.
        const auto next = by_store.upper_bound(first->site->position);
        near = by_store.at(first->site->position);
        std::ranges::copy((next == by_store.end() ? by_store.begin() : next)->second, std::back_inserter(near));
      }
      for (const Access* second : is_crowded ? near : accesses) {
        const bool only_recomputed = !buffer.is_mutable() && !second->reads;
        if ((!first->writes && !second->writes) || only_recomputed) continue;
        const auto found = dependence_between(proof, buffer, *first, *second);
        if (found &&
            seen.emplace(found->kind, found->array, found->from, found->to, found->distance, found->carriers).second)
          all.listed.push_back(*found);
      }
    }
  }
  return all;
}

}  // namespace plait
