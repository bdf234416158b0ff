#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int64_t kLargestOnStack = 32 << 10;
constexpr int64_t kStackBudget = 256 << 10;
constexpr double kLargestAllocation = 0x1p56;
// Rows a multiple of this apart compete for a few sets of the cache.
constexpr int64_t kAliasingStride = 1024;

// The last dimension that a caller sees is dense.
Expr stride_of_argument(const Buffer& array, size_t dimension, size_t rank) {
  if (dimension + 1 == rank) return 1;
  return array.is_complex && dimension + 2 == rank ? 2 : stride_of(array.name, dimension);
}

class Flattener {
 public:
  explicit Flattener(Lowering& lowering)
      : lowering_(lowering), nest_(lowering.nest), has_groups_(!distinct_invokes(nest_.body).empty()) {}

  // Names each that is no multiple of a declared one, as those of allocations are named.
  Body strides_of_reshaped_arguments() {
    Body lets;
    for (const auto& [name, buffer] : nest_.buffers) {
      for (size_t d = buffer.declared.size(), part = buffer.rank(); d-- > 0;) {
        Expr stride = stride_of_argument(buffer, d, buffer.declared.size());
        for (size_t left = buffer.declared[d].parts; left-- > 0; stride = stride * buffer.extents[--part]) {
          const bool is_new = contains(stride, Op::Mul) || (!stride.is(Op::Const) && d + 1 == buffer.declared.size());
          if (is_new && left + 1 < buffer.declared[d].parts && lowering_.target.family != Family::Gpu)
            stride = lets.emplace_back(Let{variable(lowering_.fresh_name(name + "_span")), stride}).as<Let>()->var;
          layouts_[name].strides.insert(layouts_[name].strides.begin(), stride);
        }
      }
    }
    return lets;
  }

  void run(Body& body) {
    Body result;
    for (Stmt& stmt : body) {
      if (lowering_.options.sanitize) add_checks(stmt, result);
      if (auto* invoke = stmt.as<Invoke>()) add_strides(*invoke);
      for_each_expr(stmt, [this](Expr& e) { e = flattened(e); });
      if (auto* store = stmt.as<Store>()) store->indices = {offset(store->buffer, store->indices)};
      if (auto* hint = stmt.as<Prefetch>()) hint->indices = {offset(hint->buffer, hint->indices)};
      if (auto* allocate = stmt.as<Allocate>()) lay_out(*allocate, result);
      for_each_body(stmt, [this](Body& inner) { run(inner); });
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

 private:
  struct Layout {
    Exprs extents;  // of the buffer's dimensions
    Exprs strides;  // of the stored ones
  };

  [[nodiscard]] Expr flattened(const Expr& e) const {
    if (!contains(e, Op::Load)) return e;
    return rewrite(e, [this](const Expr& node) {
      return node.is(Op::Load)
                 ? load(node->name, node.scalar(), {offset(node->name, indices_of(node))}, node->args.back())
                 : node;
    });
  }

  // A checked sum of 64-bit data may have wrapped, and then its terms cannot be divided one by one.
  [[nodiscard]] static Expr divided(Op op, const Expr& index, int64_t divisor) {
    const auto is_unbounded = [](const Linear::Term& term) {
      return term.atom.is(Op::Opaque) && !stated_bound(term.atom, false) && !stated_bound(term.atom, true);
    };
    const bool is_same_if_wrapped = op == Op::Mod ? std::has_single_bit(static_cast<uint64_t>(divisor)) : divisor == 1;
    if (is_same_if_wrapped || std::ranges::none_of(Linear(index).terms, is_unbounded))
      return apply(op, {index, divisor});
    return opaque(apply(op, {cast(Scalar::I64, index), constant(Scalar::I64, divisor)}), 0, {});
  }

  [[nodiscard]] Expr offset(const std::string& name, const Exprs& cell) const {
    const Buffer& buffer = nest_.buffers.at(name);
    Expr sum = 0;
    for (size_t d = 0; !buffer.is_internal() && d < cell.size(); ++d) {
      sum = !buffer.declared.empty() ? sum + cell[d] * layouts_.at(name).strides[d]
            : buffer.is_argument()   ? sum + cell[d] * stride_of_argument(buffer, d, cell.size())
                                     : sum * buffer.extents[d] + cell[d];
    }
    if (!buffer.is_internal()) return sum;
    const Storage& storage = nest_.storage.at(name);
    for (size_t i = 0; i < storage.layout.size(); ++i) {
      const StoredDimension& stored = storage.layout[i];
      const int64_t ring = storage.folds[stored.dimension];
      const Expr& whole = cell[stored.dimension];
      const Expr index = divided(Op::Div, ring != 0 ? divided(Op::Mod, whole, ring) : whole, stored.divisor);
      sum = sum + (stored.size != 0 ? divided(Op::Mod, index, stored.size) : index) * layouts_.at(name).strides[i];
    }
    return sum;
  }

  void add_strides(Invoke& invoke) const {
    for (const auto& [name, first] : std::vector(invoke.arguments)) {
      const size_t rank = first.is(Op::Load) ? invoke.callee->buffers.at(name).rank() : 0;
      for (size_t d = 0; d < rank; ++d) {
        Exprs next = indices_of(first);
        Expr& index = next[next.size() - rank + d];
        index = index + 1;
        invoke.arguments.emplace_back(stride_of(name, d)->name,
                                      offset(first->name, next) - offset(first->name, indices_of(first)));
      }
    }
  }

  // Long rows start on cache lines, and not all on the same few.
  [[nodiscard]] Expr padded_row(const Expr& extent, Scalar scalar) const {
    const int64_t line = lowering_.target.cache_line_bytes / bytes_of(scalar);
    if (extent.integer().value_or(kUnbounded) < 4 * line) return extent;
    const Expr whole = divide_up(extent, line) * line;
    const Expr padded = select(eq(whole * bytes_of(scalar) % kAliasingStride, 0), whole + line, whole);
    // A group has code of its own for short rows that are dense.
    return has_groups_ ? select(lt(extent, 4 * line), extent, padded) : padded;
  }

  void lay_out(Allocate& allocate, Body& before) {
    const std::vector<StoredDimension>& dimensions = nest_.storage.at(allocate.name).layout;
    Layout& layout = layouts_[allocate.name] = {std::exchange(allocate.extents, {}), Exprs(dimensions.size())};
    Expr elements = 1;
    Expr exact = float_constant(Scalar::F64, 1);
    for (size_t i = dimensions.size(); i-- > 0;) {
      const StoredDimension& stored = dimensions[i];
      Expr extent = stored.size != 0 ? stored.size : divide_up(layout.extents[stored.dimension], stored.divisor);
      extent = divide_up(extent, stored.multiple) * stored.multiple;
      const bool has_rows = std::ranges::any_of(
          layout.extents, [&](const Expr& other) { return &other != &layout.extents[stored.dimension] && other != 1; });
      if (i + 1 == dimensions.size() && has_rows && stored.size == 0 && stored.multiple == 1 &&
          allocate.memory != Memory::Register && allocate.memory != Memory::Shared)
        extent = padded_row(extent, allocate.scalar);
      layout.strides[i] = elements;
      exact = exact * cast(Scalar::F64, extent);
      if (!exact.is(Op::Const) || decode_float(Scalar::F64, exact->value) < kLargestAllocation)
        elements = elements * extent;
      if (elements.is(Op::Const) || !contains(elements, Op::Var)) continue;
      before.emplace_back(Let{variable(lowering_.fresh_name(plain_name(allocate.name) + "_span")), elements});
      elements = before.back().as<Let>()->var;
    }
    before.emplace_back(Assert{.condition = lt(exact, float_constant(Scalar::F64, kLargestAllocation)),
                               .message = plain_name(allocate.name) + " is too large to allocate",
                               .out_of_memory = true});
    allocate.elements = elements;
    if (allocate.memory != Memory::Auto) return;
    const int64_t bytes = elements.is(Op::Const) ? elements->value * bytes_of(allocate.scalar) : kUnbounded;
    const bool fits = bytes <= kLargestOnStack && on_stack_ + bytes <= kStackBudget;
    allocate.memory = fits ? Memory::Stack : Memory::Heap;
    if (fits) on_stack_ += bytes;
  }

  void add_check(const std::string& name, const Exprs& cell, const Expr& predicate, Body& before) const {
    const Buffer& buffer = nest_.buffers.at(name);
    for (size_t d = 0; d < cell.size(); ++d) {
      if (buffer.is_internal() && nest_.storage.at(name).folds[d] != 0) continue;
      // Plain i64s keep the simplifier from agreeing with the proof that it is meant to test.
      const Expr index = cast(Scalar::I64, flattened(cell[d]));
      const Expr extent = cast(Scalar::I64, buffer.is_internal() ? layouts_.at(name).extents[d] : buffer.extents[d]);
      const Expr fits = both(le(constant(Scalar::I64, 0), index), lt(index, extent));
      before.emplace_back(Assert{either(negate(flattened(predicate)), fits),
                                 fmt::format("sanitizer: index {} of {} is out of range", d, plain_name(name)), index,
                                 extent - constant(Scalar::I64, 1)});
    }
  }

  void add_checks(const Stmt& stmt, Body& before) const {
    for_each_expr(stmt, [&](const Expr& e) {
      rewrite(e, [&](const Expr& node) {
        if (node.is(Op::Load)) add_check(node->name, indices_of(node), node->args.back(), before);
        return node;
      });
    });
    if (const auto* store = stmt.as<Store>()) add_check(store->buffer, store->indices, boolean(true), before);
  }

  Lowering& lowering_;
  const Nest& nest_;
  bool has_groups_;
  std::map<std::string, Layout> layouts_;
  int64_t on_stack_ = 0;
};

}  // namespace

void flatten_storage(Lowering& lowering) {
  Flattener flattener(lowering);
  Body body = flattener.strides_of_reshaped_arguments();
  flattener.run(lowering.nest.body);
  append(body, std::move(lowering.nest.body));
  lowering.nest.body = std::move(body);
  for (auto& [name, buffer] : lowering.nest.buffers) buffer.restore_declared_shape();
}

}  // namespace plait
