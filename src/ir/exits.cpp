#include "ir/exits.h"

#include <algorithm>

#include "ir/index.h"

namespace plait {
namespace {

// The length that `hi` is, but for an offset; absent if it is anything else.
Expr length_in(const Expr& hi) {
  if (hi.is(Op::Trips)) return hi;
  Expr found;
  for (const auto& [atom, factor] : contains(hi, Op::Trips) ? Linear(hi).terms : std::vector<Linear::Term>()) {
    if (factor == 1 && atom.is(Op::Opaque) && atom[0].is(Op::Trips)) found = atom[0];
  }
  return found;
}

// Whether `whole` uses the length of a loop other than as the end of a fold that tests its own state.
bool uses_a_length(const Expr& whole) {
  bool found = false;
  visit(whole, [&](const Expr& e) {
    found = found || e.is(Op::Trips);
    if (found || !e.is(Op::Reduce) || !length_in(e[2])) return !found && contains(e, Op::Trips);
    found = going_of(e[2]) != member(e[3], 0, Scalar::Bool) ||
            std::ranges::any_of(Exprs{e[1], without_exit(e[2]), e[4], e[5]}, uses_a_length);
    return false;
  });
  return found;
}

// Follows the loops of an algorithm or of a nest.
class ExitCheck {
 public:
  // `sets` says whether a statement inside the loop writes an array.
  bool accepts(const Range& loop, const std::function<bool(const Expr& going)>& sets) {
    const Expr length = loop.hi ? length_in(loop.hi) : Expr();
    if (!length) return !loop.lo || (!uses_a_length(loop.lo) && !uses_a_length(loop.hi));
    return !loop.reversed && !uses_a_length(loop.lo) && !uses_a_length(without_exit(loop.hi)) &&
           length[0].is(Op::Load) && loops_.try_emplace(length, loop.var).first->second == loop.var && sets(length[0]);
  }

 private:
  ExprMap<Expr> loops_;
};

bool counts_plainly(const Store& store, const For& loop) {
  const Statement& statement = store.origin->statement;
  size_t own = 0;
  for (size_t i = 0; i < statement.loops.size(); ++i) {
    const Expr& iterator = store.origin->iterators[i];
    if (statement.loops[i].hi && length_in(statement.loops[i].hi) && constant_difference(iterator, loop.var)) ++own;
  }
  return own == 1;
}

}  // namespace

Expr trips(const Expr& going, const Expr& most, const Exprs& around) {
  Node node{.op = Op::Trips, .scalar = Scalar::I64, .args = {going, most ? most : Expr(kEndless)}};
  node.args.insert(node.args.end(), around.begin(), around.end());
  return opaque(seal(std::move(node)), most ? Expr() : Expr(0), most);
}

Expr going_of(const Expr& hi) {
  const Expr length = length_in(hi);
  return length ? length[0] : boolean(true);
}

Expr without_exit(const Expr& hi) {
  const Expr length = length_in(hi);
  if (!length || length == hi) return length ? length[1] : hi;
  Linear sum(hi);
  std::erase_if(sum.terms,
                [&](const Linear::Term& term) { return term.atom.is(Op::Opaque) && term.atom[0] == length; });
  return sum.expr() + length[1];
}

bool are_exits_whole(std::span<const Statement> statements) {
  ExitCheck check;
  for (const Statement& statement : statements) {
    for (size_t depth = 0; depth < statement.loops.size(); ++depth) {
      const auto sets = [&](const Expr& going) {
        return depth < statement.outer && std::ranges::any_of(
                                              statements,
                                              [&](const Statement& other) {
                                                return depth < other.outer &&
                                                       other.loops[depth].var == statement.loops[depth].var &&
                                                       other.target() == going;
                                              });
      };
      if (!check.accepts(statement.loops[depth], sets)) return false;
    }
    if (uses_a_length(statement.condition) || uses_a_length(statement.target()) || uses_a_length(statement.value))
      return false;
  }
  return true;
}

const Statement* broken_exit(const Nest& nest) {
  const Statement* suspect = nullptr;
  walk(nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (suspect == nullptr && store != nullptr && contains(inside(store->origin->statement.loops), Op::Trips))
      suspect = &store->origin->statement;
  });
  if (suspect == nullptr) return nullptr;
  ExitCheck check;
  const auto is_broken = [&](const Stmt& stmt) {
    bool found = false;
    if (const auto* allocate = stmt.as<Allocate>()) {
      const Storage& storage = nest.storage.at(allocate->name);
      return std::ranges::any_of(storage.extents, uses_a_length) || std::ranges::any_of(storage.corner, uses_a_length);
    }
    const auto* loop = stmt.as<For>();
    if (loop == nullptr) {
      for_each_expr(stmt, [&](const Expr& e) { found = found || uses_a_length(e); });
      return found;
    }
    return !check.accepts({loop->var, loop->lo, loop->hi}, [&](const Expr& going) {
      return loop->kind == LoopKind::Serial && loop->members == 1 && any_statement(loop->body, [&](const Stmt& inner) {
               const auto* store = inner.as<Store>();
               return store != nullptr && load(store->buffer, store->value.scalar(), store->indices) == going &&
                      counts_plainly(*store, *loop);
             });
    });
  };
  return any_statement(nest.body, is_broken) ? suspect : nullptr;
}

}  // namespace plait
