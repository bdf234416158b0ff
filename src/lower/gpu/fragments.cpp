// A matrix tile's loops become a warp's lanes and registers, in the layouts that the matrix instruction has.
#include "layout/fragments.h"

#include <algorithm>
#include <numeric>

#include "ir/index.h"
#include "lower/gpu/passes.h"

namespace plait {
namespace {

constexpr size_t kRows = 0;
constexpr size_t kColumns = 1;
constexpr size_t kSteps = 2;
constexpr int64_t kMostSumsInATile = 8192;
constexpr int64_t kMostUnrolledSteps = 8;
// ldmatrix moves tiles of 8 by 8 halves.
constexpr int64_t kMatrixSide = 8;

// A store with the matrix loops around it, each counting from 0.
struct Tile {
  std::array<Expr, 3> vars;
  std::array<Expr, 3> extents;  // constant bounds, but perhaps for the steps
  Exprs tests;
  Store store;
  Facts outside;
  bool is_padded = false;  // cells beyond its ends can be touched harmlessly
};

using Allocations = std::map<std::string, std::pair<Memory, Exprs>>;

int64_t side_of(const Layout& layout, size_t dimension) { return int64_t{1} << layout.dimension_bits[dimension]; }
int64_t registers_of(const Layout& layout) { return int64_t{1} << layout.registers.bits(); }

Expr coordinate(const Layout& layout, const LinearMap& map, size_t dimension, const Expr& number) {
  LinearMap along;
  for (const uint64_t column : map.columns) along.columns.push_back(layout.coordinates_of(column)[dimension]);
  return mapped(along, number);
}

class FragmentPlacer {
 public:
  FragmentPlacer(GpuLowering& lowering, const Allocations& allocations, const For& top)
      : lowering_(lowering),
        allocations_(allocations),
        where_(lowering.place_of(top.var->name)),
        fragments_(fragments_of(lowering.target.gpu.matrix_unit)),
        lane_(variable(lowering.fresh_name("mma"))) {
    lowering.nest.places[lane_->name] = where_;
  }

  Body run(Stmt top, const Facts& facts) {
    if (lowering_.target.gpu.matrix_unit == Gpu::MatrixUnit::None)
      refuse(lowering_.target.name + " has no matrix unit", "bind the loops to threads instead");
    Body result;
    gather(std::move(top), {.outside = facts}, facts, result);
    return result;
  }

 private:
  [[noreturn]] void refuse(const std::string& why, const std::string& hint) const {
    throw Error(ErrorKind::Schedule, "mma does not apply: " + why, where_, hint);
  }

  void gather(Stmt stmt, Tile tile, Facts facts, Body& result) {
    auto* loop = stmt.as<For>();
    auto* branch = stmt.as<If>();
    if (auto* store = stmt.as<Store>(); store != nullptr && tile.vars[kRows] && tile.vars[kColumns]) {
      tile.store = std::move(*store);
      if (tile.extents[kRows]->value * tile.extents[kColumns]->value > kMostSumsInATile)
        refuse("the tile has more cells than a warp has registers", "use a smaller one, such as 64 by 64");
      result.push_back(
          bound_loop(lane_, kWarpLanes, Binding::ThreadX, tile.vars[kSteps] ? multiply(tile) : spread(tile)));
      return;
    }
    if (branch == nullptr && (loop == nullptr || !is_matrix(loop->binding)))
      refuse("something else stands inside its loops", "make them the stage's innermost, and place nothing in them");
    Expr test = branch != nullptr ? branch->condition : Expr();
    if (loop != nullptr) {
      const size_t which = static_cast<size_t>(loop->binding) - static_cast<size_t>(Binding::MatrixRows);
      const Expr extent = lift_extremes(loop->hi - loop->lo);
      const int64_t most = facts.highest(extent).value_or(kUnbounded);
      if (most > kMostSumsInATile && (which != kSteps || mentions_any(extent, {tile.vars[0] ? tile.vars[0] : lane_,
                                                                               tile.vars[1] ? tile.vars[1] : lane_})))
        refuse(plain_name(loop->var->name) + " has no small constant bound", "split it, and give mma the inner part");
      substitute(loop->body, {{loop->var, loop->lo + loop->var}});
      tile.vars.at(which) = loop->var;
      tile.extents.at(which) = most > kMostSumsInATile ? extent : std::max<int64_t>(most, 0);
      facts.bind(loop->var, 0, extent);
      test = lt(loop->var, extent);
    }
    std::ranges::copy(conjuncts(expand_extremes(test)), std::back_inserter(tile.tests));
    for (Stmt& inner : loop != nullptr ? loop->body : branch->body) gather(std::move(inner), tile, facts, result);
  }

  Expr counter(const char* name) { return variable(lowering_.fresh_name(name)); }

  // Runs what `make` gives for each register of a fragment, with `vars` at that register's cell from `corner` on.
  Body for_each_register(const Layout& layout, const std::array<Expr, 2>& vars, const std::array<Expr, 2>& corner,
                         const std::function<Body(const Expr& number)>& make) {
    size_t run = 0;
    while (run < layout.registers.bits() && layout.registers.columns[run] == uint64_t{1} << run) ++run;
    const Expr near = counter("near");
    const Expr far = counter("far");
    const LinearMap rest{
        {layout.registers.columns.begin() + static_cast<ptrdiff_t>(run), layout.registers.columns.end()}};
    ExprMap<Expr> cell;
    for (const size_t d : {0, 1}) {
      cell[vars.at(d)] = corner.at(d) + coordinate(layout, layout.threads, d, lane_) +
                         coordinate(layout, rest, d, far) + (d == 1 ? near : 0);
    }
    Body body = make(far * (int64_t{1} << run) + near);
    substitute(body, cell);
    body =
        only(counted_loop(near, int64_t{1} << run, run > 0 ? LoopKind::Vector : LoopKind::Unrolled, std::move(body)));
    return only(counted_loop(far, int64_t{1} << rest.bits(), LoopKind::Unrolled, std::move(body)));
  }

  [[nodiscard]] int64_t side_along(size_t which) const {
    return which == kSteps ? side_of(fragments_.a, 1) : side_of(fragments_.sums, which);
  }
  [[nodiscard]] int64_t count_of(const Tile& tile, size_t which) const {
    return divide_up(tile.extents.at(which), side_along(which))->value;
  }

  Body for_each_fragment(const Tile& tile, const std::function<Body(const Expr& row, const Expr& column)>& make) {
    const Expr row = counter("rows");
    const Expr column = counter("columns");
    return only(
        counted_loop(row, count_of(tile, kRows), LoopKind::Unrolled,
                     only(counted_loop(column, count_of(tile, kColumns), LoopKind::Unrolled, make(row, column)))));
  }

  // `make` is given the place of each of the lane's sums: its fragment's row and column, and its register.
  Body for_each_sum(const Tile& tile, const std::function<Body(const Exprs&)>& make) {
    const Layout& sums = fragments_.sums;
    return for_each_fragment(tile, [&](const Expr& row, const Expr& column) {
      return for_each_register(sums, {tile.vars[kRows], tile.vars[kColumns]},
                               {row * side_of(sums, 0), column * side_of(sums, 1)},
                               [&](const Expr& number) { return make({row, column, number}); });
    });
  }

  Body spread(const Tile& tile) {
    return for_each_sum(tile, [&](const Exprs& /*place*/) { return guarded(all_of(tile.tests), only(tile.store)); });
  }

  // The two halves whose product is added: the one that moves with the rows, then with the columns.
  [[nodiscard]] std::array<Expr, 2> operands_of(const Tile& tile, const Expr& target) const {
    const Expr& value = tile.store.value;
    Exprs factors;
    if (value.is(Op::Fma) && value[2] == target) factors = {value[0], value[1]};
    if (value.is(Op::Add) && value[0] == target && value[1].is(Op::Mul)) factors = value[1]->args;
    const auto is_widened = [](const Expr& e) { return e.is(Op::Cast) && is_half(e[0].scalar()); };
    if (factors.empty() || !std::ranges::all_of(factors, is_widened) ||
        factors[0][0].scalar() != factors[1][0].scalar())
      refuse("the term is not a product of two f16 or two bf16 values", "write f32(a) * f32(b)");
    if (mentions(factors[0], tile.vars[kColumns]) || mentions(factors[1], tile.vars[kRows]))
      std::swap(factors[0], factors[1]);
    if (mentions(factors[0], tile.vars[kColumns]) || mentions(factors[1], tile.vars[kRows]) ||
        mentions(target, tile.vars[kSteps]) || tile.store.atomic)
      refuse("the loops are not the rows, columns and steps of a plain product", "name them in that order");
    for (const Expr& test : tile.tests) {
      const auto moves = [&](const Expr& var) { return mentions(test, var); };
      const auto is_end = [&](const Expr& var) {
        return test.is(Op::NonNeg) && factor_of(test[0], var).value_or(0) < 0;
      };
      const auto count = std::ranges::count_if(tile.vars, moves);
      if (count > 1 || (count == 1 && std::ranges::none_of(tile.vars, is_end)))
        refuse("the tile is not a box", "use it on a product with no condition and no triangular range");
    }
    return {factors[0][0], factors[1][0]};
  }

  [[nodiscard]] bool is_in(const Expr& cell, Memory memory) const {
    const auto found = allocations_.find(cell->name);
    return cell.is(Op::Load) && is_true(cell->args.back()) && found != allocations_.end() &&
           found->second.first == memory;
  }

  // Whether `cell` stays inside its allocation all over a tile that is not cut short.
  [[nodiscard]] bool has_room(const Tile& tile, const Expr& cell) const {
    Facts facts = tile.outside;
    for (const size_t which : {kRows, kColumns, kSteps}) {
      if (!is_multiple(tile.extents.at(which), side_along(which))) return false;
      facts.bind(tile.vars.at(which), 0, tile.extents.at(which));
    }
    const Exprs& extents = allocations_.at(cell->name).second;
    for (size_t d = 0; d < extents.size(); ++d) {
      const bool is_ring = lowering_.nest.storage.at(cell->name).folds[d] != 0;
      if (!is_ring && mentions_any(cell[d], {tile.vars.begin(), tile.vars.end()}) &&
          !facts.proves(within(cell[d], 0, extents[d])))
        return false;
    }
    return true;
  }

  // Whether the rows that ldmatrix reads run across the steps, if it can read this operand at all.
  std::optional<bool> transposition_of(const Expr& operand, const Expr& outer, const Expr& step) {
    if (lowering_.target.gpu.matrix_unit != Gpu::MatrixUnit::Mma || !is_in(operand, Memory::Shared))
      return std::nullopt;
    Storage& storage = lowering_.nest.storage.at(operand->name);
    StoredDimension& last = storage.layout.back();
    const Expr& index = operand[last.dimension];
    const Expr& along = mentions(index, outer) ? outer : step;
    const auto moves = [&](const Expr& e) { return mentions(e, along); };
    if (factor_of(index, along) != 1 || std::ranges::count_if(operand->args, moves) != 1 || last.divisor != 1 ||
        !is_multiple(index - along, kMatrixSide) || last.size % kMatrixSide != 0 ||
        storage.folds[last.dimension] % kMatrixSide != 0 || storage.swizzle % kMatrixSide != 0)
      return std::nullopt;
    last.multiple = std::lcm(last.multiple, kMatrixSide);
    return along == outer;
  }

  // Fills the fragments of one operand for the steps from `first`. Cells that fail `test` are zero.
  Body load_operand(const Tile& tile, size_t which, const Expr& operand, const std::string& name, const Expr& first,
                    const Expr& test) {
    const Layout& layout = which == kRows ? fragments_.a : fragments_.b;
    const std::array<Expr, 2> vars = {tile.vars.at(which), tile.vars[kSteps]};
    const Expr fragment = counter("fragment");
    const std::array<Expr, 2> corner = {fragment * side_of(layout, 0), first};
    Body body;
    const bool reads_all = is_true(test) || tile.is_padded;
    Expr value = operand;
    const auto transposed = reads_all ? transposition_of(operand, vars[0], vars[1]) : std::nullopt;
    if (transposed) {
      // Eight lanes give the rows of each pair of registers.
      const LinearMap pairs{{layout.registers.columns.begin() + 1, layout.registers.columns.end()}};
      const Expr pair = lane_ / kMatrixSide % (int64_t{1} << pairs.bits());
      ExprMap<Expr> row;
      for (const size_t d : {0, 1})
        row[vars.at(d)] =
            corner.at(d) + coordinate(layout, pairs, d, pair) + ((d == 1) == *transposed ? lane_ % kMatrixSide : 0);
      body = only(DeviceStep{DeviceStep::Kind::LoadMatrices,
                             registers(name, layout, {fragment}),
                             {substitute(operand, row)},
                             *transposed ? 1 : 0});
    } else if (!reads_all) {
      value = rewrite(operand, [&](const Expr& e) {
        return e.is(Op::Load) ? load(e->name, e.scalar(), indices_of(e), both(test, e->args.back())) : e;
      });
    }
    if (!transposed || !is_true(test)) {
      append(body, for_each_register(layout, vars, corner, [&](const Expr& number) {
               const Expr held = transposed ? load(name, operand.scalar(), {fragment, number}) : value;
               return only(Store{name, {fragment, number}, select(test, held, constant(operand.scalar(), 0))});
             }));
    }
    return only(counted_loop(fragment, count_of(tile, which), LoopKind::Unrolled, std::move(body)));
  }

  [[nodiscard]] Exprs registers(const std::string& name, const Layout& layout, Exprs place) const {
    Exprs cells;
    place.emplace_back();
    for (int64_t number = 0; number < registers_of(layout); ++number) {
      place.back() = number;
      cells.push_back(load(name, lowering_.nest.buffers.at(name).scalar, place));
    }
    return cells;
  }

  // The whole product, for cells that pass `test`.
  Body product(const Tile& tile, const std::array<Expr, 2>& operands, const Expr& target, const Expr& test) {
    const auto without = [&](size_t which) {
      return tile.is_padded && which == kSteps ? boolean(true) : substitute(test, tile.vars.at(which), 0);
    };
    const auto in_registers = [&](const char* base, Scalar scalar, const Exprs& extents, const auto& use) {
      return only(lowering_.temporary(base, scalar, Memory::Register, extents, use));
    };
    const Scalar half = operands[0].scalar();
    const int64_t rows = count_of(tile, kRows);
    const int64_t columns = count_of(tile, kColumns);
    const Expr step = counter("steps");
    const Expr first = step * side_along(kSteps);
    return in_registers(
        "sums", Scalar::F32, {rows, columns, registers_of(fragments_.sums)}, [&](const std::string& sums) {
          Body each = in_registers("a", half, {rows, registers_of(fragments_.a)}, [&](const std::string& a) {
            return in_registers("b", half, {columns, registers_of(fragments_.b)}, [&](const std::string& b) {
              Body body = load_operand(tile, kRows, operands[0], a, first, without(kColumns));
              append(body, load_operand(tile, kColumns, operands[1], b, first, without(kRows)));
              append(body, for_each_fragment(tile, [&](const Expr& row, const Expr& column) {
                       Exprs halves = registers(a, fragments_.a, {row});
                       std::ranges::copy(registers(b, fragments_.b, {column}), std::back_inserter(halves));
                       return only(DeviceStep{DeviceStep::Kind::MatrixMultiply,
                                              registers(sums, fragments_.sums, {row, column}), halves});
                     }));
              return body;
            });
          });
          Body body = for_each_sum(tile, [&](const Exprs& place) {
            return only(Store{sums, place, load(target->name, Scalar::F32, indices_of(target), without(kSteps))});
          });
          const Expr count = divide_up(tile.extents[kSteps], side_along(kSteps));
          body.push_back(count.integer().value_or(kUnbounded) <= kMostUnrolledSteps
                             ? counted_loop(step, count->value, LoopKind::Unrolled, std::move(each))
                             : For{step, 0, count, LoopKind::Serial, std::move(each)});
          append(body, for_each_sum(tile, [&](const Exprs& place) {
                   return guarded(without(kSteps),
                                  only(Store{target->name, indices_of(target), load(sums, Scalar::F32, place)}));
                 }));
          return body;
        });
  }

  // A whole tile takes no tests. In a partial one, what lies beyond the ends counts as zero; rubbish in a row or column
  // that is not there reaches only sums that are not there either, so with padding only the steps need a test.
  Body multiply(Tile tile) {
    const Expr target = load(tile.store.buffer, Scalar::F32, tile.store.indices);
    const std::array<Expr, 2> operands = operands_of(tile, target);
    ExprMap<Expr> first;
    ExprMap<Expr> last;
    for (const size_t which : {kRows, kColumns, kSteps}) {
      first[tile.vars.at(which)] = 0;
      last[tile.vars.at(which)] = divide_up(tile.extents.at(which), side_along(which)) * side_along(which) - 1;
    }
    const Expr runs = substitute(all_of(tile.tests), first);
    tile.is_padded =
        is_in(target, Memory::Register) && has_room(tile, target) &&
        std::ranges::all_of(operands, [&](const Expr& e) { return is_in(e, Memory::Shared) && has_room(tile, e); });
    std::erase_if(tile.tests, [&](const Expr& test) { return tile.is_padded && !mentions(test, tile.vars[kSteps]); });
    const Expr test = all_of(tile.tests);
    return guarded(runs, only(If{substitute(test, last), product(tile, operands, target, boolean(true)),
                                 product(tile, operands, target, test)}));
  }

  GpuLowering& lowering_;
  const Allocations& allocations_;
  Span where_;
  const Fragments& fragments_;
  Expr lane_;
};

void place_in(GpuLowering& lowering, Body& body, Facts facts, Allocations& allocations) {
  Body result;
  for (Stmt& stmt : body) {
    if (const auto* loop = stmt.as<For>(); loop != nullptr && is_matrix(loop->binding)) {
      FragmentPlacer placer(lowering, allocations, *loop);
      append(result, placer.run(std::move(stmt), facts));
      continue;
    }
    if (const auto* allocate = stmt.as<Allocate>()) allocations[allocate->name] = {allocate->memory, allocate->extents};
    Facts inside = facts;
    learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
    for_each_body(stmt, [&](Body& inner) { place_in(lowering, inner, inside, allocations); });
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

void place_fragments(GpuLowering& lowering) {
  Allocations allocations;
  place_in(lowering, lowering.nest.body, lowering.nest.signature.facts(), allocations);
}

}  // namespace plait
