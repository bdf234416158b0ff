#include "lower/gpu/lower.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "ir/size.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

struct Pass {
  const char* name;
  void (*run)(GpuLowering&);
  Phase leaves;
  bool then_simplify = false;
};

template <void (*Run)(Lowering&)>
void common(GpuLowering& lowering) {
  Run(lowering);
}

void expand_for_gpu(GpuLowering& lowering) {
  expand_expressions(lowering);
  cut_runaway_loops(lowering);
}

constexpr const char* kLastToRefuse = "limits";
constexpr std::array kPasses = std::to_array<Pass>({
    {"atomics", guard_moving_reductions, Phase::Scheduled},
    {"clamp", clamp_checked_indices, Phase::Scheduled},
    {"expand", expand_for_gpu, Phase::Expanded},
    {"collapse", common<collapse_loops>, Phase::Expanded},
    {"widths", common<fix_widths>, Phase::Shaped},
    {"fragments", place_fragments, Phase::Shaped},
    {"launches", form_launches, Phase::Shaped},
    {"reductions", reduce_across_threads, Phase::Shaped},
    {"conversions", convert_layouts, Phase::Shaped},
    {"memory", place_buffers, Phase::Shaped},
    {"copies", overlap_copies, Phase::Shaped},
    {"barriers", insert_barriers, Phase::Shaped},
    {"threads", spread_over_threads, Phase::Shaped, true},
    {"queues", shift_queues, Phase::Shaped},
    {"accumulators", common<promote_accumulators>, Phase::Shaped},
    {"flatten", common<flatten_storage>, Phase::Flat, true},
    {kLastToRefuse, limit_shared_memory, Phase::Flat},
    {"peel", common<peel_borders>, Phase::Flat, true},
    {"widen", widen_accesses, Phase::Flat},
    {"swizzle", apply_swizzles, Phase::Flat},
    {"unroll", common<unroll_loops>, Phase::Unrolled, true},
    {"arithmetic", common<expand_arithmetic>, Phase::Vectorized},
    {"checks", relay_checks, Phase::Vectorized},
    {"halves", common<expand_half_floats>, Phase::Widened},
    {"registers", compact_registers, Phase::Widened},
    {"final", common<reveal_indices>, Phase::Final},
});

void run_passes(GpuLowering& lowering, PassTimes& times) {
  for (const Pass& pass : kPasses) {
    times.measure(pass.name, [&] { pass.run(lowering); });
    if (pass.then_simplify) times.measure("simplify", [&] { simplify(lowering); });
    times.note_size(pass.name, [&] { return size_of(lowering.nest.body); });
    lowering.nest.phase = pass.leaves;
    times.measure("verify", [&] { verify(lowering.nest, pass.name); });
    if (lowering.options.stop_after == pass.name) break;
  }
}

// Takes the kernels out of a lowered nest.
class Extractor {
 public:
  explicit Extractor(GpuProgram& program) : program_(program) {}

  void run(Body& body, std::vector<GpuKernel::SharedBuffer> shared) {
    Body result;
    for (Stmt& stmt : body) {
      auto* allocate = stmt.as<Allocate>();
      if (allocate != nullptr && allocate->memory == Memory::Shared) {
        shared.push_back({allocate->name, allocate->scalar, {}, allocate->elements * bytes_of(allocate->scalar)});
        run(allocate->body, shared);
        shared.pop_back();
        append(result, std::move(allocate->body));
        continue;
      }
      if (is_launch(stmt)) add_kernel(*stmt.as<For>(), shared);
      for_each_body(stmt, [&](Body& inner) { run(inner, shared); });
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

 private:
  void add_kernel(For& launch, std::vector<GpuKernel::SharedBuffer> shared) {
    launch.width = std::ssize(program_.kernels);
    GpuKernel& kernel = program_.kernels.emplace_back(GpuKernel{.body = std::exchange(launch.body, {})});
    kernel.extents.fill(1);
    while (kernel.body.size() == 1 && axis_of(kernel.body[0])) {
      kernel.extents.at(*axis_of(kernel.body[0])) = kernel.body[0].as<For>()->hi;
      kernel.body = Body(std::move(kernel.body[0].as<For>()->body));
    }
    verify_uniformity(kernel.body);
    std::ranges::stable_partition(shared, [](const auto& buffer) { return buffer.size.is(Op::Const); });
    for (GpuKernel::SharedBuffer& buffer : shared) {
      buffer.offset = divide_up(kernel.shared_bytes, kSharedAlignment) * kSharedAlignment;
      kernel.shared_bytes = buffer.offset + buffer.size;
    }
    kernel.shared = std::move(shared);
    find_parameters(kernel);
  }

  void find_parameters(GpuKernel& kernel) const {
    std::map<std::string, GpuKernel::Parameter> used;
    std::set<std::string> own;
    const auto note = [&](const Expr& whole) {
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Var) || e.is(Op::Load)) used.try_emplace(e->name, e->name, e.scalar(), e.is(Op::Load));
        return true;
      });
    };
    const auto note_write = [&](const std::string& name, Scalar scalar) { used[name] = {name, scalar, true, true}; };
    for (size_t axis = 0; axis < kAxes; ++axis) own.insert(axis_variable(axis)->name);
    for (const GpuKernel::SharedBuffer& buffer : kernel.shared) {
      own.insert(buffer.name);
      note(buffer.offset);
    }
    walk(kernel.body, [&](const Stmt& stmt) {
      for_each_expr(stmt, note);
      if (const auto* store = stmt.as<Store>()) note_write(store->buffer, store->value.scalar());
      if (const auto* loop = stmt.as<For>()) own.insert(loop->var->name);
      if (const auto* let = stmt.as<Let>()) own.insert(let->var->name);
      if (const auto* allocate = stmt.as<Allocate>()) own.insert(allocate->name);
      for (const Expr& cell : stmt.as<DeviceStep>() != nullptr ? stmt.as<DeviceStep>()->results : Exprs())
        note_write(cell->name, cell.scalar());
    });
    for (const auto& [name, parameter] : used) {
      const bool is_table = parameter.is_buffer && program_.host.buffers.at(name).kind == BufferKind::Table;
      if (!own.contains(name) && !is_table) kernel.parameters.push_back(parameter);
    }
  }

  GpuProgram& program_;
};

void refuse_gpu_marks(const Nest& nest, const Target& target) {
  const auto refuse = [&](const std::string& name, const std::string& what) {
    throw Error(ErrorKind::Schedule, fmt::format("{} {}, and {} is not a GPU", plain_name(name), what, target.name),
                nest.places.at(name), "choose a GPU target, such as simt, or another schedule");
  };
  walk(nest.body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) {
      std::vector<FusedPiece> parts = loop->pieces;
      parts.push_back({.var = loop->var, .binding = loop->binding});
      for (const FusedPiece& part : parts) {
        if (part.binding != Binding::None)
          refuse(part.var->name, fmt::format("is bound to {}", to_string(part.binding)));
      }
    }
    if (const auto* allocate = stmt.as<Allocate>()) {
      const Storage& storage = nest.storage.at(allocate->name);
      if (allocate->memory == Memory::Shared || storage.swizzle != 0) refuse(allocate->name, "needs shared memory");
      if (storage.is_conversion) refuse(allocate->name, "converts a layout");
    }
  });
}

}  // namespace

std::optional<int64_t> GpuKernel::threads() const {
  return (extents[kThreadX] * extents[kThreadX + 1] * extents[kThreadX + 2]).integer();
}

GpuProgram lower_for_gpu(std::vector<std::pair<Expr, Nest>> variants, const Target& target, const LowerOptions& options,
                         PassTimes& times) {
  if (options.measure != Measure::Nothing)
    throw Error(ErrorKind::Target, fmt::format("the target {} cannot be profiled", target.name), {},
                "plait run --target simt counts what a kernel does");
  GpuProgram program;
  Nest& host = program.host;
  size_t names_made = 0;
  for (auto& [condition, nest] : std::views::reverse(variants)) {
    GpuLowering lowering{{nest, target, options, names_made}};
    run_passes(lowering, times);
    names_made = lowering.names_made;
    program.layouts.insert(program.layouts.begin(), lowering.layouts.begin(), lowering.layouts.end());
    host.body = &nest == &variants.back().second ? std::move(nest.body)
                                                 : only(If{condition, std::move(nest.body), std::move(host.body)});
    host.signature = nest.signature;
    host.buffers.merge(nest.buffers);
    host.storage.merge(nest.storage);
  }
  if (!options.stop_after.empty()) return program;
  add_entry(host, true);
  Extractor(program).run(host.body, {});
  return program;
}

std::vector<std::string> gpu_pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

void check_fit(const Nest& nest, const Target& target) {
  if (target.family != Family::Gpu) return refuse_gpu_marks(nest, target);
  PassTimes ignored;
  lower_for_gpu({{boolean(true), nest}}, target, {.stop_after = kLastToRefuse}, ignored);
}

}  // namespace plait
