// From loops that fork and join to one program that every thread runs.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

using Kind = DeviceStep::Kind;

bool needs_whole_block(const Stmt& stmt) { return is_step(stmt, Kind::Barrier) || is_step(stmt, Kind::Exchange); }

bool has_range_from_data(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  return loop != nullptr && (contains(loop->lo, Op::Load) || contains(loop->hi, Op::Load));
}

// A bound loop becomes a test, and so does the absence of one.
Body as_tests(Body body, const Launch& launch, Axes entered) {
  Exprs is_first;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    if (launch.used()[axis] && !entered[axis]) is_first.push_back(le(axis_variable(axis), 0));
  }
  Body result;
  Body alone;
  for (Stmt& stmt : body) {
    const bool is_for_all = stmt.as<Let>() != nullptr || is_step(stmt, Kind::Barrier) ||
                            is_step(stmt, Kind::CommitCopies) || is_step(stmt, Kind::AwaitCopies);
    if (!is_for_all && !spans(stmt, kBlockAxes | kThreadAxes)) {
      alone.push_back(std::move(stmt));
      continue;
    }
    append(result, guarded(all_of(is_first), std::exchange(alone, {})));
    const auto axis = axis_of(stmt);
    for_each_body(stmt, [&](Body& inner) {
      inner = as_tests(std::move(inner), launch, axis ? Axes(entered).set(*axis) : entered);
    });
    auto* loop = stmt.as<For>();
    append(result,
           axis ? guarded(expand_extremes(lt(loop->var, loop->hi)), std::move(loop->body)) : only(std::move(stmt)));
  }
  append(result, guarded(all_of(is_first), std::move(alone)));
  return result;
}

// Moves the tests that only some threads pass to either side of each step that needs them all.
class Leveller {
 public:
  Leveller(const Launch& launch, bool avoids_branches) : launch_(launch), avoids_branches_(avoids_branches) {
    for (size_t axis = kThreadX; axis < kAxes; ++axis)
      varying_.push_back({axis_variable(axis), 0, launch.extents.at(axis)});
  }

  Body run(Body body, const Exprs& tests) {
    Body result;
    Body apart;
    const auto flush = [&] {
      for (const Expr& test : std::views::reverse(tests)) apart = guarded(test, std::move(apart));
      append(result, std::exchange(apart, {}));
    };
    for (Stmt& stmt : body) {
      const auto* let = stmt.as<Let>();
      if (let == nullptr && !holds(stmt, needs_whole_block)) {
        apart.push_back(std::move(stmt));
        continue;
      }
      flush();
      if (let != nullptr && varies(let->value)) varying_.push_back(range_of(*let));
      if (auto* allocate = stmt.as<Allocate>()) allocate->body = run(std::move(allocate->body), tests);
      if (auto* loop = stmt.as<For>()) level(*loop, tests);
      append(result, stmt.as<If>() != nullptr ? levelled(std::move(*stmt.as<If>()), tests) : only(std::move(stmt)));
    }
    flush();
    return result;
  }

 private:
  [[nodiscard]] bool varies(const Expr& e) const { return mentions_any(e, variables_of(varying_)); }
  // A read that a test guards cannot move out of it.
  [[nodiscard]] bool is_common(const Expr& e, const Exprs& tests) const {
    return !varies(e) && (tests.empty() || !contains(e, Op::Load));
  }

  Body levelled(If branch, const Exprs& outer) {
    Exprs common;
    Exprs own;
    const bool is_lifted = avoids_branches_ && !any_statement(branch.body, has_range_from_data);
    for (const Expr& test : conjuncts(branch.condition))
      (is_common(test, outer) && !is_lifted ? common : own).push_back(test);
    const auto under = [&](Body body, const Expr& test) {
      Exprs tests = outer;
      if (!is_true(test)) tests.push_back(test);
      return run(std::move(body), tests);
    };
    Body result = under(std::move(branch.body), all_of(own));
    if (avoids_branches_ && !common.empty()) result.emplace_back(DeviceStep{});
    result = guarded(all_of(common), std::move(result));
    append(result, under(std::move(branch.otherwise), negate(branch.condition)));
    return result;
  }

  // Each thread counts from its own start, until the longest is done.
  void level(For& loop, Exprs tests) {
    if (!is_common(loop.lo, tests) || !is_common(loop.hi, tests)) {
      const Expr extent = lift_extremes(loop.hi - loop.lo);
      const Expr longest = extreme_over(extent, varying_, Side::Highest);
      if (!longest || contains(loop.lo, Op::Load) || contains(loop.hi, Op::Load)) {
        throw Error(ErrorKind::Schedule,
                    fmt::format("{} needs a barrier, and only some of a block's threads may reach it, since its range "
                                "depends on data",
                                plain_name(loop.var->name)),
                    launch_.where, "bind the loops around it to blocks, and not to threads");
      }
      substitute(loop.body, {{loop.var, loop.lo + loop.var}});
      tests.push_back(lt(loop.var, extent));
      loop.lo = 0;
      loop.hi = longest;
    }
    loop.body = run(std::move(loop.body), tests);
  }

  const Launch& launch_;
  // PoCL sends every thread the first one's way after a barrier in a branch. So barriers leave all the branches that
  // they can, and the others end with one.
  bool avoids_branches_;
  std::vector<Range> varying_;
};

// What may differ from one thread to the next, at some place in a kernel.
struct Divergence {
  Exprs in_block;
  Exprs in_warp;
  std::set<std::string> private_buffers;
  bool block_diverged = false;
  bool warp_diverged = false;
};

void verify_uniformity(const Body& body, Divergence state) {
  for (const Stmt& stmt : body) {
    const bool needs_whole_warp = is_step(stmt, Kind::LoadMatrices) || is_step(stmt, Kind::MatrixMultiply);
    if ((needs_whole_block(stmt) && state.block_diverged) || (needs_whole_warp && state.warp_diverged))
      throw Error(ErrorKind::Schedule, "a barrier, shuffle or matrix instruction stands where only some threads go", {},
                  "bind nothing to threads inside a loop that may stop early");
    if (stmt.as<Store>() != nullptr || stmt.as<DeviceStep>() != nullptr) continue;
    bool by_block = false;
    bool by_warp = false;
    for_each_expr(stmt, [&](const Expr& e) {
      const bool is_private =
          contains(e, Op::Load) &&
          std::ranges::any_of(state.private_buffers, [&](const auto& name) { return reads(e, name); });
      by_block = by_block || is_private || mentions_any(e, state.in_block);
      by_warp = by_warp || is_private || mentions_any(e, state.in_warp);
    });
    if (const auto* let = stmt.as<Let>()) {
      if (by_block) state.in_block.push_back(let->var);
      if (by_warp) state.in_warp.push_back(let->var);
      continue;
    }
    if (const auto* allocate = stmt.as<Allocate>()) state.private_buffers.insert(allocate->name);
    Divergence inner = state;
    inner.block_diverged = state.block_diverged || by_block;
    inner.warp_diverged = state.warp_diverged || by_warp;
    for_each_body(stmt, [&](const Body& each) { verify_uniformity(each, inner); });
  }
}

}  // namespace

void spread_over_threads(GpuLowering& lowering) {
  lowering.for_each_launch([&](Body& body, const Launch& launch) {
    body = as_tests(std::move(body), launch, {});
    ExprMap<Expr> unused;
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if (!launch.used()[axis]) unused[axis_variable(axis)] = 0;
    }
    substitute(body, unused);
    body = launch.over(launch.used(),
                       Leveller(launch, lowering.target.gpu.driver == Gpu::Driver::OpenCl).run(std::move(body), {}));
  });
}

void verify_uniformity(const Body& kernel) {
  verify_uniformity(kernel, {{axis_variable(kThreadX), axis_variable(kThreadX + 1), axis_variable(kThreadX + 2)},
                             {axis_variable(kThreadX)}});
}

}  // namespace plait
