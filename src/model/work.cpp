#include "model/work.h"

#include <algorithm>

#include "ir/index.h"
#include "model/survey.h"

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

class Counter : Iteration {
 public:
  void count(const Body& body, double weight, int sampled) {
    for (const Stmt& stmt : body) {
      if (const auto* store = stmt.as<Store>()) executions[store] += weight;
      if (const auto* allocate = stmt.as<Allocate>()) count(allocate->body, weight, sampled);
      if (const auto* branch = stmt.as<If>()) {
        const Expr& test = branch->condition;
        if (value(contains(test, Op::Load) ? affine_part(test) : test) != 0) count(branch->body, weight, sampled);
      }
      const auto* loop = stmt.as<For>();
      if (loop == nullptr || contains(loop->lo, Op::Opaque) || contains(loop->hi, Op::Opaque)) continue;
      if (!varies_.contains(loop)) varies_[loop] = shapes_depend_on(loop->body, loop->var);
      const int64_t lo = value(loop->lo);
      const int64_t length = value(loop->hi) - lo;
      const int64_t samples = std::min(length, sampled < kMostSampledLoops && varies_[loop] ? kSamples : 1);
      for (int64_t i = 0; i < samples; ++i) {
        at[loop->var] = lo + static_cast<int64_t>(__int128{2 * i + 1} * length / (2 * samples));
        count(loop->body, weight * static_cast<double>(length) / static_cast<double>(samples),
              sampled + (samples > 1 ? 1 : 0));
      }
    }
  }

  Executions executions;

 private:
  std::unordered_map<const For*, bool> varies_;
};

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

Executions count_executions(const Nest& nest) {
  Counter counter;
  counter.count(nest.body, 1, 0);
  return std::move(counter.executions);
}

double count_flops(const Nest& nest) {
  Executions executions = count_executions(nest);
  double flops = 0;
  walk(nest.body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) flops += executions[store] * flops_in(store->value);
  });
  return flops;
}

}  // namespace plait
