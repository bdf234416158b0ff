// The part of the Elaborator that makes views. Each is an array of its own until its bounds are proved.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "ir/index.h"
#include "ir/print.h"
#include "lang/elaborator.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::Term;

bool is_slice(const Term& term) { return term.kind == Term::Kind::Slice; }

Expr plain_product(std::span<const Expr> extents) {
  Expr product = plain(1);
  for (const Expr& extent : extents) product = product * plain(extent);
  return product;
}

View with_prefix(View view, const Exprs& more) {
  view.prefix.insert(view.prefix.end(), more.begin(), more.end());
  if (view.imag) view.imag = std::make_shared<View>(with_prefix(*view.imag, more));
  return view;
}

}  // namespace

View Elaborator::view_of(const Term& term, const Scope& scope, const std::string& name, const std::string& taker) {
  count_term(term.where);
  if (term.kind != Term::Kind::Call || (term.text != "reshape" && term.text != "transpose") || term.operands.empty())
    return sliced(term, scope, name, taker);
  const View base = view_of(term.operands[0], scope, name, term.text);
  return term.text == "reshape" ? reshaped(base, term, scope, name) : transposed(base, term, scope, name);
}

View Elaborator::add_view(const std::string& name, const Span& where, const View& base, const Exprs& extents,
                          bool is_whole, const std::function<Exprs(const Exprs& point)>& cell) {
  Exprs point;
  for (size_t d = 0; d < extents.size(); ++d) point.push_back(fresh_variable(fmt::format("d{}", d)));
  std::vector<View> parts;
  for (const Expr& behind : element(base, cell(point))) {
    Buffer view{.name = fresh_name(name),
                .scalar = behind.scalar(),
                .kind = algorithm_.buffers.at(behind->name).is_mutable() ? BufferKind::Var : BufferKind::Table,
                .leading = variables_of(loops_),
                .dimensions = std::vector<std::string>(extents.size()),
                .extents = extents,
                .where = where,
                .window = {{variables_of(loops_), behind, is_whole && base.prefix.empty() && base.suffix.empty()}}};
    view.window->point.insert(view.window->point.end(), point.begin(), point.end());
    frame_.views.insert(view.name);
    parts.push_back({add_buffer(std::move(view)).name, variables_of(loops_), base.writable});
  }
  if (parts.size() == 2) parts[0].imag = std::make_shared<View>(parts[1]);
  return parts[0];
}

// As a sum, so that the data in both ends of a window leaves its length. Within a statement, a var is read once.
Expr Elaborator::slice_end(const Term& end, const Scope& scope) {
  const std::function<Expr(const Expr&)> as_sum = [&](const Expr& e) -> Expr {
    if (const Expr seen = through_lets(indices_.index(e)); is_affine(seen) || indices_.mentions_only_sizes(seen))
      return seen;
    if (e.scalar() == Scalar::I64 && (e.is(Op::Add) || e.is(Op::Sub)))
      return apply(e->op, {as_sum(e[0]), as_sum(e[1])});
    const auto [known, is_new] = slice_ends_.try_emplace(e);
    if (is_new) known->second = bound_of(e, end.where);
    return known->second;
  };
  return as_sum(value(end, scope).as_integer("a slice's bound"));
}

View Elaborator::sliced(const Term& term, const Scope& scope, const std::string& name, const std::string& taker) {
  const View* found = term.kind == Term::Kind::Name ? std::get_if<View>(&resolve(term, scope)) : nullptr;
  const std::string wanted = taker + " takes an array, or a slice of one such as A[g] or A[1..N]";
  if (found == nullptr) type_error(wanted, term.where, "a value has no shape; copy it into a var");
  const View& base = *found;
  const size_t rank = rank_of(base);
  const bool is_let = algorithm_.buffers.at(base.buffer).kind == BufferKind::Let;
  const auto is_whole = [](const Term& index) { return is_slice(index) && index.ranges[0].is_whole; };
  if (is_let && (term.operands.size() != rank || std::ranges::any_of(term.operands, is_whole)))
    type_error(wanted, term.where, "a let has no shape; give a range for each dimension, as in f[0..H, 0..W]");
  if (term.operands.size() > rank) subscripts(term, rank, scope);

  const Exprs whole = is_let ? Exprs() : extents_of(base);
  Exprs fixed(rank);
  Exprs extents;
  std::vector<std::function<Expr(const Expr&)>> steps;
  for (size_t d = 0; d < rank; ++d) {
    const Term* index = d < term.operands.size() ? &term.operands[d] : nullptr;
    if (index != nullptr && !is_slice(*index)) {
      fixed[d] = through_lets(indices_.index(frozen(value(*index, scope).as_integer("an index"), index->where)));
      continue;
    }
    const syntax::Range all{.is_whole = true};
    const syntax::Range& range = index != nullptr ? index->ranges[0] : all;
    const Expr lo = range.is_whole ? Expr(0) : slice_end(range.lo, scope);
    const Expr hi = range.is_whole ? whole[d] : slice_end(range.hi, scope);
    const bool is_known = range.is_whole || is_affine(hi - lo) || indices_.mentions_only_sizes(hi - lo);
    Steps own = steps_of(range, lo, hi, scope);
    if (is_known && !range.is_whole) {
      const bool has_plain_count = is_affine(own.count);
      require(has_plain_count ? non_negative(own.count) : le(lo, hi),
              fmt::format("the slice {} ends before it starts", index->where.text()), index->where,
              "write its lower end first; reversed(...) is for loops");
    }
    // An extent makes no check of its own.
    if (contains(own.count, Op::Checked))
      own.count = opaque(emit_hidden_let(fresh_name("extent"), index->where, plain(own.count)), {}, {});
    extents.push_back(is_known ? own.count : max(own.count, 0));
    steps.push_back(own.value);
  }
  if (!is_let && std::ranges::none_of(term.operands, is_slice))
    return with_prefix(base, {fixed.begin(), fixed.begin() + std::ssize(term.operands)});
  return add_view(name, term.where, base, extents, false, [&](const Exprs& point) {
    Exprs cell = fixed;
    for (size_t next = 0; Expr& index : cell) {
      if (index) continue;
      index = indices_.index(steps[next](point[next]));
      ++next;
    }
    return cell;
  });
}

void Elaborator::require_equal(const Expr& a, const Expr& b, const std::string& message, const Span& where) {
  const Expr holds = eq(a, b);
  if (is_affine(holds) || indices_.mentions_only_sizes(holds)) return require(holds, message, where);
  check_as_it_runs(holds, fmt::format("{} on line {} has extents that differ", where.text(), where.line()), where);
}

View Elaborator::reshaped(const View& base, const Term& term, const Scope& scope, const std::string& name) {
  const Exprs old = extents_of(base);
  Exprs extents;
  for (const Term& each : std::span(term.operands).subspan(1)) {
    extents.push_back(extent(each, scope, true));
    require(non_negative(extents.back()), fmt::format("{} has a negative extent, {}", name, each.where.text()),
            each.where);
  }
  const auto count = [&](std::span<const Expr> all) { return indices_.index(plain_product(all)); };
  const auto listed = [](const Exprs& all) {
    std::vector<std::string> texts;
    for (const Expr& each : all) texts.push_back(to_string(each));
    return fmt::format("[{}]", fmt::join(texts, ", "));
  };
  require_equal(count(old), count(extents),
                fmt::format("reshape needs as many elements in {} as in {}", listed(extents), listed(old)), term.where);
  return add_view(name, term.where, base, extents, true, [&](const Exprs& point) {
    Exprs cell;
    // Each run of dimensions that has the same count on both sides is reshaped alone.
    for (size_t from = 0, to = 0; from < old.size();) {
      std::pair ends(old.size(), extents.size());
      for (size_t a = old.size() - 1; a > from; --a) {
        for (size_t b = extents.size(); b-- > to + 1;) {
          if (count(std::span(old).first(a).subspan(from)) == count(std::span(extents).first(b).subspan(to)))
            ends = {a, b};
        }
      }
      Value flat{.expr = 0};
      for (const size_t first = to; to < ends.second; ++to) {
        flat = to == first ? Value{.expr = point[to]}
                           : binary_operation("+", binary_operation("*", flat, {.expr = extents[to]}, {}),
                                              {.expr = point[to]}, {});
      }
      for (const size_t first = from; from < ends.first; ++from) {
        const Expr stride = count(std::span(old).first(ends.first).subspan(from + 1));
        const Value row = binary_operation("//", flat, {.expr = stride}, {});
        cell.push_back(
            indices_.index((from == first ? row : binary_operation("%", row, {.expr = old[from]}, {})).expr));
      }
    }
    return cell;
  });
}

View Elaborator::transposed(const View& base, const Term& term, const Scope& scope, const std::string& name) {
  const Exprs old = extents_of(base);
  std::vector<int64_t> order;
  for (const Term& each : std::span(term.operands).subspan(1))
    order.push_back(index(each, scope, "a dimension").integer().value_or(-1));
  std::vector<int64_t> all(old.size());
  std::iota(all.rbegin(), all.rend(), 0);
  if (!std::ranges::is_permutation(order, all)) {
    type_error(
        fmt::format("transpose takes each of the array's {} once", counted(old.size(), "dimension", "dimensions")),
        term.where, fmt::format("write transpose({}, {})", term.operands[0].where.text(), fmt::join(all, ", ")));
  }
  Exprs extents;
  for (const int64_t d : order) extents.push_back(old[d]);
  return add_view(name, term.where, base, extents, true, [&](const Exprs& point) {
    Exprs cell(old.size());
    for (size_t d = 0; d < order.size(); ++d) cell[order[d]] = point[d];
    return cell;
  });
}

}  // namespace plait
