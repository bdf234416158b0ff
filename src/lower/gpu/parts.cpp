// The small things that the passes share.
#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {

Binding binding_of(size_t axis) { return static_cast<Binding>(static_cast<size_t>(Binding::BlockX) + axis); }

const Expr& axis_variable(size_t axis) {
  static const Exprs kVariables = [] {
    Exprs variables;
    for (size_t each = 0; each < kAxes; ++each)
      variables.push_back(variable(std::string(to_string(binding_of(each))) + "#axis"));
    return variables;
  }();
  return kVariables[axis];
}

std::optional<size_t> axis_of(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (loop == nullptr || loop->binding < Binding::BlockX || loop->binding > Binding::ThreadZ) return std::nullopt;
  return static_cast<size_t>(loop->binding) - static_cast<size_t>(Binding::BlockX);
}

bool holds(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  bool found = test(stmt);
  for_each_body(stmt, [&](const Body& body) { found = found || any_statement(body, test); });
  return found;
}

bool spans(const Stmt& stmt, Axes axes) {
  return holds(stmt, [&](const Stmt& inner) {
    const auto axis = axis_of(inner);
    return axis && axes[*axis];
  });
}

bool is_launch(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->binding == Binding::Launch; }

bool is_step(const Stmt& stmt, DeviceStep::Kind kind) {
  return stmt.as<DeviceStep>() != nullptr && stmt.as<DeviceStep>()->kind == kind;
}

Range range_of(const Let& let) {
  const bool is_opaque = let.value.is(Op::Opaque);
  return {let.var, is_opaque ? let.value[1] : let.value, (is_opaque ? let.value[2] : let.value) + 1};
}

Stmt bound_loop(const Expr& var, const Expr& extent, Binding binding, Body body) {
  return For{
      .var = var, .lo = 0, .hi = extent, .kind = LoopKind::Parallel, .body = std::move(body), .binding = binding};
}

Stmt counted_loop(const Expr& var, int64_t count, LoopKind kind, Body body) {
  return For{var, 0, count, kind, std::move(body), 0, count};
}

Axes Launch::used() const {
  Axes axes;
  for (size_t axis = 0; axis < kAxes; ++axis) axes[axis] = extents.at(axis) != 1;
  return axes;
}

Body Launch::over(Axes axes, Body body) const {
  for (const size_t axis : {3, 4, 5, 0, 1, 2}) {
    if ((axes & used())[axis])
      body = only(bound_loop(axis_variable(axis), extents.at(axis), binding_of(axis), std::move(body)));
  }
  return body;
}

Expr Launch::number_along(Axes axes) const {
  Expr number = 0;
  for (size_t axis = kAxes; axis-- > 0;) {
    if ((axes & used())[axis]) number = number * extents.at(axis) + axis_variable(axis);
  }
  return number;
}

Expr Launch::count_along(Axes axes) const {
  Expr count = 1;
  for (size_t axis = 0; axis < kAxes; ++axis) count = axes[axis] ? count * extents.at(axis) : count;
  return count;
}

void GpuLowering::for_each_launch(const std::function<void(Body&, const Launch&)>& action) {
  walk(nest.body, [&](Stmt& stmt) {
    if (is_launch(stmt)) action(stmt.as<For>()->body, launches.at(stmt.as<For>()->var->name));
  });
}

Span GpuLowering::place_of(const std::string& name) const {
  const auto found = nest.places.find(name);
  return found == nest.places.end() ? Span() : found->second;
}

Stmt GpuLowering::temporary(const std::string& base, Scalar scalar, Memory memory, const Exprs& extents,
                            const std::function<Body(const std::string&)>& use) {
  const std::string name = add_temporary(base, scalar, extents);
  if (memory == Memory::Register) private_buffers.insert(name);
  return Allocate{.name = name, .scalar = scalar, .memory = memory, .extents = extents, .body = use(name)};
}

void reindex(Body& body, const std::string& buffer, const std::function<Exprs(Exprs)>& change) {
  const auto moved = [&](const Expr& e) {
    return e.is(Op::Load) && e->name == buffer ? load(buffer, e.scalar(), change(indices_of(e)), e->args.back()) : e;
  };
  walk(body, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = reads(e, buffer) ? rewrite(e, moved) : e; });
    if (auto* store = stmt.as<Store>(); store != nullptr && store->buffer == buffer)
      store->indices = change(store->indices);
  });
}

bool is_multiple(const Expr& e, int64_t n, const ExprMap<Expr>& known) {
  const auto divides = [&](const Expr& part) { return is_multiple(part, n, known); };
  if (n == 1) return true;
  switch (e->op) {
    case Op::Const: return e->value % n == 0;
    case Op::Var: return known.contains(e) && divides(known.at(e));
    case Op::Mul: return std::ranges::any_of(e->args, divides);
    case Op::Min:
    case Op::Max:
    case Op::Mod: return std::ranges::all_of(e->args, divides);
    case Op::Select: return divides(e[1]) && divides(e[2]);
    case Op::Sum:
      return e->value % n == 0 && std::ranges::all_of(Linear(e).terms, [&](const Linear::Term& term) {
               return is_multiple(term.atom, n / std::gcd(term.factor, n), known);
             });
    default: return false;
  }
}

Expr exclusive_or(const Expr& a, const Expr& b, int64_t limit) {
  if (a == 0 || b == 0) return a + b;
  return opaque(apply(Op::BitXor, {cast(Scalar::I64, a), cast(Scalar::I64, b)}), 0, limit - 1);
}

// Bits that move together are taken at once, and parts that share no bit are added.
Expr mapped(const LinearMap& map, const Expr& x) {
  Expr result = 0;
  uint64_t reached = 0;
  for (size_t first = 0, last = 1; first < map.bits(); first = last++) {
    const uint64_t column = map.columns[first];
    uint64_t image = column;
    while (last < map.bits() && std::has_single_bit(column) && map.columns[last] == column << (last - first))
      image |= map.columns[last++];
    const Expr higher = x / (int64_t{1} << first);
    const Expr part =
        (last == map.bits() ? higher : higher % (int64_t{1} << (last - first))) * static_cast<int64_t>(column);
    const auto limit = static_cast<int64_t>(std::bit_ceil((reached | image) + 1));
    result = (reached & image) == 0 ? result + part : exclusive_or(result, part, limit);
    reached |= image;
  }
  return result;
}

}  // namespace plait
