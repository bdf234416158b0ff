#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ir/index.h"
#include "poly/obligations.h"

namespace plait {
namespace {

// A store's tests on data are its statement's own, so they play no part in which instances it stands for.
Event execution(const Proof& proof, const Access& write, size_t shared) {
  Access bare = write;
  bare.condition = affine_part(write.condition);
  Event event = proof.accesses.event(bare, shared);
  event.access = &write;
  return event;
}

void prove_no_extra(const Proof& proof, const Access& write, const Expr& domain) {
  const Expr claim = substitute(domain, write.statement->bindings(write.iterators));
  if (write.site->facts.proves(claim)) return;
  const Event event = execution(proof, write, write.site->loops.size());
  if (const auto point = proof.solver.example({both(event.happens, negate(claim))})) {
    Witness witness = proof.witness(*point, {&event});
    const std::string note = fmt::format("{} would run, and the algorithm has no such iteration{}.",
                                         describe(witness.iterations[0]), describe_sizes(witness));
    throw refusal("would run iterations that the algorithm does not have", {note}, std::move(witness));
  }
}

// Tiled counters are the digits of their iterators. If that shows the equations always to have one solution, this gives
// the ranges that single it out, and the solver is spared a quantifier.
Expr digit_ranges(const Event& event) {
  std::vector<ExprMap<int64_t>> equations;
  for (const Expr& iterator : event.iterators) {
    ExprMap<int64_t>& factors = equations.emplace_back();
    for (const Expr& var : event.vars) {
      const auto factor = factor_of(iterator, var);
      if (!factor) return {};
      if (*factor != 0) factors[var] = *factor;
    }
  }
  Exprs ranges;
  size_t solved = 0;
  const auto solve_for = [&](ExprMap<int64_t>& factors, const Expr& counter, const Expr& var) {
    if (!factors.contains(var) || std::abs(factors.at(var)) != 1) return false;
    int64_t base = 0;
    for (const auto& [other, factor] : factors) base = other == var ? base : std::gcd(base, factor);
    const auto lowest = base == 0 ? 0 : event.site->facts.lowest(counter);
    if (!lowest || (base != 0 && !event.site->facts.proves(lt(counter, *lowest + base)))) return false;
    if (base != 0) ranges.push_back(within(var, *lowest, *lowest + base));
    for (auto& [other, factor] : factors) factor /= std::max<int64_t>(base, 1);
    for (ExprMap<int64_t>& each : equations) each.erase(var);
    solved += base == 0 ? 1 : 0;
    return true;
  };
  size_t found = 0;
  for (size_t round = 0; round < event.vars.size(); ++round) {
    for (ExprMap<int64_t>& factors : equations) {
      for (const Expr& counter : event.site->counters)
        found += event.names.contains(counter) && solve_for(factors, counter, event.names.at(counter)) ? 1 : 0;
    }
  }
  const auto is_fixed = [&](const Expr& iterator) { return !mentions_any(iterator, event.vars); };
  const bool is_solved =
      found == event.vars.size() && solved + std::ranges::count_if(event.iterators, is_fixed) == equations.size();
  return is_solved ? all_of(ranges) : Expr();
}

bool runs_at_its_digits(const Proof& proof, const Event& event, const Exprs& iterators, const Expr& wanted) {
  const Expr ranges = digit_ranges(event);
  if (!ranges) return false;
  Exprs given = {wanted, ranges};
  Exprs claims = {event.happens};
  // An iterator that is still the statement's own variable can be replaced. Tests on it then meet their own forms.
  ExprMap<Expr> replaced;
  for (size_t i = 0; i < iterators.size(); ++i) {
    const bool is_solved = mentions_any(event.iterators[i], event.vars);
    (is_solved ? given : claims).push_back(eq(iterators[i], event.iterators[i]));
    if (is_solved && iterators[i] == event.access->statement->loops[i].var) replaced[iterators[i]] = event.iterators[i];
  }
  return !proof.solver.possible({substitute(both(negate(all_of(claims)), all_of(given)), replaced)});
}

// That `event` runs the instance `iterators`. Data that a fused counter's quotient chooses is written as chosen by the
// iterator itself, for the solver can say nothing of an unknown that depends on a quantified variable.
Expr runs_instance(const Event& event, const Exprs& iterators) {
  Exprs parts = {all_equal(iterators, event.iterators)};
  ExprMap<Expr> plainer;
  for (size_t i = 0; i < iterators.size() && contains(event.happens, Op::Opaque); ++i) {
    const Expr& own = event.access->iterators[i];
    for (const Expr& form : substitute({own, event.site->facts.simplify(own)}, event.names)) {
      if ((contains(form, Op::Div) || contains(form, Op::Mod)) && plainer.emplace(form, iterators[i]).second)
        parts.push_back(eq(form, iterators[i]));
    }
  }
  return both(all_of(parts), substitute(event.happens, plainer));
}

// Wherever `wanted` holds, `write` runs the instance `iterators`, in the same iteration of `shared` loops.
void prove_runs(const Proof& proof, const Access& write, const Exprs& iterators, const Expr& wanted, size_t shared) {
  const Event event = execution(proof, write, shared);
  if (runs_at_its_digits(proof, event, iterators, wanted)) return;
  // Where a loop has one iteration, the nest has worked out what depends on its counter, and the solver cannot.
  Expr question = wanted;
  for (size_t i = 0; i < iterators.size() && contains(wanted, Op::Opaque); ++i) {
    if (!event.iterators[i].is(Op::Const) || !iterators[i].is(Op::Var)) continue;
    const Expr is_there = eq(iterators[i], event.iterators[i]);
    question = either(both(is_there, substitute(question, iterators[i], event.iterators[i])),
                      both(negate(is_there), question));
  }
  const auto point = proof.solver.example({question, {{event.vars, runs_instance(event, iterators)}}});
  if (!point) return;
  const Statement& statement = *write.statement;
  Witness witness = witness_at(*point, proof.nest.signature, proof.nest.buffers.at(write.buffer),
                               substitute(statement.indices, statement.bindings(iterators)));
  witness.iterations = {iteration_at(*point, statement, iterators)};
  const std::string note =
      fmt::format("{} would never run{}.", describe(witness.iterations[0]), describe_sizes(witness));
  throw refusal("would leave out iterations of the algorithm", {note}, std::move(witness));
}

// The counter that rfactor chose picks a step's partial result. A step that ran at two of its values would count twice,
// though no one cell would show it.
void prove_one_partial_each(const Proof& proof, const Access& update, size_t shared) {
  const Exprs& all = update.site->store->origin->iterators;
  const Exprs derived(all.begin() + std::ssize(update.iterators), all.end());
  if (derived.empty()) return;
  const Event a = execution(proof, update, shared);
  const Event b = execution(proof, update, shared);
  const Expr apart = negate(all_equal(substitute(derived, a.counters()), substitute(derived, b.counters())));
  const auto point = proof.solver.example({all_of({all_equal(a.iterators, b.iterators), apart, a.happens, b.happens})});
  if (!point) return;
  Witness witness = proof.witness(*point, {&a, &b});
  const std::string note = fmt::format("{} would run twice, for two different partial results{}.",
                                       describe(witness.iterations[0]), describe_sizes(witness));
  throw refusal("would change the result", {note}, std::move(witness));
}

}  // namespace

void prove_whole_reductions(const Proof& proof, const Access& start, const Access& update, size_t episode) {
  const Statement& statement = *update.statement;
  const Expr ranges = inside(std::span(statement.loops).subspan(statement.pure));
  prove_no_extra(proof, update, ranges);

  const Event started = execution(proof, start, episode);
  Exprs step = variables_of(statement.loops);
  for (size_t i = 0; i < step.size(); ++i)
    step[i] = i < statement.pure ? started.iterators[i] : variable(step[i]->name + "@step");
  const Expr is_due = both(started.happens, substitute(ranges, statement.bindings(step)));
  try {
    prove_runs(proof, update, step, is_due, episode);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Illegal || statement.derived.empty()) throw;
    // Partial results may be computed a few at a time. Each step then belongs to one, and runs whenever that starts.
    prove_runs(proof, update, step, is_due, 0);
    prove_one_partial_each(proof, update, 0);
    const Event owed = execution(proof, update, 0);
    prove_runs(proof, update, owed.iterators,
               all_of({started.happens, owed.happens, all_equal(owed.cell, started.cell)}), episode);
  }

  const Event stepped = execution(proof, update, episode);
  const auto point = std::span(stepped.iterators).first(statement.pure);
  const bool is_let = proof.nest.buffers.at(update.buffer).kind == BufferKind::Let;
  prove_runs(proof, start, is_let ? stepped.cell : Exprs(point.begin(), point.end()), stepped.happens, episode);
  prove_one_partial_each(proof, update, episode);
}

void prove_instances(const Proof& proof) {
  for (const auto& [name, buffer] : proof.nest.buffers) {
    Accesses::List writes = proof.accesses.logical(name);
    std::erase_if(writes, [](const Access* access) { return !access->writes; });
    if (buffer.kind == BufferKind::Let && writes.size() == 2) {
      const bool in_order = writes[0]->statement->is_start;
      const Access& start = *writes[in_order ? 0 : 1];
      const Access& update = *writes[in_order ? 1 : 0];
      // A let may be computed anywhere and often.
      prove_whole_reductions(proof, start, update,
                             std::min(update.site->store->origin->episode, common_depth(*start.site, *update.site)));
    }
    for (const Access* write : buffer.is_mutable() ? writes : Accesses::List()) {
      const Statement& statement = *write->statement;
      prove_no_extra(proof, *write, statement.domain());
      prove_runs(proof, *write, variables_of(statement.loops), statement.domain(), 0);
      prove_one_partial_each(proof, *write, 0);
    }
  }
}

void prove_bounds(const Proof& proof, const Buffer& buffer) {
  const auto storage = proof.nest.storage.find(buffer.name);
  for (const Access* access : proof.accesses.physical(buffer.name)) {
    // What a let or copy holds was written first, and so is inside it.
    if (!access->writes && buffer.kind >= BufferKind::Let) continue;
    const Site& site = *access->site;
    const Event event{
        .access = access, .site = &site, .time = site.counters, .cell = access->cell, .iterators = access->iterators};
    const ExprMap<Expr> counters = event.counters();
    Exprs claims;
    for (size_t d = 0; d < access->cell.size(); ++d) {
      const bool stored = storage != proof.nest.storage.end();
      if (stored && storage->second.folds[d] != 0) continue;
      const Expr corner = stored ? storage->second.corner[d] : Expr(0);
      const Expr end = corner + (stored ? storage->second.extents[d] : buffer.extents[d]);
      claims.push_back(le(substitute(corner, counters), access->cell[d]));
      claims.push_back(lt(access->cell[d], substitute(end, counters)));
    }
    std::erase_if(claims, [&](const Expr& claim) { return site.facts.proves(claim); });
    if (claims.empty()) continue;
    if (const auto point = proof.solver.example({all_of({site.domain, access->condition, negate(all_of(claims))})})) {
      Witness witness = proof.witness(*point, {&event});
      const std::string note =
          fmt::format("{} would {} {}, which is outside it{}.", describe(witness.iterations[0]),
                      access->writes ? "write" : "read", describe_cell(witness), describe_sizes(witness));
      throw refusal("would reach outside " + plain_name(buffer.name), {note}, std::move(witness));
    }
  }
}

}  // namespace plait
