// The machine has no vectors and no threads.
#include <set>
#include <utility>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

constexpr int64_t kMostLanesWrittenOut = 32;

Expr lane_variable(const Expr& var, int lane) {
  return variable(plain_name(var->name) + "." + std::to_string(lane) + "#" + var->name, var.scalar());
}

// Splits one statement.
class Splitter {
 public:
  explicit Splitter(size_t& names_made) : names_made_(names_made) {}

  Body split(Stmt stmt) {
    if (stmt.as<Prefetch>() != nullptr) return {};
    if (const auto* store = stmt.as<Store>()) return split(*store);
    const auto* let = stmt.as<Let>();
    const auto* check = stmt.as<Assert>();
    const int lanes = let != nullptr ? let->value.lanes() : check != nullptr ? check->condition.lanes() : 1;
    if (auto* loop = stmt.as<For>()) loop->kind = LoopKind::Serial;
    Body result = only(std::move(stmt));
    result.resize(lanes, lanes > 1 ? result[0] : Stmt());
    for (int i = 0; i < lanes; ++i) {
      for_each_expr(result[i], [&](Expr& e) { e = lane(e, i); });
      if (auto* copy = result[i].as<Let>(); copy != nullptr && lanes > 1) copy->var = lane_variable(copy->var, i);
    }
    return result;
  }

 private:
  Body split(const Store& store) {
    std::vector<Store> cells;
    for (int i = 0; i < store.value.lanes(); ++i) {
      cells.push_back(
          {store.buffer, {index(store.indices[0], store.offsets, i)}, lane(store.value, i), lane(store.predicate, i)});
    }
    // A vector is read in full before any of it is written.
    Body result;
    if (cells.size() > 1 && reads_other_lanes(store)) {
      for (Store& cell : cells) {
        for (Expr* part : {cell.indices.data(), &cell.value, &cell.predicate}) {
          if (!reads(*part, store.buffer)) continue;
          const Expr name = variable("lane#r" + std::to_string(++names_made_), part->scalar());
          result.emplace_back(Let{name, std::exchange(*part, name)});
        }
      }
    }
    for (Store& cell : cells) {
      const Expr predicate = std::exchange(cell.predicate, boolean(true));
      append(result, guarded(predicate, only(std::move(cell))));
    }
    return result;
  }

  static bool reads_other_lanes(const Store& store) {
    bool found = false;
    const auto look = [&](const Expr& e) {
      const bool is_read = (e.is(Op::Load) || e.is(Op::Gather)) && e->name == store.buffer;
      const bool is_own = e.is(Op::Load) && !store.offsets && e[0] == store.indices[0] && e.lanes() > 1;
      found = found || (is_read && !is_own) || (e.is(Op::Shuffle) && reads(e, store.buffer));
      return !found;
    };
    for (const Expr& e : {store.indices[0], store.value, store.predicate, store.offsets}) {
      if (e) visit(e, look);
    }
    return found;
  }

  Expr index(const Expr& first, const Expr& offsets, int i) {
    return lane(first, 0) + (offsets ? cast(Scalar::Index, lane(offsets, i)) : Expr(i));
  }

  // A scalar is the same in every lane.
  Expr lane(const Expr& e, int i) {
    if (e.lanes() == 1 && !contains(e, Op::Shuffle) && !contains(e, Op::Gather)) return e;
    if (e.lanes() == 1) i = 0;
    Exprs& known = lanes_[e];
    known.resize(e.lanes());
    if (!known[i]) known[i] = make_lane(e, i);
    return known[i];
  }

  Expr make_lane(const Expr& e, int i) {
    switch (e->op) {
      case Op::Const: return constant(e.scalar(), e->value);
      case Op::Var: return lane_variable(e, i);
      case Op::Broadcast: return lane(e[0], 0);
      case Op::Load: return load(e->name, e.scalar(), {index(e[0], {}, i)}, lane(e[1], i));
      case Op::Gather: return load(e->name, e.scalar(), {index(e[0], e[1], i)}, lane(e[2], i));
      case Op::Shuffle: {
        auto pick = static_cast<int>(e->numbers[i]);
        size_t source = 0;
        while (pick >= e[source].lanes()) pick -= e[source++].lanes();
        return lane(e[source], pick);
      }
      default: break;
    }
    Exprs args;
    for (const Expr& arg : e->args) args.push_back(lane(arg, i));
    return rebuild(e, std::move(args));
  }

  size_t& names_made_;
  ExprMap<Exprs> lanes_;
};

// Without masks, lowering leaves a vector's tail as a short loop over its lanes. An array that such a loop indexes
// could not be kept in registers.
Body written_out(Stmt stmt, const std::set<std::string>& in_registers) {
  const auto* loop = stmt.as<For>();
  const int64_t lanes = loop != nullptr && loop->lo == 0 ? loop->hi.integer().value_or(0) : 0;
  const auto is_loop = [](const Stmt& inner) { return inner.as<For>() != nullptr; };
  if (lanes <= 0 || lanes > kMostLanesWrittenOut || any_statement(loop->body, is_loop)) return only(std::move(stmt));
  bool is_needed = false;
  for_each_access(loop->body, [&](const std::string& buffer, const Expr& index) {
    is_needed = is_needed || (in_registers.contains(buffer) && mentions(index, loop->var));
  });
  if (!is_needed) return only(std::move(stmt));
  Body result;
  for (int64_t i = 0; i < lanes; ++i) {
    Body copy = loop->body;
    substitute(copy, {{loop->var, i}});
    append(result, std::move(copy));
  }
  return result;
}

}  // namespace

void for_each_access(const Body& body, const std::function<void(const std::string&, const Expr&)>& action) {
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) action(store->buffer, store->indices[0]);
    for_each_expr(stmt, [&](const Expr& root) {
      visit(root, [&](const Expr& e) {
        if (e.is(Op::Load)) action(e->name, e[0]);
        return contains(e, Op::Load);
      });
    });
  });
}

void split_lanes(Nest& nest) {
  std::set<std::string> in_registers;
  walk(nest.body, [&](const Stmt& stmt) {
    const auto* allocate = stmt.as<Allocate>();
    if (allocate != nullptr && allocate->memory == Memory::Register) in_registers.insert(allocate->name);
  });
  size_t names_made = 0;
  rewrite(nest.body, [&](Stmt stmt) { return Splitter(names_made).split(std::move(stmt)); });
  rewrite(nest.body, [&](Stmt stmt) { return written_out(std::move(stmt), in_registers); });
}

}  // namespace plait::riscv
