// A tile in registers, moved from the layout that its producer has to the one that its reader wants.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ir/index.h"
#include "lower/gpu/touches.h"

namespace plait {
namespace {

struct Placed {
  Allocate* allocate = nullptr;
  Position position;
};

class Converter {
 public:
  Converter(GpuLowering& lowering, const Launch& launch, const Placed& source, const Placed& result)
      : lowering_(lowering),
        launch_(launch),
        source_(source),
        result_(result),
        scalar_(result.allocate->scalar),
        open_(kThreadAxes & ~result.position.entered),
        thread_(launch.number_along(kThreadAxes)),
        lane_(thread_ % kWarpLanes) {}

  // Takes out the copy that was proved, and leaves an empty branch in its place.
  void remove_copy() {
    Stmt* copy = find_copy(result_.allocate->body);
    const bool is_aligned = holds(*copy, [](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      return store != nullptr && store->indices == indices_of(store->value);
    });
    if (!is_aligned || source_.position.entered != result_.position.entered)
      refuse("covers only a part of " + name_of(source_), "convert it at the loop where it is computed");
    if (spans(*copy, kBlockAxes | kThreadAxes)) refuse("takes its layout from its reader", "do not bind its loops");
    *copy = If{variable(result_.allocate->name, Scalar::Bool)};
  }

  void spell_out() {
    const Touches made = touches_of(lowering_.nest, *source_.allocate, source_.position);
    const Touches used = touches_of(lowering_.nest, *result_.allocate, result_.position);
    if (made.empty() || used.empty()) return replace_copy({});
    if (std::ranges::any_of(used, [&](const CellTouch& touch) { return touch.cell != used[0].cell; }))
      refuse("is read at several places, and each would need a layout of its own", "store it in shared instead");
    from_ = linear(made[0], source_);
    to_ = linear(used[0], result_);
    if (from_.layout.copies() != 1) refuse("has no unique owner for each cell to come from", "store it in shared");
    uint64_t apart = 0;
    for (size_t axis = kThreadX; axis < kAxes; ++axis) {
      const int64_t below = launch_.count_along(kThreadAxes & Axes((1U << axis) - 1))->value;
      if (!open_[axis]) apart |= (std::bit_ceil<uint64_t>(launch_.extents.at(axis)->value) - 1) * below;
    }
    const auto plan =
        plan_conversion(from_.layout, to_.layout, apart, bytes_of(scalar_), lowering_.target.gpu.has_shuffles);
    if (!plan) refuse("would have cells that " + name_of(source_) + " lacks", "store it in shared instead");
    replace_copy(plan->kind == Conversion::Kind::SharedMemory ? through_memory(*plan, apart) : within_warps(*plan));
    lowering_.nest.storage.at(result_.allocate->name).owners = std::make_shared<Layout>(to_.layout);
    lowering_.nest.storage.at(source_.allocate->name).owners = std::make_shared<Layout>(from_.layout);
    lowering_.layouts.push_back(
        {result_.allocate->name,
         fmt::format("converted from {} by {}: {} bytes, {} instructions a warp, {} bank conflicts", name_of(source_),
                     to_string(plan->kind), plan->bytes, plan->instructions, plan->bank_conflicts),
         plan});
  }

 private:
  static std::string name_of(const Placed& placed) { return plain_name(placed.allocate->name); }

  [[noreturn]] void refuse(const std::string& fault, const std::string& hint) const {
    throw Error(ErrorKind::Schedule, fmt::format("the conversion {} {}", name_of(result_), fault),
                lowering_.place_of(result_.allocate->name), hint);
  }

  [[nodiscard]] Spread linear(const CellTouch& touch, const Placed& placed) const {
    const auto spread = spread_of(touch, placed.position, launch_);
    if (!spread)
      refuse(fmt::format("needs a linear layout, and {} has none", name_of(placed)),
             "split its loops by powers of two, or store it in shared instead");
    return *spread;
  }

  // The outermost statement that does nothing but fill the result.
  Stmt* find_copy(Body& body) const {
    const auto is_fill = [&](const Stmt& stmt) {
      return stmt.as<Store>() != nullptr && stmt.as<Store>()->buffer == result_.allocate->name;
    };
    const auto is_other = [&](const Stmt& stmt) {
      return !is_fill(stmt) && stmt.as<For>() == nullptr && stmt.as<If>() == nullptr;
    };
    const auto found = std::ranges::find_if(body, [&](const Stmt& stmt) { return holds(stmt, is_fill); });
    if (found == body.end()) refuse("has nothing to convert", "remove it");
    if (!holds(*found, is_other)) return &*found;
    if (axis_of(*found)) refuse("stands inside the threads that it would pass between", "convert it further out");
    Stmt* copy = nullptr;
    for_each_body(*found, [&](Body& inner) { copy = any_statement(inner, is_fill) ? find_copy(inner) : copy; });
    return copy;
  }

  void replace_copy(const Body& code) const {
    rewrite(result_.allocate->body, [&](Stmt stmt) {
      const bool is_place = stmt.as<If>() != nullptr && stmt.as<If>()->condition->name == result_.allocate->name &&
                            stmt.as<If>()->condition.is(Op::Var);
      return is_place ? code : only(std::move(stmt));
    });
  }

  [[nodiscard]] Expr old_register(uint64_t number) const {
    return load(source_.allocate->name, scalar_, from_.cell_of(number));
  }
  [[nodiscard]] Stmt set_register(uint64_t number, const Expr& value) const {
    return Store{result_.allocate->name, to_.cell_of(number), value};
  }

  // value(base ^ by_lane(lane)), with no register chosen by an address.
  [[nodiscard]] Expr picked(const std::function<Expr(uint64_t)>& value, uint64_t base, LinearMap by_lane) const {
    if (by_lane.rank() == 0) return value(base);
    const uint64_t change = by_lane.columns.back();
    by_lane.columns.pop_back();
    return select(eq(lane_ / (int64_t{1} << by_lane.bits()) % 2, 0), picked(value, base, by_lane),
                  picked(value, base ^ change, by_lane));
  }

  Body within_warps(const Conversion& plan) {
    const int64_t rounds = int64_t{1} << to_.layout.registers.bits();
    Stmt code = lowering_.temporary("taken", scalar_, Memory::Register, {rounds}, [&](const std::string& name) {
      const auto taken = [&](uint64_t round) { return load(name, scalar_, {static_cast<int64_t>(round)}); };
      Body body;
      for (int64_t round = 0; round < rounds; ++round) {
        const Expr offer =
            picked([this](uint64_t n) { return old_register(n); }, plan.offered(round), plan.offered_by_lane);
        const Expr partner =
            exclusive_or(mapped(plan.partner_by_lane, lane_), static_cast<int64_t>(plan.partner(round)), kWarpLanes);
        body.push_back(plan.kind == Conversion::Kind::Moves
                           ? Stmt(Store{name, {round}, offer})
                           : Stmt(DeviceStep{DeviceStep::Kind::Exchange, {taken(round)}, {offer, partner}}));
      }
      for (int64_t round = 0; round < rounds; ++round)
        body.push_back(set_register(round, picked(taken, round, plan.turn)));
      return body;
    });
    return launch_.over(open_, only(std::move(code)));
  }

  Body through_memory(const Conversion& plan, uint64_t apart) {
    const auto place = [&](const LinearMap& map, const Layout& layout, uint64_t number) {
      const LinearMap by_thread{
          {map.columns.begin() + static_cast<ptrdiff_t>(layout.registers.bits()), map.columns.end()}};
      return Exprs{exclusive_or(mapped(by_thread, thread_), static_cast<int64_t>(map(number)), plan.cells)};
    };
    LinearMap idle = LinearMap::identity(from_.layout.threads.bits());
    for (uint64_t& column : idle.columns) column &= from_.layout.idle & ~apart;
    return only(lowering_.temporary("passing", scalar_, Memory::Shared, {plan.cells}, [&](const std::string& name) {
      Body writes;
      Body loads;
      for (uint64_t number = 0; number >> from_.layout.registers.bits() == 0; ++number)
        writes.emplace_back(Store{name, place(plan.written, from_.layout, number), old_register(number)});
      for (uint64_t number = 0; number >> to_.layout.registers.bits() == 0; ++number)
        loads.push_back(set_register(number, load(name, scalar_, place(plan.read, to_.layout, number))));
      Body body = launch_.over(open_, guarded(eq(mapped(idle, thread_), 0), std::move(writes)));
      body.emplace_back(DeviceStep{});
      append(body, launch_.over(open_, std::move(loads)));
      return body;
    }));
  }

  GpuLowering& lowering_;
  const Launch& launch_;
  const Placed& source_;
  const Placed& result_;
  Scalar scalar_;
  Axes open_;
  Expr thread_;
  Expr lane_;
  Spread from_;
  Spread to_;
};

std::map<std::string, Placed> allocations_in(Body& body, const Launch& launch) {
  std::map<std::string, Placed> found;
  walk(body, {.facts = launch.facts}, [&](Stmt& stmt, const Position& position) {
    if (auto* allocate = stmt.as<Allocate>()) found[allocate->name] = {allocate, position};
  });
  return found;
}

void convert_layouts_in(GpuLowering& lowering, Body& body, const Launch& launch) {
  std::vector<std::string> names;
  for (const auto& [name, placed] : allocations_in(body, launch)) {
    if (lowering.nest.storage.at(name).is_conversion) names.push_back(name);
  }
  // Each step moves statements, so the allocations are looked up afresh.
  const auto for_each_conversion = [&](const std::function<void(const Placed&, const Placed&)>& step) {
    for (const std::string& name : names) {
      const auto all = allocations_in(body, launch);
      const std::string& source = lowering.nest.buffers.at(name).source;
      if (!all.contains(source) || all.at(source).allocate->memory != Memory::Register ||
          all.at(name).allocate->memory != Memory::Register)
        throw Error(
            ErrorKind::Schedule,
            fmt::format("a conversion is between registers, and {} or {} is not in any", plain_name(source), name),
            lowering.place_of(name), "add store_in(register), or use cache_read");
      step(all.at(source), all.at(name));
    }
  };
  for_each_conversion(
      [&](const Placed& from, const Placed& to) { Converter(lowering, launch, from, to).remove_copy(); });
  for_each_conversion([&](const Placed& from, const Placed& /*to*/) {
    if (!lowering.nest.storage.at(from.allocate->name).is_conversion)
      require_one_owner(lowering, launch, *from.allocate, from.position);
  });
  for_each_conversion([&](const Placed& from, const Placed& to) {
    lowering.private_buffers.insert({from.allocate->name, to.allocate->name});
    Converter(lowering, launch, from, to).spell_out();
  });
}

}  // namespace

void convert_layouts(GpuLowering& lowering) {
  lowering.for_each_launch([&](Body& body, const Launch& launch) { convert_layouts_in(lowering, body, launch); });
}

}  // namespace plait
