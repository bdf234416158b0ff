// `o[i] = a[i] - last; last = a[i]` carries a value from one iteration to the next, which that one can work out itself.
#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int kTallestDelayedValue = 24;

// The statements of an innermost loop. Their places change as delays are taken out.
class DelayLine {
 public:
  DelayLine(Form& form, Range loop, size_t depth) : form_(form), loop_(std::move(loop)), depth_(depth) {}

  // Whether nothing but sums is left for one iteration to pass on to the next.
  bool run() {
    for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
      for (const std::string& name : carried()) has_shrunk = take_out(form_.buffer(name)) || has_shrunk;
    }
    return !gone_.empty() && carried().empty();
  }

 private:
  [[nodiscard]] bool is_inside(const Statement& each) const {
    return each.loops.size() > depth_ && each.loops[depth_].var == loop_.var;
  }

  // The scalars from outside the loop that it writes, and reads for another's sake.
  [[nodiscard]] std::set<std::string> carried() const {
    std::set<std::string> names;
    for (const Statement& writer : form_.statements()) {
      const auto reads_it = [&](const Statement& other) {
        return is_inside(other) && other.buffer != writer.buffer && reads(other, writer.buffer);
      };
      if (is_inside(writer) && !mentions(writer.target(), loop_.var) && !gone_.contains(writer.buffer) &&
          std::ranges::any_of(form_.statements(), reads_it))
        names.insert(writer.buffer);
    }
    return names;
  }

  // `value` in terms of what never changes in the loop.
  [[nodiscard]] Expr expanded(const Expr& value) const {
    bool is_pure = true;
    Expr result = rewrite(value, [&](const Expr& e) {
      if (!e.is(Op::Load) || !is_pure) return e;
      const Statement& first = form_.statements()[form_.users(e->name)[0]];
      const bool is_local = first.buffer == e->name && is_inside(first);
      is_pure = !form_.buffer(e->name).is_mutable() &&
                (!is_local || (is_true(first.condition) && first.loops.size() == depth_ + 1));
      const Expr own = is_pure && is_local ? expanded(first.value) : e;
      return is_pure = is_pure && own, own ? own : e;
    });
    return is_pure && result->height <= kTallestDelayedValue && !form_.is_risky(result) && !contains(result, Op::Reduce)
               ? result
               : Expr();
  }

  bool take_out(const Buffer& var) {
    Statements& all = form_.statements();
    const std::vector<size_t> users = form_.users(var.name);
    const auto writes = [&](size_t position) { return all[position].buffer == var.name; };
    const auto last = std::ranges::find_if(std::views::reverse(users), writes);
    const Statement model = all[*last];
    const Statement& start = all[users[0]];
    if (var.kind != BufferKind::Var || !var.dimensions.empty() || var.leading.size() != depth_ ||
        !is_inside(all[users.back()]) || model.loops.size() != depth_ + 1 || !is_true(model.condition) ||
        is_inside(start) || !form_.is_filled_before(model))
      return false;
    const auto writes_inside = [&](size_t position) { return writes(position) && is_inside(all[position]); };
    const size_t first = *std::ranges::find_if(users, writes_inside);
    const Expr passed = expanded(model.value);
    // An inner loop would read its own writes.
    if (!passed || all[first].loops.size() != depth_ + 1) return false;
    const Statement initial = new_let(plain_name(var.name) + "_first", model, depth_, model.target());
    const Statement delayed =
        new_let(plain_name(var.name) + "_before", model, depth_ + 1,
                select(lt(loop_.lo, loop_.var), substitute(passed, loop_.var, loop_.var - 1), initial.target()));
    for (const size_t position : users) {
      if (position <= first && is_inside(all[position]))
        all[position].transform([&](const Expr& e) { return substitute(e, model.target(), delayed.target()); });
    }
    all[first].combine.reset();
    all[first].reorderable = false;
    Statement entry = model;
    entry.stage = form_.unique(model.stage);
    entry.value = delayed.target();
    all.insert(std::ranges::find_if(all, [&](const Statement& each) { return is_inside(each); }),
               {initial, delayed, entry});
    gone_.insert(var.name);
    return true;
  }

  Statement new_let(const std::string& name, const Statement& beside, size_t outer, const Expr& value) {
    Statement let = form_.new_let(form_.unique(name), beside, outer, {}, value, boolean(true));
    form_.temporaries[let.buffer] = let.buffer;
    return let;
  }

  Form& form_;
  Range loop_;
  size_t depth_;
  std::set<std::string> gone_;
};

}  // namespace

bool take_out_delays(Form& form) {
  bool changed = false;
  ExprSet seen;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statement& writer = form.statements()[position];
    const Buffer& var = form.buffer(writer.buffer);
    if (var.kind != BufferKind::Var || !var.dimensions.empty() || writer.loops.size() != var.leading.size() + 1 ||
        reads(writer.value, var.name) || !is_true(writer.condition))
      continue;
    const Range loop = writer.loops.back();
    if (loop.reversed || !is_exact(inside({&loop, 1})) || !seen.insert(loop.var).second) continue;
    Form tried = form;
    if (!DelayLine(tried, loop, var.leading.size()).run()) continue;
    form = std::move(tried);
    changed = true;
  }
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
