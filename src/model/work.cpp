#include "model/work.h"

#include <algorithm>

#include "ir/index.h"
#include "model/survey.h"

namespace plait {
namespace {

constexpr int64_t kSamples = 16;
// Warm-ups and tails make the ends of a loop differ, so those are counted one by one.
constexpr int64_t kEndIterations = 4;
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
      const int64_t hi = value(loop->hi);
      if (sampled == kMostSampledLoops || !varies_[loop] || hi - lo <= 1) {
        sample(*loop, lo, hi, 1, weight, sampled);
        continue;
      }
      const int64_t ends = std::min(kEndIterations, (hi - lo) / 2);
      sample(*loop, lo, lo + ends, ends, weight, sampled + 1);
      sample(*loop, lo + ends, hi - ends, kSamples, weight, sampled + 1);
      sample(*loop, hi - ends, hi, ends, weight, sampled + 1);
    }
  }

  Executions executions;

 private:
  void sample(const For& loop, int64_t lo, int64_t hi, int64_t most, double weight, int sampled) {
    const int64_t samples = std::min(hi - lo, most);
    for (int64_t i = 0; i < samples; ++i) {
      at[loop.var] = lo + static_cast<int64_t>(__int128{2 * i + 1} * (hi - lo) / (2 * samples));
      count(loop.body, weight * static_cast<double>(hi - lo) / static_cast<double>(samples), sampled);
    }
  }

  std::unordered_map<const For*, bool> varies_;
};

}  // namespace

double flops_in(const Expr& e) {
  double flops = 0;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Reduce))
      flops += flops_in(node[5]) * static_cast<double>(constant_difference(node[2], node[1]).value_or(1));
    if (is_float(node.scalar()) && node->op >= Op::Add && node->op <= Op::Pow && !node.is(Op::Neg))
      flops += node.is(Op::Fma) ? 2 : 1;
    return !node.is(Op::Reduce);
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
