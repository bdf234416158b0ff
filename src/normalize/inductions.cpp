// C programs walk an array with `p += 3`. In loops of fixed lengths, p is its first value plus a multiple of the
// counters.
#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "normalize/polynomial.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// What `update` adds, if it adds the same in every iteration of the loops from `depth`, and those have fixed lengths.
Expr increment_of(const Statement& update, size_t depth) {
  const Expr& value = update.value;
  const bool is_first = (value.is(Op::Add) || value.is(Op::Sub)) && value[0] == update.target();
  if (!is_first && !(value.is(Op::Add) && value[1] == update.target())) return {};
  const Expr amount = cast(Scalar::I64, value[is_first ? 1 : 0]);
  const auto loops = std::span(update.loops).subspan(depth);
  const auto is_fixed = [&](const Expr& e) {
    return !contains(e, Op::Load) && !contains(e, Op::Reduce) && !contains(e, Op::Checked) &&
           !mentions_any(e, variables_of(loops));
  };
  const auto is_even = [&](const Range& loop) {
    return is_exact(inside({&loop, 1})) && is_fixed(loop.lo) && is_fixed(loop.hi);
  };
  return !is_fixed(amount) || !std::ranges::all_of(loops, is_even) ? Expr() : value.is(Op::Sub) ? -amount : amount;
}

// How often `update` has run when `reader` does.
Polynomial runs_before(const Form& form, const Statement& update, const Statement& reader, size_t depth,
                       bool is_earlier) {
  const size_t shared = loops_in_common(update, reader);
  Polynomial count;
  for (const Range& loop : std::span(update.loops).first(shared).subspan(depth))
    count =
        count * Polynomial(loop.hi - loop.lo) + Polynomial(loop.reversed ? loop.hi - 1 - loop.var : loop.var - loop.lo);
  count = count + Polynomial({}, is_earlier ? 1 : 0);
  const Expr given = exact_part(inside(std::span(reader.loops).first(reader.outer)));
  for (const Range& loop : std::span(update.loops).subspan(shared)) {
    const Expr length = loop.hi - loop.lo;
    count = count * Polynomial(form.implies(given, non_negative(length)) ? length : max(length, 0));
  }
  return count;
}

// The updates of `var` in the statements of `body`, which share `depth` loops.
class Induction {
 public:
  Induction(const Form& form, const Buffer& var, std::span<Statement> body, size_t depth)
      : form_(form), var_(var), body_(body), depth_(depth), target_(load(var.name, var.scalar, var.leading)) {}

  // Whether each adds a fixed amount under `condition`.
  bool is_regular(const Expr& condition) {
    for (const Statement& user : body_) {
      if (reads(inside(user.loops), var_.name) || reads(user.condition, var_.name)) return false;
      if (user.buffer != var_.name) continue;
      if (user.condition != condition) return false;
      increments_[&user] = increment_of(user, depth_);
      if (!increments_[&user]) return false;
    }
    return true;
  }

  [[nodiscard]] bool has_loops() const {
    return std::ranges::any_of(increments_, [&](const auto& entry) { return entry.first->loops.size() > depth_; });
  }

  // What `reader` finds in the var, if that held `first` before the body.
  [[nodiscard]] Expr value_for(const Statement& reader, const Expr& first, bool is_after = false) const {
    Polynomial added;
    for (const auto& [update, amount] : increments_)
      added = added + Polynomial(amount) * runs_before(form_, *update, reader, depth_, is_after || update < &reader);
    return first + cast(var_.scalar, added.wide());
  }

  // The statements that stay, which no longer need the updates.
  [[nodiscard]] Statements closed(const Expr& first) const {
    Statements kept;
    for (const Statement& statement : body_) {
      if (increments_.contains(&statement)) continue;
      const Expr value = reads(statement, var_.name) ? value_for(statement, first) : target_;
      kept.emplace_back(statement).transform([&](const Expr& e) { return substitute(e, target_, value); });
    }
    return kept;
  }

 private:
  const Form& form_;
  const Buffer& var_;
  std::span<Statement> body_;
  size_t depth_;
  Expr target_;
  std::map<const Statement*, Expr> increments_;
};

void replace(Form& form, std::span<Statement> body, const Statements& others) {
  Statements& all = form.statements();
  const auto first = all.begin() + (body.data() - all.data());
  all.insert(all.erase(first, first + std::ssize(body)), others.begin(), others.end());
}

// The var is set once, and all that follows adds to it.
bool close_whole(Form& form, const Buffer& var) {
  const std::vector<size_t> users = form.users(var.name);
  const Statement& start = form.statements()[users[0]];
  const auto body = std::span(form.statements()).first(users.back() + 1).subspan(users[0] + 1);
  Induction induction(form, var, body, var.leading.size());
  if (start.buffer != var.name || start.loops.size() != var.leading.size() || !induction.is_regular(start.condition))
    return false;
  const bool is_known =
      is_true(start.condition) && !contains(start.value, Op::Load) && !contains(start.value, Op::Reduce);
  if (!is_known && !induction.has_loops()) return false;
  replace(form, body, induction.closed(is_known ? start.value : start.target()));
  return true;
}

// Otherwise an inner loop may still add all of its increments at its end, as a row of a packed triangle does.
bool close_inner_loop(Form& form, const Buffer& var, size_t position) {
  Statement total = form.statements()[position];
  for (size_t depth = var.leading.size(); total.buffer == var.name && depth < total.loops.size(); ++depth) {
    const std::span<Statement> body = form.body_of_loop(position, depth);
    Induction induction(form, var, body, depth);
    if (!induction.is_regular(boolean(true))) continue;
    total.loops.resize(depth);
    total.outer = total.pure = depth;
    total.value = induction.value_for(total, total.target(), true);
    Statements kept = induction.closed(total.target());
    kept.push_back(total);
    replace(form, body, kept);
    return true;
  }
  return false;
}

}  // namespace

bool close_inductions(Form& form) {
  bool changed = false;
  for (const auto& [name, var] : form.algorithm.buffers) {
    if (var.kind != BufferKind::Var || !var.dimensions.empty() || !is_integer(var.scalar) || form.users(name).empty())
      continue;
    if (close_whole(form, var)) changed = true;
    for (size_t position = 0; position < form.statements().size(); ++position)
      changed = close_inner_loop(form, var, position) || changed;
  }
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
