// Arrays on the heap whose lives do not overlap share their memory, and all of it is asked for at once.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

bool is_access(const Expr& e) { return e.is(Op::Load) || e.is(Op::Gather); }

// In the statement itself, and not in its bodies.
void rename_buffers(Stmt& stmt, const std::map<std::string, std::string>& names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = names.find(name); found != names.end()) name = found->second;
  };
  if (auto* store = stmt.as<Store>()) rename(store->buffer);
  if (auto* hint = stmt.as<Prefetch>()) rename(hint->buffer);
  for_each_expr(stmt, [&](Expr& whole) {
    whole = !whole || names.empty() ? whole : rewrite(whole, [&](const Expr& e) {
      if (!is_access(e) || !names.contains(e->name)) return e;
      Node renamed = *e;
      rename(renamed.name);
      return seal(std::move(renamed));
    });
  });
}

// The allocations of one body that always runs to its end: a kernel's, a branch's or a parallel loop's.
class Frame {
 public:
  explicit Frame(Lowering& lowering) : lowering_(lowering) {}

  void plan(Body& body) {
    scan(body);
    std::ranges::sort(arrays_, {}, &Array::first);
    for (Array& array : arrays_) place(array);
    std::map<std::string, std::string> names;
    take_out(body, names);
    for (const Slot& slot : std::views::reverse(slots_)) {
      body = only(Allocate{.name = slot.name,
                           .scalar = slot.scalar,
                           .memory = Memory::Heap,
                           .elements = slot.elements,
                           .zeroed = slot.zeroed,
                           .body = std::move(body)});
    }
    body.insert(body.begin(), checks_.begin(), checks_.end());
  }

 private:
  struct Array {
    const Allocate* allocate;
    Expr elements;
    size_t loops;  // around it in this frame
    // It holds values from the one to the other of these statements.
    size_t first = SIZE_MAX;
    size_t last = 0;
    size_t slot = 0;
  };
  struct Slot {
    std::string name;
    Scalar scalar;
    Expr elements;
    bool zeroed = false;
    size_t last = 0;
  };

  // `e` in terms of what is known on entry, or nothing.
  [[nodiscard]] Expr on_entry(const Expr& e) const {
    const Expr whole = substitute(e, names_);
    bool is_known = !contains(whole, Op::Load) && !contains(whole, Op::Gather);
    visit(whole, [&](const Expr& node) { return is_known = is_known && !unknown_.contains(node); });
    return is_known ? whole : Expr();
  }

  void note_use(const std::string& buffer) {
    const auto found = in_scope_.find(buffer);
    if (found == in_scope_.end()) return;
    Array& array = arrays_[found->second];
    // A loop inside the allocation may carry values from its end to its start.
    const bool is_in_loop = loop_starts_.size() > array.loops;
    array.first = std::min(array.first, is_in_loop ? loop_starts_[array.loops] : position_);
    array.last = position_;
    if (is_in_loop) carried_[array.loops].insert(found->second);
  }

  void note_uses(const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) note_use(store->buffer);
    for_each_expr(stmt, [&](const Expr& whole) {
      if (whole) visit(whole, [&](const Expr& e) { return is_access(e) ? (note_use(e->name), true) : true; });
    });
  }

  void scan(Body& body) {
    for (Stmt& stmt : body) {
      ++position_;
      note_uses(stmt);
      auto* loop = stmt.as<For>();
      if (const auto* let = stmt.as<Let>()) {
        const Expr value = let->value.scalar() == Scalar::Index ? on_entry(let->value) : Expr();
        value ? void(names_[let->var] = value) : (names_.erase(let->var), void(unknown_.insert(let->var)));
      } else if (auto* check = stmt.as<Assert>(); check != nullptr && check->out_of_memory) {
        if (const Expr test = on_entry(check->condition))
          checks_.emplace_back(*check).as<Assert>()->condition = either(negate(runs_), test);
      } else if (auto* allocate = stmt.as<Allocate>()) {
        scan(*allocate);
      } else if (loop != nullptr && loop->kind == LoopKind::Serial) {
        scan(*loop);
      } else {
        for_each_body(stmt, [&](Body& inner) {
          walk(std::as_const(inner), [&](const Stmt& each) { note_uses(each); });
          if (any_statement(inner, is_on_heap)) Frame(lowering_).plan(inner);
        });
      }
    }
  }

  void scan(For& loop) {
    const Expr has_steps = on_entry(lt(loop.lo, loop.hi));
    const Expr outside = std::exchange(runs_, has_steps ? both(runs_, has_steps) : runs_);
    unknown_.insert(loop.var);
    loop_starts_.push_back(position_);
    carried_.emplace_back();
    scan(loop.body);
    for (const size_t array : carried_.back()) arrays_[array].last = position_;
    carried_.pop_back();
    loop_starts_.pop_back();
    runs_ = outside;
  }

  void scan(Allocate& allocate) {
    if (const Expr elements =
            allocate.memory == Memory::Heap && !allocate.address ? on_entry(allocate.elements) : Expr()) {
      in_scope_[allocate.name] = arrays_.size();
      arrays_.push_back(
          {&allocate, elements.is(Op::Const) ? elements : select(runs_, max(elements, 0), 0), loop_starts_.size()});
    }
    scan(allocate.body);
    in_scope_.erase(allocate.name);
  }

  // In the free slot whose size is nearest.
  void place(Array& array) {
    const auto misfit = [&](const Slot& slot) {
      const auto more = constant_difference(array.elements, slot.elements);
      const bool is_free = slot.last < array.first && slot.scalar == array.allocate->scalar;
      return !is_free ? INT64_MAX : more ? std::abs(*more) : kUnbounded;
    };
    auto slot = std::ranges::min_element(slots_, {}, misfit);
    if (slot == slots_.end() || misfit(*slot) == INT64_MAX) {
      const Scalar scalar = array.allocate->scalar;
      slot = slots_.insert(slots_.end(), {lowering_.add_temporary(array.allocate->name, scalar, {0}), scalar, 0});
    }
    slot->elements = slot->elements == 0 ? array.elements : max(slot->elements, array.elements);
    slot->zeroed = slot->zeroed || array.allocate->zeroed;
    slot->last = array.last;
    array.slot = slot - slots_.begin();
  }

  // `names` has the slot of each array that is in scope.
  void take_out(Body& body, std::map<std::string, std::string>& names) {
    Body result;
    for (Stmt& stmt : body) {
      auto* allocate = stmt.as<Allocate>();
      const auto array = std::ranges::find(arrays_, allocate, &Array::allocate);
      if (array != arrays_.end()) {
        names[allocate->name] = slots_[array->slot].name;
        take_out(allocate->body, names);
        names.erase(allocate->name);
        append(result, std::move(allocate->body));
        continue;
      }
      rename_buffers(stmt, names);
      for_each_body(stmt, [&](Body& inner) { take_out(inner, names); });
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

  static bool is_on_heap(const Stmt& stmt) {
    return stmt.as<Allocate>() != nullptr && stmt.as<Allocate>()->memory == Memory::Heap;
  }

  Lowering& lowering_;
  ExprMap<Expr> names_;
  ExprSet unknown_;
  Expr runs_ = boolean(true);  // the open loops have steps, as far as that is known on entry
  Body checks_;
  std::vector<Array> arrays_;
  std::vector<Slot> slots_;
  std::map<std::string, size_t> in_scope_;
  size_t position_ = 0;
  std::vector<size_t> loop_starts_;
  std::vector<std::set<size_t>> carried_;  // for each open loop, the arrays that live through all of it
};

}  // namespace

void plan_memory(Lowering& lowering) {
  if (lowering.target.family == Family::Cpu) Frame(lowering).plan(lowering.nest.body);
}

}  // namespace plait
