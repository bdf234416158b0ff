// An index that went through a var could be any value of its type. With the var's value put in, its range is known.
#include <algorithm>

#include "ir/index.h"
#include "lang/value_range.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr int64_t kLargestFactor = 1 << 24;

Expr without_check(const Form& form, IndexMaker& ranges, const Expr& given, const Expr& check) {
  if (!contains(check, Op::Load)) return check;
  const Linear sum(check[0]);
  Expr index = sum.offset;
  for (const auto& [atom, factor] : sum.terms) {
    if (atom.is(Op::Opaque) && std::abs(factor) > kLargestFactor) return check;
    index = index + (atom.is(Op::Opaque) ? ranges.index(atom[0]) : atom) * factor;
  }
  const Expr lo = stated_bound(check, false);
  const Expr hi = stated_bound(check, true);
  // What a variant assumes of the sizes may settle a remainder's check.
  const bool is_new = index != check[0] || contains(check, Op::Mod);
  return is_new && lo && hi && form.implies(given, both(le(lo, index), le(index, hi))) ? index : check;
}

}  // namespace

bool drop_checks(Form& form) {
  const auto has_check = [](const Statement& each) {
    return contains(each.value, Op::Checked) || contains(each.target(), Op::Checked);
  };
  if (std::ranges::none_of(form.statements(), has_check)) return false;
  IndexMaker ranges;
  for (const Size& size : form.algorithm.signature.sizes) ranges.add_size(size.value);
  bool changed = false;
  for (Statement& statement : form.statements()) {
    if (has_check(statement)) {
      const Expr given = affine_part(form.domain(statement));
      const auto rule = [&](const Expr& e) {
        const Expr result = e.is(Op::Checked) ? without_check(form, ranges, given, e) : e;
        return changed = changed || result != e, result;
      };
      statement.value = rewrite(statement.value, rule);
      for (Expr& index : statement.indices) index = rewrite(index, rule);
    }
    if (form.is_let(statement)) ranges.describe(statement.buffer, {statement.value});
  }
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
