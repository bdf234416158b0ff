#include "random/walk.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "ir/evaluate.h"

namespace plait {
namespace {

struct Offence {
  std::string text;
};

// An allocation, and a place in it.
using Slot = std::pair<int64_t, Shape>;

struct Touch {
  int64_t iteration;
  bool writes;
  const Store* accumulation;  // the free reduction whose cell this is, if any

  auto operator<=>(const Touch&) const = default;
};

// One run of a parallel or vector loop.
struct Team {
  const For* loop;
  std::map<Slot, std::set<Touch>> touches;
};

bool is_earlier(const Walked::Moment& a, const Walked::Moment& b) {
  const std::vector<Range>& loops = a.statement->loops;
  for (size_t d = 0; d < std::min(loops.size(), b.statement->loops.size()); ++d) {
    if (loops[d].var != b.statement->loops[d].var) break;
    if (a.iteration[d] != b.iteration[d]) return (a.iteration[d] < b.iteration[d]) != loops[d].reversed;
  }
  return a.statement->order < b.statement->order;
}

class Walker {
 public:
  Walker(const Nest& nest, Arguments& arguments, const Walked* meant)
      : nest_(nest), arguments_(arguments), meant_(meant) {
    for (const auto& [name, value] : arguments.scalars) variables_[name] = value;
    for (const auto& [name, buffer] : nest.buffers) allocations_[name] = ++allocations_made_;
  }

  Walked run() {
    try {
      run(nest_.body);
    } catch (const Offence& offence) {
      result_.offence = offence.text;
    }
    return std::move(result_);
  }

 private:
  void run(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* loop = stmt.as<For>()) run(*loop);
      if (const auto* branch = stmt.as<If>()) run(value(branch->condition) != 0 ? branch->body : branch->otherwise);
      if (const auto* store = stmt.as<Store>()) run(*store);
      if (const auto* allocate = stmt.as<Allocate>()) {
        allocations_[allocate->name] = ++allocations_made_;
        run(allocate->body);
      }
    }
  }

  void run(const For& loop) {
    const int64_t lo = value(loop.lo);
    const int64_t hi = value(loop.hi);
    if (loop.base && lo < hi && (lo < value(loop.base) || hi > value(loop.base) + loop.width))
      throw Offence{loop.var->name + " leaves its lanes or copies"};
    const bool at_once = loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Vector;
    if (at_once) teams_.push_back({&loop});
    for (int64_t i = lo; i < hi; ++i) {
      variables_[loop.var->name] = i;
      run(loop.body);
    }
    if (at_once) teams_.pop_back();
  }

  void run(const Store& store) {
    if (value(store.predicate) == 0) return;
    const Statement& statement = store.origin->statement;
    const bool computes = store.origin->role == Role::Compute;
    // A copy may take along an element that nothing has written, which then is not in the copy either.
    if ((store.origin->role == Role::CopyIn || store.origin->role == Role::CopyOut) &&
        original(store.buffer).kind == BufferKind::Var &&
        !held(store.value->name, touch(store.value->name, indices_of(store.value), false)))
      return void(memory_.erase(touch(store.buffer, store.indices, true)));
    accumulation_ = computes && statement.reorderable ? &store : nullptr;
    const Walked::Moment now{&statement, values(store.origin->iterators)};
    const Buffer& array = original(store.buffer);
    if (computes && array.is_mutable() && value(substitute(statement.domain(), store.origin->bindings())) == 0)
      throw Offence{statement.stage + " runs an iteration that it does not have"};
    if (computes && array.kind == BufferKind::Let) let_ = now;
    const auto result = static_cast<uint64_t>(value(store.value));
    let_.reset();
    const Slot slot = touch(store.buffer, store.indices, true);
    const Walked::Instance instance{statement.stage + (statement.is_start ? "#start" : ""), now.iteration};
    const Walked::Cell cell{array.name, values(store.indices)};
    if (computes && accumulation_ == nullptr) result_.values.emplace(instance, beginnings_[cell] = result);
    if (accumulation_ != nullptr)
      result_.values.emplace(instance, result - held(store.buffer, slot).value_or(0) + beginnings_[cell]);
    if (computes && array.is_mutable()) {
      result_.assignments.insert(instance);
      result_.changes[cell].push_back({now, held(store.buffer, slot), static_cast<int64_t>(result)});
    }
    accumulation_ = nullptr;
    if (nest_.buffers.at(store.buffer).is_internal()) {
      memory_[slot] = result;
      tenants_[slot] = cell.second;
    } else {
      arguments_.arrays.at(store.buffer).set(slot.second[0], result);
    }
  }

  // The lanes of a fused loop run across all of its members that have more than one iteration.
  [[nodiscard]] Exprs counters_of(const For& loop) const {
    Exprs counters = {loop.var};
    walk(nest_.body, [&](const Stmt& stmt) {
      const auto* first = stmt.as<For>();
      if (first == nullptr || first->members < 2) return;
      std::vector<const For*> members = {first};
      walk(first->body, [&](const Stmt& inner) {
        if (inner.as<For>() != nullptr && members.size() < first->members) members.push_back(inner.as<For>());
      });
      if (std::ranges::count(members, &loop) == 0) return;
      for (const For* member : members) {
        if (constant_difference(member->hi, member->lo) != 1) counters.push_back(member->var);
      }
    });
    return counters;
  }

  [[nodiscard]] bool may_collide(const For& loop, const Store* a, const Store* b) const {
    if (a == nullptr || b == nullptr || a->origin->statement.combine != b->origin->statement.combine) return false;
    const auto varies = [&](const Expr& index) { return mentions_any(index, counters_of(loop)); };
    return (a->atomic && b->atomic) ||
           (loop.kind == LoopKind::Vector && a == b && std::ranges::none_of(a->indices, varies));
  }

  Shape place_of(const Buffer& buffer, const Shape& cell) {
    const auto storage = nest_.storage.find(buffer.name);
    const bool is_stored = storage != nest_.storage.end();
    Shape place;
    int64_t position = 0;
    for (size_t d = 0; d < cell.size(); ++d) {
      const int64_t ring = is_stored ? storage->second.folds[d] : 0;
      const int64_t extent = value(is_stored ? storage->second.extents[d] : buffer.extents[d]);
      place.push_back(ring != 0 ? floor_mod(cell[d], ring)
                                : cell[d] - (is_stored ? value(storage->second.corner[d]) : 0));
      if (place[d] < 0 || place[d] >= extent)
        throw Offence{fmt::format("{}[{}] is outside its storage", buffer.name, fmt::join(cell, ", "))};
      position = (position * extent) + place[d];
    }
    return is_stored ? place : Shape{position};
  }

  Slot touch(const std::string& buffer, const Exprs& indices, bool writes) {
    Slot slot{allocations_.at(buffer), place_of(nest_.buffers.at(buffer), values(indices))};
    const bool accumulates =
        accumulation_ != nullptr && accumulation_->buffer == buffer && accumulation_->indices == indices;
    for (Team& team : teams_) {
      const Touch mine{variables_.at(team.loop->var->name), writes, accumulates ? accumulation_ : nullptr};
      for (const Touch& other : team.touches[slot]) {
        if (other.iteration != mine.iteration && (other.writes || writes) &&
            !may_collide(*team.loop, other.accumulation, mine.accumulation))
          throw Offence{fmt::format("the iterations of {} race on {}", team.loop->var->name, buffer)};
      }
      team.touches[slot].insert(mine);
    }
    return slot;
  }

  [[nodiscard]] const Buffer& original(const std::string& name) const {
    const Buffer& buffer = nest_.buffers.at(name);
    return buffer.kind == BufferKind::ReadCopy || buffer.kind == BufferKind::WriteCopy ? original(buffer.source)
                                                                                       : buffer;
  }

  [[nodiscard]] std::optional<int64_t> held(const std::string& name, const Slot& slot) const {
    const Buffer& buffer = nest_.buffers.at(name);
    if (buffer.kind == BufferKind::Table) return buffer.table[slot.second[0]];
    if (buffer.is_argument()) return arguments_.arrays.at(buffer.name).get(slot.second[0]);
    const auto found = memory_.find(slot);
    return found != memory_.end() ? std::optional(found->second) : std::nullopt;
  }

  // What `cell` holds at `moment` in the program as written, if that program ever changes it.
  [[nodiscard]] std::optional<int64_t> meant_value(const Walked::Cell& cell, const Walked::Moment& moment) const {
    if (meant_ == nullptr || !meant_->changes.contains(cell)) return std::nullopt;
    for (const Walked::Change& change : meant_->changes.at(cell)) {
      if (!is_earlier(change.moment, moment)) return change.before;
    }
    return meant_->changes.at(cell).back().after;
  }

  int64_t read(const Expr& load) {
    const Walked::Cell cell{original(load->name).name, values(indices_of(load))};
    const Slot slot = touch(load->name, indices_of(load), false);
    const auto found = held(load->name, slot);
    if (!found || (tenants_.contains(slot) && tenants_.at(slot) != cell.second))
      throw Offence{fmt::format("{}[{}] is not in its place", load->name, fmt::join(cell.second, ", "))};
    if (let_ && meant_value(cell, *let_).value_or(*found) != *found) {
      throw Offence{fmt::format("{} reads {}[{}] at the wrong time", let_->statement->stage, cell.first,
                                fmt::join(cell.second, ", "))};
    }
    return *found;
  }

  int64_t inlined(const Expr& e) {
    const Walked::Moment moment{&nest_.inlined.at(e->name), values({e->args.begin() + 1, e->args.end()})};
    const auto outer = std::exchange(let_, moment);
    const int64_t result = value(e[0]);
    let_ = outer;
    return result;
  }

  int64_t fold(const Expr& e) {
    const int64_t lo = value(e[1]);
    const int64_t hi = value(e[2]);
    int64_t total = value(e[4]);
    for (int64_t i = lo; i < hi; ++i) {
      variables_[e[0]->name] = e->value != 0 ? hi - 1 - (i - lo) : i;
      variables_[e[3]->name] = total;
      total = value(e[5]);
    }
    return total;
  }

  Shape values(const Exprs& list) {
    Shape all;
    for (const Expr& e : list) all.push_back(value(e));
    return all;
  }

  int64_t value(const Expr& e) {
    switch (e->op) {
      case Op::Const: return e->value;
      case Op::Var: return variables_.at(e->name);
      case Op::Load: return read(e);
      case Op::Reduce: return fold(e);
      case Op::Select: return value(e[value(e[0]) != 0 ? 1 : 2]);
      case Op::And: return value(e[0]) != 0 ? value(e[1]) : 0;
      case Op::Or: return value(e[0]) != 0 ? 1 : value(e[1]);
      case Op::Opaque:
      case Op::Checked: return value(e[0]);
      case Op::Inlined: return inlined(e);
      default: break;
    }
    const Shape operands = values(e->args);
    if (e.is(Op::Sum)) return std::inner_product(operands.begin(), operands.end(), e->numbers.begin(), e->value);
    if (e.scalar() == Scalar::Index && e.is(Op::Min)) return std::ranges::min(operands);
    if (e.scalar() == Scalar::Index && e.is(Op::Max)) return std::ranges::max(operands);
    return evaluate(e->op, e.scalar(), e[0].scalar(), operands);
  }

  const Nest& nest_;
  Arguments& arguments_;
  const Walked* meant_;
  std::optional<Walked::Moment> let_;            // the point of a let that is being worked out
  std::map<Walked::Cell, uint64_t> beginnings_;  // the last value that was not a step of a sum
  std::unordered_map<std::string, int64_t> variables_;
  std::map<std::string, int64_t> allocations_;
  int64_t allocations_made_ = 0;
  std::map<Slot, int64_t> memory_;
  std::map<Slot, Shape> tenants_;  // the cell whose value each holds
  std::vector<Team> teams_;
  const Store* accumulation_ = nullptr;
  Walked result_;
};

}  // namespace

Walked walk_nest(const Nest& nest, Arguments& arguments, const Walked* meant) {
  return Walker(nest, arguments, meant).run();
}

}  // namespace plait
