#include "model/work.h"

#include <algorithm>

#include "ir/index.h"

namespace plait {
namespace {

constexpr int64_t kSamples = 24;
constexpr int kMostSampledLoops = 3;

bool shapes_depend_on(const Body& body, const Expr& var) {
  return any_statement(body, [&](const Stmt& stmt) {
    bool depends = false;
    if (stmt.as<Store>() == nullptr) for_each_expr(stmt, [&](const Expr& e) { depends = depends || mentions(e, var); });
    return depends;
  });
}

double count(const Body& body, ExprMap<Expr>& at, int sampled) {
  double total = 0;
  for (const Stmt& stmt : body) {
    if (const auto* store = stmt.as<Store>()) total += flops_in(store->value);
    if (const auto* allocate = stmt.as<Allocate>()) total += count(allocate->body, at, sampled);
    if (const auto* branch = stmt.as<If>(); branch != nullptr && !is_false(substitute(branch->condition, at)))
      total += count(branch->body, at, sampled);
    const auto* loop = stmt.as<For>();
    if (loop == nullptr) continue;
    const int64_t lo = substitute(loop->lo, at).integer().value_or(0);
    const int64_t length = substitute(loop->hi, at).integer().value_or(lo) - lo;
    const int64_t samples =
        std::min(length, sampled < kMostSampledLoops && shapes_depend_on(loop->body, loop->var) ? kSamples : 1);
    for (int64_t i = 0; i < samples; ++i) {
      at[loop->var] = lo + ((2 * i + 1) * length / (2 * samples));
      total += count(loop->body, at, sampled + (samples > 1 ? 1 : 0)) * static_cast<double>(length) /
               static_cast<double>(samples);
    }
  }
  return total;
}

}  // namespace

double flops_in(const Expr& e) {
  double flops = 0;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Fold))
      flops += flops_in(node[5]) * static_cast<double>(constant_difference(node[2], node[1]).value_or(1));
    if (is_float(node.scalar()) && node->op >= Op::Add && node->op <= Op::Pow && !node.is(Op::Neg))
      flops += node.is(Op::Fma) ? 2 : 1;
    return !node.is(Op::Fold);
  });
  return flops;
}

double count_flops(const Nest& nest) {
  ExprMap<Expr> at;
  return count(nest.body, at, 0);
}

}  // namespace plait
