#include "poly/ragged_rows.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "poly/products.h"

namespace plait {
namespace {

// The ends of all that an index can be in one iteration of the loop at `row`.
struct Ends {
  size_t row = 0;
  Expr lo;
  Expr hi;

  bool operator==(const Ends&) const = default;
};

std::optional<Ends> ends_of(const Expr& index, const std::vector<Range>& loops) {
  Ends ends{.lo = index.is(Op::Checked) ? as_unwrapped(index[0]) : index};
  ends.hi = ends.lo + 1;
  for (ends.row = loops.size(); ends.row-- > 0;) {
    const Range& loop = loops[ends.row];
    if (!mentions(ends.lo, loop.var) && !mentions(ends.hi, loop.var)) continue;
    if (!loop.lo) return std::nullopt;
    const auto below = factor_of(ends.lo, loop.var);
    const auto above = factor_of(ends.hi, loop.var);
    if (!below || !above) return ends;
    ends.lo = substitute(ends.lo, loop.var, *below >= 0 ? loop.lo : loop.hi - 1);
    ends.hi = substitute(ends.hi, loop.var, *above >= 0 ? loop.hi - 1 : loop.lo);
  }
  return std::nullopt;
}

// Whether `e` can be worked out before the loops, wherever `facts` hold, with no check.
bool is_known_early(const Expr& e, const Facts& facts, const Buffers& buffers) {
  const auto is_safe = [&](const Read& read) {
    const Buffer& array = buffers.at(read.load->name);
    const auto is_inside = [&](const Expr& index, const Expr& extent) {
      return is_affine(index) && facts.proves(within(index, 0, extent));
    };
    return array.kind == BufferKind::Input && std::ranges::equal(indices_of(read.load), array.extents, is_inside);
  };
  return !contains(e, Op::Checked) && !contains(e, Op::Reduce) && !contains(e, Op::Inlined) &&
         std::ranges::all_of(reads_in(e), is_safe);
}

// Whether each row ends before the next begins.
Expr ascending(const Ends& ends, const Range& rows) {
  const Expr row = variable("row#apart");
  const Expr so_far = variable("apart#apart", Scalar::Bool);
  const Expr lo = substitute(ends.lo, rows.var, row);
  const Expr hi = substitute(ends.hi, rows.var, row);
  const Expr is_before_next = either(le(rows.hi, row + 1), le(hi, substitute(lo, row, row + 1)));
  return fold({row, rows.lo, rows.hi}, so_far, boolean(true), both(both(le(lo, hi), is_before_next), so_far));
}

}  // namespace

std::optional<RaggedRows> ragged_rows(const Statement& statement, const std::string& array, const Buffers& buffers,
                                      const Signature& signature) {
  std::vector<StatementRead> accesses = reads_in(statement);
  accesses.push_back({{statement.target(), boolean(true)}, statement.loops.size()});
  // The reads of an inlined let are that let's.
  std::erase_if(accesses, [&](const Read& access) { return access.load->name != array || access.inlined; });
  for (size_t d = buffers.at(array).leading.size(); d < buffers.at(array).rank() && !accesses.empty(); ++d) {
    const auto own_ends = [&](const StatementRead& access) {
      std::vector<Range> loops = statement.loops;
      loops.insert(loops.end(), access.folds.begin(), access.folds.end());
      return access.loops == statement.loops.size() ? ends_of(access.load[d], loops) : std::nullopt;
    };
    const auto ends = own_ends(accesses.back());
    const auto differs = [&](const StatementRead& access) { return own_ends(access) != ends; };
    if (!ends || ends->row >= statement.loops.size() || std::ranges::any_of(accesses, differs)) continue;
    const Range& rows = statement.loops[ends->row];
    Exprs others = variables_of(std::span(statement.loops).first(ends->row));
    others.insert(others.end(), statement.derived.begin(), statement.derived.end());
    Facts facts = signature.facts();
    facts.bind(rows.var, rows.lo, rows.hi);
    const auto is_fit = [&](const Expr& e) { return !mentions_any(e, others) && is_known_early(e, facts, buffers); };
    if (is_affine(rows.lo) && is_affine(rows.hi) && !is_affine(ends->lo) && ends->hi != ends->lo + 1 &&
        std::ranges::all_of(Exprs{rows.lo, rows.hi, ends->lo, ends->hi}, is_fit))
      return RaggedRows{ends->row, d, ascending(*ends, rows)};
  }
  return std::nullopt;
}

}  // namespace plait
