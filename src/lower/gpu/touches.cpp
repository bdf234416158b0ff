#include "lower/gpu/touches.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "ir/index.h"
#include "poly/witness.h"

namespace plait {
namespace {

constexpr int kMostRegisterBits = 10;

void collect(const Nest& nest, const Body& body, Position position, Touches& touches) {
  for (const Stmt& stmt : body) {
    std::ranges::move(touches_in(nest, stmt, position), std::back_inserter(touches));
    if (stmt.as<Let>() != nullptr) position = position.within(stmt);
  }
}

int bits_for(int64_t count) { return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(count, 1) - 1)); }

// The loops `ranges` at their combination `number`.
ExprMap<Expr> values_at(std::span<const Range> ranges, uint64_t number) {
  ExprMap<Expr> values;
  for (const Range& range : ranges) {
    values[range.var] = static_cast<int64_t>(number % range.hi->value);
    number /= range.hi->value;
  }
  return values;
}

// The map from the bits of `ranges` to cells, if it agrees with `cell` at every point.
std::optional<LinearMap> linear_map_of(const Layout& layout, const Exprs& cell, std::span<const Range> ranges) {
  uint64_t count = 1;
  for (const Range& range : ranges) count *= range.hi->value;
  LinearMap map;
  for (uint64_t number = 0; number < count; ++number) {
    std::vector<int64_t> coordinates;
    for (const Expr& index : substitute(cell, values_at(ranges, number))) {
      coordinates.push_back(index.integer().value_or(-1));
      if (coordinates.back() < 0 || coordinates.back() >> layout.dimension_bits[0] != 0) return std::nullopt;
    }
    if (std::has_single_bit(number)) map.columns.push_back(layout.cell_at(coordinates));
    if (map(number) != layout.cell_at(coordinates)) return std::nullopt;
  }
  return map;
}

}  // namespace

Position Position::within(const Stmt& stmt) const {
  Position inner = *this;
  learn(inner.facts, stmt);
  if (const auto axis = axis_of(stmt)) inner.entered.set(*axis);
  if (const auto* loop = stmt.as<For>()) {
    inner.vars.push_back(loop->var);
    inner.reached = both(reached, plait::within(loop->var, loop->lo, loop->hi));
  }
  if (const auto* branch = stmt.as<If>(); branch != nullptr && branch->otherwise.empty())
    inner.reached = both(reached, affine_part(branch->condition));
  if (const auto* let = stmt.as<Let>()) {
    inner.vars.push_back(let->var);
    const Expr plain = let->value.is(Op::Opaque) ? cast(Scalar::Index, let->value[0]) : let->value;
    inner.reached = all_of({reached, eq(let->var, let->value), is_affine(plain) ? eq(let->var, plain) : boolean(true)});
  }
  return inner;
}

void walk(Body& body, Position position, const std::function<void(Stmt&, const Position&)>& action) {
  for (Stmt& stmt : body) {
    action(stmt, position);
    if (stmt.as<Let>() != nullptr) position = position.within(stmt);
    for_each_body(stmt, [&](Body& inner) { walk(inner, position.within(stmt), action); });
  }
}

Touches own_touches(const Nest& nest, const Stmt& stmt, const Position& position) {
  Touches touches;
  const auto* store = stmt.as<Store>();
  const auto* step = stmt.as<DeviceStep>();
  const auto add = [&](const std::string& buffer, Exprs cell, const Expr& predicate) -> CellTouch& {
    const auto storage = nest.storage.find(buffer);
    for (size_t d = 0; storage != nest.storage.end() && d < cell.size(); ++d) {
      if (storage->second.folds[d] != 0) cell[d] = position.facts.simplify(cell[d] % storage->second.folds[d]);
    }
    CellTouch& touch = touches.emplace_back(CellTouch{position, buffer, std::move(cell)});
    touch.position.reached = both(position.reached, affine_part(predicate));
    return touch;
  };
  Expr target;
  if (store != nullptr) {
    CellTouch& write = add(store->buffer, store->indices, boolean(true));
    write.writes = true;
    if (store->atomic) write.atomic = store->origin->statement.combine;
    target = load(store->buffer, store->value.scalar(), store->indices);
  }
  for_each_expr(stmt, [&](const Expr& whole) {
    visit(whole, [&](const Expr& e) {
      const BufferKind kind = e.is(Op::Load) ? nest.buffers.at(e->name).kind : BufferKind::Input;
      if (kind == BufferKind::Input || kind == BufferKind::Table || e == target) return contains(e, Op::Load);
      CellTouch& touch = add(e->name, indices_of(e), e->args.back());
      touch.writes = step != nullptr && std::ranges::count(step->results, e) > 0;
      touch.by_all = stmt.as<Let>() != nullptr || spans(stmt, kBlockAxes | kThreadAxes);
      if (is_step(stmt, DeviceStep::Kind::LoadMatrices) && !touch.writes) {
        touch.by_all = true;
        touch.position.vars.push_back(touch.cell[nest.storage.at(e->name).layout.back().dimension] =
                                          variable("#along"));
      }
      return true;
    });
  });
  return touches;
}

Touches touches_in(const Nest& nest, const Stmt& stmt, const Position& position) {
  Touches touches = own_touches(nest, stmt, position);
  for_each_body(stmt, [&](const Body& body) { collect(nest, body, position.within(stmt), touches); });
  return touches;
}

Touches touches_of(const Nest& nest, const Allocate& allocate, const Position& position) {
  Touches touches;
  collect(nest, allocate.body, position, touches);
  std::erase_if(touches, [&](const CellTouch& touch) { return touch.buffer != allocate.name; });
  return touches;
}

Meetings::Meetings(const Nest& nest, const Launch& launch) : nest_(nest), launch_(launch), solver_(nest.signature) {}

std::optional<Meetings::Meeting> Meetings::find(const Touches& first, const Touches& second, const Position& scope,
                                                Axes axes, bool later) const {
  for (const CellTouch& a : first) {
    for (const CellTouch& b : second) {
      if (a.buffer != b.buffer || (!a.writes && !b.writes) || (a.atomic && a.atomic == b.atomic && later)) continue;
      if (auto meeting = find(a, b, scope, axes & launch_.used() & ~scope.entered, later)) return meeting;
    }
  }
  return std::nullopt;
}

std::optional<Meetings::Meeting> Meetings::find(const CellTouch& a, const CellTouch& b, const Position& scope,
                                                Axes axes, bool later) const {
  const size_t depth = scope.vars.size();
  ExprMap<Expr> names;
  for (const Expr& var : std::span(b.position.vars).subspan(depth)) names[var] = variable(var->name + "'");
  // What two threads read from one changing cell need not be the same.
  const auto renamed = [&](const Expr& whole) {
    return rewrite(substitute(whole, names), [&](const Expr& e) {
      if (!e.is(Op::Load) || nest_.buffers.at(e->name).kind == BufferKind::Input) return e;
      Node node = *e;
      node.value = 1;
      return seal(std::move(node));
    });
  };
  Meeting meeting{&a, &b, Point({})};
  Exprs apart;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const Expr& one = meeting.first_ids.at(axis) = a.position.entered[axis] ? axis_variable(axis) : 0;
    const Expr& other = meeting.second_ids.at(axis) = b.position.entered[axis] ? renamed(axis_variable(axis)) : 0;
    if (axes[axis]) apart.push_back(a.by_all || b.by_all ? boolean(true) : negate(eq(one, other)));
  }
  Exprs conditions = {any_of(apart), a.position.reached, renamed(b.position.reached)};
  if (later) conditions.push_back(lt(a.position.vars[depth], renamed(b.position.vars[depth])));
  for (size_t d = 0; d < a.cell.size(); ++d) conditions.push_back(eq(a.cell[d], renamed(b.cell[d])));
  if (is_false(all_of(conditions))) return std::nullopt;
  try {
    const auto point = solver_.example({all_of(conditions)});
    if (!point) return std::nullopt;
    meeting.point = *point;
  } catch (const Error& error) {
    // What cannot be ruled out counts as a meeting.
    if (error.kind != ErrorKind::Limit) throw;
  }
  return meeting;
}

Error Meetings::error(const Meeting& meeting, Axes axes, ErrorKind kind, const std::string& message, const Span& where,
                      const std::string& hint) const {
  Error result(kind, message, where, hint);
  const Buffer& buffer = nest_.buffers.at(meeting.first->buffer);
  Witness& witness = result.witness.emplace(witness_at(meeting.point, nest_.signature, buffer, meeting.first->cell));
  for (const auto* ids : {&meeting.first_ids, &meeting.second_ids}) {
    Witness::Iteration& who = witness.iterations.emplace_back(axes == kBlockAxes ? "the block" : "the thread");
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if ((axes & launch_.used())[axis]) who.at.emplace_back(to_string(binding_of(axis)), meeting.point(ids->at(axis)));
    }
  }
  witness.dependence = !meeting.first->writes ? "anti" : meeting.second->writes ? "output" : "flow";
  const auto verb = [](const CellTouch* touch) { return touch->writes ? "writes" : "reads"; };
  result.notes.push_back(fmt::format("Here {} {} {}{}, which {} {}{}.", describe(witness.iterations[0]),
                                     verb(meeting.first), describe_cell(witness),
                                     buffer.is_internal() ? " of its tile" : "",
                                     meeting.second->by_all ? "every other" : describe(witness.iterations[1]),
                                     verb(meeting.second), describe_sizes(witness)));
  return result;
}

Exprs Spread::cell_of(uint64_t register_number) const {
  return substitute(cell, values_at(registers, register_number));
}

std::optional<Spread> spread_of(const CellTouch& touch, const Position& scope, const Launch& launch) {
  Spread spread{.cell = touch.cell};
  Layout& layout = spread.layout;
  const int rank = static_cast<int>(touch.cell.size());
  layout.dimension_bits.assign(rank, std::min(60 / std::max(rank, 1), 20));
  const auto bits_of_loop = [&](const Expr& var) {
    return bits_for(touch.position.facts.highest(var).value_or(kLargestSize) + 1);
  };
  std::vector<Range> threads;
  Exprs ids;
  for (size_t axis = kThreadX, first = 0; axis < kAxes; ++axis) {
    const int64_t extent = launch.extents.at(axis).integer().value_or(0);
    const bool is_last = (launch.used() >> (axis + 1)).none();
    if (extent == 0 || (!is_last && !std::has_single_bit(static_cast<uint64_t>(extent)))) return std::nullopt;
    const Expr& id = ids.emplace_back(axis_variable(axis));
    const int busy =
        touch.position.entered[axis] && !scope.entered[axis] ? std::min(bits_of_loop(id), bits_for(extent)) : 0;
    threads.push_back({id, 0, int64_t{1} << busy});
    layout.idle |= ((uint64_t{1} << bits_for(extent)) - (uint64_t{1} << busy)) << first;
    first += bits_for(extent);
    layout.threads.columns.resize(first);
  }
  int register_bits = 0;
  for (const Expr& var : std::views::reverse(std::span(touch.position.vars).subspan(scope.vars.size()))) {
    const auto moves = [&](const Expr& index) { return mentions(index, var); };
    if (std::ranges::count(ids, var) > 0 || std::ranges::none_of(touch.cell, moves)) continue;
    register_bits += bits_of_loop(var);
    if (register_bits > kMostRegisterBits) return std::nullopt;
    spread.registers.push_back({var, 0, int64_t{1} << bits_of_loop(var)});
  }
  // The thread's part and the register's must add up to the cell, and share no bit.
  const Exprs by_thread = spread.cell_of(0);
  const Exprs by_register = substitute(touch.cell, values_at(threads, 0));
  for (size_t d = 0; d < touch.cell.size(); ++d) {
    if (by_thread[d] + by_register[d] != touch.cell[d]) return std::nullopt;
  }
  const auto busy = linear_map_of(layout, by_thread, threads);
  const auto registers = linear_map_of(layout, by_register, spread.registers);
  if (!busy || !registers) return std::nullopt;
  uint64_t reached = 0;
  for (const uint64_t column : busy->joined(*registers).columns) {
    if ((reached & column) != 0 || std::popcount(column) > 1) return std::nullopt;
    reached |= column;
  }
  layout.registers = *registers;
  for (size_t bit = 0, next = 0; bit < layout.threads.bits(); ++bit)
    layout.threads.columns[bit] = ((layout.idle >> bit) & 1) != 0 ? 0 : busy->columns[next++];
  return spread;
}

void require_one_owner(const GpuLowering& lowering, const Launch& launch, const Allocate& allocate,
                       const Position& position) {
  const Touches touches = touches_of(lowering.nest, allocate, position);
  const Meetings meetings(lowering.nest, launch);
  const auto meeting = meetings.find(touches, touches, position, kThreadAxes);
  if (!meeting) return;
  const std::string name = plain_name(allocate.name);
  Error error = meetings.error(*meeting, kThreadAxes, ErrorKind::Illegal,
                               fmt::format("{} is private to a thread, and another thread would need it", name),
                               lowering.place_of(allocate.name),
                               fmt::format("put convert_layout({}, ...) on its reader, or store it in shared", name));
  const auto produced = spread_of(*meeting->first, position, launch);
  const auto consumed = spread_of(*meeting->second, position, launch);
  if (produced && consumed) {
    error.notes.push_back(fmt::format("No conversion stands between its layouts {} and {}.",
                                      to_string(produced->layout), to_string(consumed->layout)));
  }
  throw std::move(error);
}

}  // namespace plait
