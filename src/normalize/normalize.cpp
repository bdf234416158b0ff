#include "normalize/normalize.h"

#include <algorithm>

#include "ir/exits.h"
#include "ir/index.h"
#include "ir/tree_sums.h"
#include "normalize/rewrites.h"
#include "poly/order.h"
#include "support/budget.h"

namespace plait {
namespace normal {
namespace {

constexpr int kMostRounds = 8;
constexpr int kMostAttempts = 4;

bool is_delicate(const Statement& statement) {
  const Expr all = tuple({inside(statement.loops), statement.condition, statement.target(), statement.value});
  return contains(all, Op::Trips) || contains(all, Op::Tree) || contains(all, Op::Tuple);
}

// A rewrite knows a loop that may stop early as one of some length, and a tree_sum as some recurrence. What it makes of
// them is then right, but may be more than lowering can run. Such a rewrite is taken back.
template <typename Rewrite>
bool attempt(Form& form, const Rewrite& rewrite) {
  const std::optional<Form> before =
      std::ranges::any_of(form.statements(), is_delicate) ? std::optional(form) : std::nullopt;
  bool changed = true;
  if constexpr (std::is_void_v<decltype(rewrite(form))>) {
    rewrite(form);
  } else {
    changed = rewrite(form);
  }
  const auto holds_a_tuple = [](const Statement& each) {
    bool found = each.value.scalar() == Scalar::Tuple;
    visit(each.value, [&](const Expr& e) {
      found = found || (e.is(Op::Select) && e.scalar() == Scalar::Tuple);
      return contains(e, Op::Tuple);
    });
    return found;
  };
  if (!before || (are_exits_whole(form.statements()) && are_trees_whole(form.statements()) &&
                  std::ranges::none_of(form.statements(), holds_a_tuple)))
    return changed;
  form = *before;
  return false;
}

void attempt_each(Form& form, std::initializer_list<void (*)(Form&)> rewrites) {
  for (const auto rewrite : rewrites) attempt(form, rewrite);
}

void make_indices_plain(Form& form) {
  for (int round = 0; round < kMostRounds; ++round) {
    bool changed = false;
    for (const auto rewrite : {drop_checks, merge_temporaries, rebase_loops, simplify_indices, widen_counters,
                               choose_between_reads, delinearize_arrays})
      changed = attempt(form, rewrite) || changed;
    if (!changed) return;
  }
}

// Each of these can open the way for the others.
void reach_dataflow(Form& form) {
  for (int round = 0; round < kMostRounds; ++round) {
    bool changed = false;
    for (const auto rewrite :
         {distribute_loops, own_loops, name_versions, merge_temporaries, widen_counters, choose_between_reads,
          drop_checks, simplify_indices, split_divided_loops, simplify_indices, delinearize_arrays, bring_rows_out,
          reduce_searches, gather_scatters, spread_near_scatters})
      changed = attempt(form, rewrite) || changed;
    if (!changed) return;
  }
}

// A scalar that a recurrence carries along each row of an array. One for every row takes little room.
bool is_state_of_rows(const Form& form, const Buffer& var, const std::vector<size_t>& users) {
  return var.dimensions.empty() && std::ranges::any_of(users, [&](size_t position) {
           const Statement& user = form.statements()[position];
           if (user.outer <= var.leading.size()) return false;
           const auto is_of_rows = [&](const Statement& other) {
             return loops_in_common(user, other) > var.leading.size() &&
                    std::ranges::any_of(accesses_in(other), [&](const Read& access) {
                      return form.buffer(access.load->name).leading.empty() &&
                             mentions(access.load, user.loops[var.leading.size() - 1].var) &&
                             mentions(access.load, user.loops[user.outer - 1].var);
                    });
           };
           return std::ranges::any_of(form.statements(), is_of_rows);
         });
}

// The arrays that were local to a loop, and that have grown by its length for nothing: a var that is still one, or a
// let whose reader has stayed in that loop.
std::set<std::string> needlessly_expanded(const Form& form, const Form& before) {
  std::set<std::string> names;
  for (const auto& [name, buffer] : form.algorithm.buffers) {
    const auto temporary = form.temporaries.find(name);
    const std::string& origin = temporary != form.temporaries.end() ? temporary->second : name;
    if (!buffer.is_internal() || !before.algorithm.buffers.contains(origin) || before.buffer(origin).leading.empty())
      continue;
    const std::vector<size_t> users = form.users(name);
    const Statement& first = form.statements()[users[0]];
    if (buffer.kind == BufferKind::Var && is_state_of_rows(form, buffer, users)) continue;
    const auto is_held_back = [&](size_t position) {
      const Statement& reader = form.statements()[position];
      if (buffer.kind == BufferKind::Var) return loops_in_common(first, reader) < buffer.leading.size();
      const bool is_large = !before.buffer(origin).dimensions.empty() ||
                            (!contains(first.value, Op::Reduce) && buffer.rank() >= reader.outer);
      return reader.outer > first.outer && is_large && first.outer < before.buffer(origin).leading.size();
    };
    if (std::ranges::any_of(users, is_held_back)) names.insert(origin);
  }
  return names;
}

void normalize(Form& form) {
  for (const Statement& statement : form.statements()) {
    if (form.is_let(statement) && (statement.outer > 0 || statement.stage != plain_name(statement.stage)))
      form.temporaries[statement.buffer] = statement.buffer;
  }
  attempt_each(form, {drop_dead_fills, count_from_zero, privatize_vars, drop_tests_of_scalars});
  if (attempt(form, close_inductions)) make_indices_plain(form);
  if (attempt(form, take_out_delays)) attempt(form, privatize_vars);
  attempt_each(form, {write_out_offsets, split_shared_loops, scalarize_small_vars, write_out_short_searches});
  for (const auto& [name, buffer] : form.algorithm.buffers) {
    if (buffer.kind == BufferKind::Let && !buffer.leading.empty()) form.temporaries[name] = name;
  }
  attempt(form, roll_updates);
  Form before = form;
  for (int round = 1;; ++round) {
    reach_dataflow(form);
    const size_t pinned = before.pinned.size();
    before.pinned.merge(needlessly_expanded(form, before));
    if (before.pinned.size() == pinned || round == kMostAttempts) break;
    form = before;
  }
  attempt_each(form, {reorder_searches, narrow_positions, regroup_sums, take_out_zero_points});
  attempt(form, simplify_indices);
  if (attempt(form, delinearize_arrays)) attempt(form, simplify_indices);
  do {
    attempt(form, lift_reductions);
    if (attempt(form, distribute_loops)) attempt(form, own_loops);
  } while (attempt(form, run_sums));
  attempt_each(form,
               {drop_idle_dimensions, share_reductions, order_loops, block_pivoted_steps, block_triangles, absorb_fills,
                prepare_scatters, select_guarded_steps, copy_old_values, mirror_products, fix_windows});
  if (attempt(form, delinearize_arrays)) attempt(form, simplify_indices);
  attempt_each(form, {order_dimensions, lift_sliding_terms, separate_windows, factor_windows, lift_repeated_work,
                      prepare_batches, reuse_arrays_of_steps, hoist_tables, narrow_lets, lift_known_ahead,
                      split_long_reductions});
}

bool has_lets_on_the_spot(const Algorithm& algorithm) {
  bool found = false;
  for (Statement statement : algorithm.statements)
    statement.transform([&](const Expr& e) { return found = found || contains(e, Op::Inlined), e; });
  return found;
}

bool are_alike(const Statement& a, const Statement& b) {
  const auto is_same = [](const Range& x, const Range& y) {
    return x.var == y.var && x.lo == y.lo && x.hi == y.hi && x.reversed == y.reversed;
  };
  return a.stage == b.stage && a.outer == b.outer && std::ranges::equal(a.loops, b.loops, is_same) &&
         a.condition == b.condition && a.target() == b.target() && a.value == b.value;
}

// What the choice of a schedule's variant has settled.
Exprs assumptions_of(const Algorithm& algorithm) {
  Exprs tests;
  for (const Requirement& each : algorithm.signature.requirements) {
    if (each.message.empty()) std::ranges::copy(conjuncts(each.condition), std::back_inserter(tests));
  }
  return tests;
}

std::map<std::string, int64_t> fixed_sizes(const Algorithm& algorithm) {
  std::map<std::string, int64_t> values;
  for (const Expr& test : assumptions_of(algorithm)) {
    const Linear sum(test.is(Op::IsZero) ? test[0] : Expr(0));
    if (sum.terms.size() == 1 && sum.terms[0].atom.is(Op::Var) && std::abs(sum.terms[0].factor) == 1)
      values[sum.terms[0].atom->name] = -sum.offset * sum.terms[0].factor;
  }
  return values;
}

Exprs least_periods(const Algorithm& algorithm) {
  Exprs tests = assumptions_of(algorithm);
  const Exprs periods = tests.empty() ? tests : periods_of(algorithm);
  std::erase_if(tests, [&](const Expr& test) {
    return !test.is(Op::NonNeg) || std::ranges::count(periods, test[0] - Linear(test[0]).offset) == 0;
  });
  return tests;
}

std::optional<Algorithm> with_fixed_sizes(const Algorithm& algorithm) {
  const std::map<std::string, int64_t> values = fixed_sizes(algorithm);
  try {
    return values.empty() || !algorithm.with_sizes ? std::nullopt : std::optional(algorithm.with_sizes(values));
  } catch (const Error& error) {
    // No call has these sizes.
    if (error.kind == ErrorKind::Internal) throw;
    return std::nullopt;
  }
}

std::optional<Algorithm> rewritten(const Algorithm& algorithm, const std::function<void(Form&)>& steps) {
  try {
    const WorkBudget budget(steps_for_phase(algorithm.statements.size()) / 2);
    const Solver solver(algorithm.signature);
    Form form(algorithm, solver);
    fold_stages(form);
    make_indices_plain(form);
    steps(form);
    name_stages(form);
    unfold_stages(form);
    if (form.algorithm.parts == 0 && std::ranges::equal(form.statements(), algorithm.statements, are_alike))
      return std::nullopt;
    return std::move(form.algorithm);
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Limit) throw;
    return std::nullopt;
  }
}

}  // namespace
}  // namespace normal

std::optional<Algorithm> normalized(const Algorithm& algorithm, int64_t parts) {
  // Of what a variant may assume, only the sizes that it fixes and the least periods change the stages that it finds.
  const std::optional<Algorithm> fixed = normal::with_fixed_sizes(algorithm);
  Algorithm general = fixed.value_or(algorithm);
  std::erase_if(general.signature.requirements, [](const Requirement& each) { return each.message.empty(); });
  for (const Expr& test : normal::least_periods(algorithm)) general.signature.requirements.push_back({test});
  const auto steps = [parts](normal::Form& form) {
    normal::normalize(form);
    normal::attempt(form, [parts](normal::Form& whole) { privatize_totals(whole, parts); });
  };
  // The proof times the reads of such a let by where it stands.
  auto result = normal::has_lets_on_the_spot(general) ? std::nullopt : normal::rewritten(general, steps);
  if (!result) result = fixed;
  if (!result) return result;
  result->signature = algorithm.signature;
  result->is_normal = true;
  return result;
}

Exprs periods_of(const Algorithm& algorithm) {
  Exprs periods;
  const auto note = [&](const Expr& e) {
    for (const Size& size : algorithm.signature.sizes) {
      if (e.is(Op::Mod) && size.value.is(Op::Var) && mentions(e[1], size.value) && !normal::is_steady(e[0]) &&
          std::ranges::count(periods, size.value) == 0)
        periods.push_back(size.value);
    }
    return contains(e, Op::Mod);
  };
  for (const Statement& statement : algorithm.statements) visit(statement.value, note);
  // One that divides an index too is the length of a flat array's rows.
  for (Statement statement : algorithm.statements) {
    normal::rewrite(statement, [&](const Expr& e) {
      if (e.is(Op::Div) && !is_float(e.scalar()))
        std::erase_if(periods, [&](const Expr& size) { return mentions(e[1], size); });
      return e;
    });
  }
  return periods;
}

bool is_normalized_apart(const Algorithm& algorithm) {
  return !normal::fixed_sizes(algorithm).empty() || !normal::least_periods(algorithm).empty();
}

std::optional<Algorithm> with_plain_indices(const Algorithm& algorithm) {
  return normal::rewritten(algorithm, [](normal::Form& form) {
    normal::attempt(form, normal::privatize_vars);
    if (normal::attempt(form, normal::close_inductions)) normal::make_indices_plain(form);
  });
}

}  // namespace plait
