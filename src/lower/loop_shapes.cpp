// The passes that give fused, vector and unrolled loops their final shape.
#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

// The loop inside a member of a fusion, and the tests that simplifying may have put between the two.
For take_only_loop(Body body, Exprs& tests) {
  if (body.size() != 1) internal_error("the members of a fused loop are not perfectly nested");
  if (auto* branch = body[0].as<If>()) {
    tests.push_back(branch->condition);
    return take_only_loop(std::move(branch->body), tests);
  }
  if (body[0].as<For>() == nullptr) internal_error("the members of a fused loop are not perfectly nested");
  return std::move(*body[0].as<For>());
}

// An inner member's bound is worked out even if the outer ones are empty, and then the cells that it reads may not
// exist.
Expr reading_only_inside(const Expr& bound, const Nest& nest) {
  return rewrite(bound, [&](const Expr& e) {
    if (!e.is(Op::Load)) return e;
    const auto storage = nest.storage.find(e->name);
    const bool is_own = storage != nest.storage.end();
    const Exprs& extents = is_own ? storage->second.extents : nest.buffers.at(e->name).extents;
    Expr exists = e->args.back();
    for (size_t d = 0; d < extents.size(); ++d) {
      if (!is_own || storage->second.folds[d] == 0) exists = both(exists, within(e[d], 0, extents[d]));
    }
    return load(e->name, e.scalar(), indices_of(e), exists);
  });
}

Body collapsed(For loop, const Nest& nest) {
  const std::vector<FusedPiece> pieces = loop.pieces;
  std::vector<Range> members;
  Exprs tests;
  for (const size_t count = loop.members; members.size() < count;) {
    if (!members.empty()) loop = take_only_loop(std::move(loop.body), tests);
    const bool is_rectangular =
        !mentions_any(loop.lo, variables_of(members)) && !mentions_any(loop.hi, variables_of(members));
    Range range{loop.var, loop.lo, loop.hi};
    if (!is_rectangular) {
      range.lo = extreme_over(loop.lo, members, Side::Lowest);
      range.hi = extreme_over(loop.hi, members, Side::Highest);
      if (!range.lo || !range.hi) internal_error("a fused loop has no bound");
      tests.push_back(within(loop.var, loop.lo, loop.hi));
    }
    if (!members.empty()) range = {range.var, reading_only_inside(range.lo, nest), reading_only_inside(range.hi, nest)};
    members.push_back(range);
  }
  Expr counter = 0;
  for (const FusedPiece& piece : pieces) counter = counter + piece.var * piece.stride;
  Body body;
  Expr total = 1;
  for (const Range& member : std::views::reverse(members)) {
    const Expr extent = max(member.hi - member.lo, 0);
    const Expr turns = counter / total;
    const Expr value = member.lo + (&member == members.data() ? turns : turns % extent);
    body.emplace_back(Let{member.var, opaque(cast(Scalar::I64, value), member.lo, member.hi - 1)});
    total = total * extent;
  }
  std::ranges::reverse(body);
  append(body, guarded(all_of(tests), std::move(loop.body)));
  if (pieces.size() > 1) body = guarded(lt(counter, total), std::move(body));
  for (size_t i = pieces.size(); i-- > 0;) {
    const Expr extent = i == 0 ? divide_up(total, pieces[0].stride) : Expr(pieces[i - 1].stride / pieces[i].stride);
    body = only(For{pieces[i].var, 0, extent, pieces[i].kind, std::move(body), 0, extent.integer().value_or(0)});
    body[0].as<For>()->binding = pieces[i].binding;
  }
  return body;
}

void collapse_in(Body& body, const Nest& nest) {
  Body result;
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    append(result, loop != nullptr && loop->members > 1 ? collapsed(std::move(*loop), nest) : only(std::move(stmt)));
  }
  body = std::move(result);
  for (Stmt& stmt : body) for_each_body(stmt, [&](Body& inner) { collapse_in(inner, nest); });
}

bool has_lanes(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Vector; }

// An odd width would be cut into short vectors. Where every access can be masked, whole ones are better.
int64_t rounded_width(const For& loop, const Lowering& lowering) {
  int64_t narrowest = kUnbounded;
  int64_t widest = 1;
  int64_t panels = 0;  // a divisor of the widths that split storage has
  bool is_dense = loop.width > 4;
  const auto note = [&](const std::string& buffer, Scalar scalar, const Exprs& cell) {
    const auto storage = lowering.nest.storage.find(buffer);
    const bool is_own = storage != lowering.nest.storage.end() && !cell.empty();
    const size_t last = is_own ? storage->second.layout.back().dimension : cell.size() - 1;
    for (size_t d = 0; d < cell.size(); ++d) {
      if (!mentions(cell[d], loop.var)) continue;
      is_dense =
          is_dense && d == last && factor_of(cell[d], loop.var) == 1 && (!is_own || storage->second.folds[d] == 0);
      if (is_own) panels = std::gcd(panels, storage->second.layout.back().size);
      narrowest = std::min<int64_t>(narrowest, bytes_of(scalar));
      widest = std::max<int64_t>(widest, bytes_of(scalar));
    }
  };
  walk(loop.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) note(store->buffer, store->value.scalar(), store->indices);
    is_dense = is_dense && !has_lanes(stmt);
    for_each_expr(stmt, [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Load)) note(e->name, e.scalar(), indices_of(e));
        return is_dense && contains(e, Op::Load);
      });
    });
  });
  const Target& target = lowering.target;
  // A long odd vector cannot be cut evenly, and LLVM takes minutes to mask it lane by lane.
  constexpr int64_t kLongestOddVector = 64;
  if (!is_dense || target.masked_bytes == 0 || narrowest < target.masked_bytes)
    return loop.width + (loop.width > kLongestOddVector ? loop.width % 2 : 0);
  const int64_t lanes =
      std::min(target.vector_bytes / widest, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(loop.width))));
  return panels % lanes == 0 ? (loop.width + lanes - 1) / lanes * lanes : loop.width;
}

void fix_widths_in(Body& body, Lowering& lowering, ExprMap<Expr> shifts) {
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind >= LoopKind::Vector) {
      // As a rule, only the innermost of several vector loops gets the lanes.
      if (loop->width == 1 || (any_statement(loop->body, has_lanes) && !may_share_lanes(*loop)))
        loop->kind = LoopKind::Unrolled;
      if (loop->kind == LoopKind::Vector) loop->width = rounded_width(*loop, lowering);
      // A base that is not a constant is the lower bound, which earlier passes have kept up to date.
      const Expr base = loop->base.is(Op::Const) ? loop->base : loop->lo;
      if (!is_false(base)) substitute(loop->body, {{loop->var, shifts[loop->var] = base + loop->var}});
      loop->body = guarded(expand_extremes(within(base + loop->var, loop->lo, loop->hi)), std::move(loop->body));
      loop->lo = loop->base = 0;
      loop->hi = loop->width;
    }
    if (const auto* allocate = stmt.as<Allocate>()) {
      for (Expr& end : lowering.nest.storage.at(allocate->name).ends) {
        // Storage that was hoisted out of a loop still ends where that loop says, and its counter is about to change.
        const auto moves_it = [&](const Stmt& inner) {
          const auto* each = inner.as<For>();
          return each != nullptr && each->kind >= LoopKind::Vector && each->lo != 0 && mentions(end, each->var);
        };
        end = end && !any_statement(allocate->body, moves_it) ? substitute(end, shifts) : Expr();
      }
    }
    for_each_body(stmt, [&](Body& inner) { fix_widths_in(inner, lowering, shifts); });
    if (loop != nullptr) shifts.erase(loop->var);
  }
}

// Copies of code must not share a name, or what is known of one's value would be taken for the next one's.
void rename_repeated_lets(Body& body, ExprMap<Expr> renamed, ExprSet& taken, Lowering& lowering) {
  for (Stmt& stmt : body) {
    if (!renamed.empty()) for_each_expr(stmt, [&](Expr& e) { e = substitute(e, renamed); });
    if (auto* let = stmt.as<Let>(); let != nullptr && !taken.insert(let->var).second) {
      const Expr fresh = variable(lowering.fresh_name(let->var->name), let->var.scalar(), let->var.lanes());
      renamed[let->var] = fresh;
      let->var = fresh;
    }
    for_each_body(stmt, [&](Body& inner) { rename_repeated_lets(inner, renamed, taken, lowering); });
  }
}

}  // namespace

void collapse_loops(Lowering& lowering) { collapse_in(lowering.nest.body, lowering.nest); }

void fix_widths(Lowering& lowering) { fix_widths_in(lowering.nest.body, lowering, {}); }

void unroll_loops(Lowering& lowering) {
  // LLVM keeps a vector in registers only if its width is a power of two, so 24 lanes become three vectors of 8.
  walk(lowering.nest.body, [&](Stmt& stmt) {
    auto* loop = stmt.as<For>();
    const int64_t lanes = loop != nullptr && loop->kind == LoopKind::Vector ? loop->width & -loop->width : 0;
    if (lanes < 2 || lanes == loop->width) return;
    const Expr part = variable(lowering.fresh_name(loop->var->name));
    substitute(loop->body, {{loop->var, part * lanes + loop->var}});
    Body inner = only(For{loop->var, 0, lanes, LoopKind::Vector, std::move(loop->body), 0, lanes});
    *loop = {part, 0, loop->width / lanes, LoopKind::Unrolled, std::move(inner), 0, loop->width / lanes};
  });
  rewrite(lowering.nest.body, [](Stmt stmt) {
    const auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Unrolled) return only(std::move(stmt));
    Body copies;
    for (int64_t i = 0; i < loop->width; ++i) {
      Body copy = loop->body;
      substitute(copy, {{loop->var, i}});
      append(copies, std::move(copy));
    }
    return copies;
  });
  ExprSet taken;
  rename_repeated_lets(lowering.nest.body, {}, taken, lowering);
}

}  // namespace plait
