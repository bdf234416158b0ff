#include "lower/lower.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "ir/size.h"
#include "lower/halves.h"
#include "lower/passes.h"
#include "support/budget.h"
#include "support/parallel.h"

namespace plait {
namespace {

struct Pass {
  const char* name;
  void (*run)(Lowering&);
  Phase leaves;
  bool then_simplify = false;
};

constexpr std::array kPasses = std::to_array<Pass>({
    {"instrument", instrument, Phase::Scheduled},
    {"expand", expand_expressions, Phase::Expanded},
    {"convert", convert_in_copies, Phase::Expanded},
    {"collapse", collapse_loops, Phase::Expanded},
    {"widths", fix_widths, Phase::Shaped},
    {"pad", pad_tiles, Phase::Shaped, true},
    {"accumulators", promote_accumulators, Phase::Shaped},
    {"steady", name_steady_data, Phase::Shaped},
    {"flatten", flatten_storage, Phase::Flat},
    {"prefetch", prefetch_panels, Phase::Flat},
    {"versions", version_loops, Phase::Flat, true},
    {"unroll", unroll_loops, Phase::Unrolled, true},
    {"merge", merge_lanes, Phase::Unrolled},
    {"match", match_instructions, Phase::Unrolled},
    {"forward", forward_stores, Phase::Unrolled},
    {"align", align_stores, Phase::Unrolled},
    {"arithmetic", expand_arithmetic, Phase::Unrolled},
    {"vectorize", vectorize_loops, Phase::Vectorized},
    {"shadow", shadow_registers, Phase::Vectorized},
    {"coalesce", coalesce_accesses, Phase::Vectorized},
    {"halves", expand_half_floats, Phase::Widened},
    {"memory", plan_memory, Phase::Widened},
    {"final", reveal_indices, Phase::Final},
});

// All that is left to do around a kernel's groups is to lay out the arrays that they share.
constexpr std::array kPassesAroundGroups = std::to_array<Pass>({
    {"instrument", instrument, Phase::Shaped},
    {"flatten", flatten_storage, Phase::Flat, true},
    {"arithmetic", expand_arithmetic, Phase::Unrolled},
    {"memory", plan_memory, Phase::Widened},
    {"final", reveal_indices, Phase::Final},
});

size_t stores_in(const Body& body) {
  size_t stores = 0;
  walk(body, [&](const Stmt& stmt) { stores += stmt.as<Store>() != nullptr || stmt.as<Invoke>() != nullptr ? 1 : 0; });
  return stores;
}

// A back end cannot be stopped once it has begun, and takes more than linear time. A value counts once for each
// register that it fills.
void limit_code_size(const Body& body, const Target& target, size_t statements) {
  const size_t most = most_operations(statements);
  const int64_t register_bytes = std::max<int64_t>(target.vector_bytes, 16);
  size_t operations = 0;
  ExprSet seen;
  const auto count = [&](const Expr& e) {
    if (!seen.insert(e).second) return false;
    // With no masks for its elements, a long gather is a branch for each lane, and those cost far more than their
    // number.
    if (e.is(Op::Gather) && !is_true(e[2]) && e.lanes() > 128 && register_bytes < 64)
      operations += e.lanes() * e.lanes() / 16;
    operations += e.is(Op::Gather) ? e.lanes() : 1 + (((e.lanes() * bytes_of(e.scalar())) - 1) / register_bytes);
    return true;
  };
  walk(body, [&](const Stmt& stmt) {
    for_each_expr(stmt, [&](const Expr& e) {
      if (e) visit(e, count);
    });
  });
  if (operations > most) {
    throw Error(ErrorKind::Limit, "the kernel's code would have more than " + std::to_string(most) + " operations", {},
                "unroll, vectorize or inline less");
  }
}

void run_passes(Nest& nest, const Target& target, const LowerOptions& options, size_t& names_made, PassTimes& times,
                const std::function<void(Nest&)>& once_flat = {}) {
  const size_t statements = stores_in(nest.body);
  const WorkBudget budget(2 * steps_for_phase(statements));
  Lowering lowering{nest, target, options, names_made};
  using Passes = std::span<const Pass>;
  for (const Pass& pass : nest.phase == Phase::Scheduled ? Passes(kPasses) : Passes(kPassesAroundGroups)) {
    times.measure(pass.name, [&] { pass.run(lowering); });
    if (pass.then_simplify) times.measure("simplify", [&] { simplify(lowering); });
    times.note_size(pass.name, [&] { return size_of(nest.body); });
    if (once_flat && pass.run == flatten_storage) once_flat(nest);
    nest.phase = pass.leaves;
    times.measure("verify", [&] { verify(nest, pass.name); });
    if (options.watch) options.watch(nest, pass.name);
    if (options.stop_after == pass.name) break;
  }
  limit_code_size(nest.body, target, statements);
  names_made = lowering.names_made;
}

// Unrolling, lanes and variants multiply allocations that were each small enough for the stack, and the frames of
// nested parallel loops lie on one thread's.
void limit_stack(Body& body) {
  constexpr int64_t kMostStackBytes = 2 << 20;
  int64_t bytes = 0;
  walk(body, [&](Stmt& stmt) {
    auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || allocate->memory != Memory::Stack) return;
    const int64_t more = allocate->elements->value * bytes_of(allocate->scalar);
    bytes + more > kMostStackBytes ? void(allocate->memory = Memory::Heap) : void(bytes += more);
  });
}

// Puts each variant's calls of its groups in its place, and lowers each distinct group.
void lower_groups(std::vector<std::pair<Expr, Nest>>& variants, const Target& target, Half half, Halves* halves,
                  PassTimes& times) {
  std::vector<Invoke> groups;
  std::map<const Nest*, size_t> positions;
  std::set<std::string> names;
  for (auto& [condition, nest] : variants) {
    if (!nest.calls) continue;
    nest = Nest(*nest.calls);
    if (halves != nullptr) halves->note_groups(nest.body);
    for (const Invoke* invoke : distinct_invokes(nest.body)) {
      positions[invoke->callee.get()] = groups.size();
      std::string& name = groups.emplace_back(*invoke).name;
      for (int number = 2; !names.insert(name).second; ++number) name = invoke->name + "." + std::to_string(number);
    }
  }
  std::vector<std::shared_ptr<const Nest>> lowered(groups.size());
  run_in_parallel(groups.size(), times, [&](size_t i, PassTimes& own) {
    Nest nest = *groups[i].callee;
    size_t names_made = 0;
    run_passes(nest, target, {.half = half}, names_made, own, [&](Nest& flat) {
      if (halves != nullptr) halves->cut_group(groups[i].callee.get(), flat);
    });
    limit_stack(nest.body);
    lowered[i] = std::make_shared<Nest>(std::move(nest));
  });
  for (size_t i = 0; halves != nullptr && i < groups.size(); ++i)
    halves->move_group(groups[i].callee.get(), lowered[i].get());
  for (auto& [condition, nest] : variants) {
    walk(nest.body, [&](Stmt& stmt) {
      auto* invoke = stmt.as<Invoke>();
      if (invoke == nullptr) return;
      const size_t position = positions.at(invoke->callee.get());
      invoke->name = groups[position].name;
      invoke->callee = lowered[position];
    });
  }
}

// Tests on sizes stand outside the passes, and yet may use any operation.
Body lowered_tests(Body tests, const Target& target, const LowerOptions& options, const Buffers& buffers = {}) {
  Nest nest{.buffers = buffers, .body = std::move(tests)};
  Lowering lowering{nest, target, options};
  expand_arithmetic(lowering);
  expand_half_floats(lowering);
  reveal_indices(lowering);
  return std::move(nest.body);
}

}  // namespace

std::string Lowering::add_temporary(const std::string& base, Scalar scalar, const Exprs& extents) {
  const std::string name = fresh_name(base);
  nest.buffers[name] = {
      .name = name, .scalar = scalar, .kind = BufferKind::Var, .dimensions = std::vector<std::string>(extents.size())};
  nest.storage[name] = dense_storage(extents);
  return name;
}

Nest lower(std::vector<std::pair<Expr, Nest>> variants, const Target& target, const LowerOptions& options,
           PassTimes& times) {
  auto halves = options.half == Half::Both ? std::nullopt : std::optional(Halves(variants.back().second, options.half));
  const bool is_whole = options.measure == Measure::Nothing || options.measure == Measure::TimeOfGroups;
  if (options.keeps_groups && is_whole && !options.sanitize && options.stop_after.empty() && !options.watch)
    lower_groups(variants, target, options.half, halves ? &*halves : nullptr, times);
  size_t names_made = 0;
  Nest result;
  const auto lowered_test = [&](const Expr& test) {
    return lowered_tests(only(If{test}), target, options)[0].as<If>()->condition;
  };
  for (auto& [condition, nest] : std::views::reverse(variants)) {
    Expr is_needed;
    run_passes(nest, target, options, names_made, times,
               [&](Nest& flat) { is_needed = halves ? halves->cut(flat) : Expr(); });
    const bool prepares = halves && options.half != Half::Run;
    if (prepares) nest.body = guarded(lowered_test(is_needed), std::move(nest.body));
    if (&nest == &variants.back().second) {
      result = std::move(nest);
      continue;
    }
    prepares ? append(result.body, std::move(nest.body))
             : void(result.body = only(If{lowered_test(condition), std::move(nest.body), std::move(result.body)}));
    result.buffers.merge(nest.buffers);
    result.storage.merge(nest.storage);
  }
  if (halves)
    halves->finish(result, [&](Body body, const Buffers& buffers) {
      return lowered_tests(std::move(body), target, options, buffers);
    });
  if (!options.stop_after.empty() && options.stop_after != kPasses.back().name) return result;
  add_entry(result, target.name != "riscv");
  result.entry = lowered_tests(std::move(result.entry), target, options);
  if (target.family == Family::Cpu) limit_stack(result.body);
  return result;
}

std::string current_pass_name(const std::string& name) {
  static const std::map<std::string, std::string> kReleased = {
      {"strides", "versions"}, {"peel", "versions"},       {"dots", "match"},   {"signs", "match"},
      {"chain", "forward"},    {"interleave", "coalesce"}, {"taps", "coalesce"}};
  return kReleased.contains(name) ? kReleased.at(name) : name;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

}  // namespace plait
