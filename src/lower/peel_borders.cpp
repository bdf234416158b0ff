// Most iterations of a loop take every test and clamp the same way. This finds which way, by trying a typical
// iteration, and gives the iterations that agree a copy of the loop with none of them.
#include <algorithm>
#include <set>

#include "ir/index.h"
#include "lower/passes.h"
#include "lower/small_sizes.h"

namespace plait {
namespace {

constexpr int64_t kTypicalSize = 1000;
constexpr size_t kMostAssumptions = 200;
constexpr int64_t kShortestDividedLoop = 16;
// With more, those at the ends take little of the time.
constexpr int64_t kMostPeeledTiles = 32;
constexpr int64_t kMostPhases = 4;

// A GPU's threads must reach their joint steps together, so the loops around those stay whole too.
bool is_real_loop(const Stmt& stmt) {
  return (stmt.as<For>() != nullptr && stmt.as<For>()->kind <= LoopKind::Parallel) || stmt.as<DeviceStep>() != nullptr;
}
bool is_vector_loop(const Stmt& stmt) { return stmt.as<For>() != nullptr && stmt.as<For>()->kind == LoopKind::Vector; }

bool holds_any(const Stmt& stmt, bool (*test)(const Stmt&)) {
  bool found = false;
  for_each_body(stmt, [&](const Body& body) { found = found || any_statement(body, test); });
  return found;
}

// Takes the tests on data that `loop` does not change out of the one test that it holds.
Expr take_steady_tests(For& loop) {
  If* branch = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
  if (branch == nullptr || !branch->otherwise.empty()) return boolean(true);
  const auto changes = [&](const Expr& test) {
    return mentions(test, loop.var) || any_statement(branch->body, [&](const Stmt& stmt) {
             return stmt.as<Store>() != nullptr && reads(test, stmt.as<Store>()->buffer);
           });
  };
  // A later test may read only what an earlier one shows to exist.
  const Exprs tests = conjuncts(branch->condition);
  const auto first_changing = std::ranges::find_if(tests, changes);
  Expr steady = all_of({tests.begin(), first_changing});
  if (!contains(steady, Op::Load)) return boolean(true);
  branch->condition = all_of({first_changing, tests.end()});
  return steady;
}

// If every store of `loop` keeps its old value unless one test passes, the loop runs only where it does. So a window's
// rows that lie outside an image cost nothing. Returns the tests that hold for all of the loop or for none.
Expr take_guards(For& loop) {
  const auto is_guarded = [](const Store& store) {
    return store.value.is(Op::Select) && store.value[2] == load(store.buffer, store.value.scalar(), store.indices);
  };
  std::vector<Range> inner;
  std::vector<Store*> stores;
  bool is_plain = true;
  walk(loop.body, [&](Stmt& stmt) {
    if (const auto* nested = stmt.as<For>()) inner.push_back({nested->var, nested->lo, nested->hi});
    auto* store = stmt.as<Store>();
    if (store != nullptr) stores.push_back(store);
    is_plain =
        is_plain && (store != nullptr ? is_guarded(*store) : stmt.as<For>() != nullptr || stmt.as<If>() != nullptr);
  });
  Exprs throughout;
  for (const Expr& test : is_plain && !stores.empty() ? conjuncts(stores[0]->value[0]) : Exprs()) {
    const auto factor = test.is(Op::NonNeg) && is_affine(test) ? factor_of(test[0], loop.var) : std::nullopt;
    const auto has_it = [&](const Store* store) {
      return is_guarded(*store) && std::ranges::count(conjuncts(store->value[0]), test) > 0;
    };
    if (!factor || !std::ranges::all_of(stores, has_it)) continue;
    // A test that differs among the lanes stays. The steps that no lane needs may still be most of a long loop.
    const bool is_settled = !mentions_any(test, variables_of(inner));
    const Expr rest = extreme_over(test[0] - loop.var * *factor, inner, Side::Highest);
    if (!rest || (!is_settled && (factor == 0 || (loop.hi - loop.lo).is(Op::Const)))) continue;
    if (factor == 0) throughout.push_back(test);
    if (factor > 0) loop.lo = max(loop.lo, -(rest / *factor));
    if (factor < 0) loop.hi = min(loop.hi, rest / -*factor + 1);
    for (Store* store : is_settled ? stores : std::vector<Store*>())
      store->value = substitute(store->value, test, boolean(true));
  }
  return all_of(throughout);
}

// Whether the steps of a register tile in `loop` are tested against its counter.
bool has_guarded_tile(const For& loop) {
  const auto* tile = loop.body.size() == 1 ? loop.body[0].as<Allocate>() : nullptr;
  return tile != nullptr && tile->memory == Memory::Register && any_statement(tile->body, [&](const Stmt& stmt) {
           const auto* store = stmt.as<Store>();
           return store != nullptr && store->buffer == tile->name && store->value.is(Op::Select) &&
                  reads(store->value, tile->name) && is_affine(store->value[0]) &&
                  mentions(store->value[0], loop.var) && store->origin &&
                  store->origin->statement.loops.size() > store->origin->statement.pure + 1;
         });
}

// Tests in a tile leave it too few registers. At known ends of its loop they are constants.
void peel_ends_of_tiles(Lowering& lowering) {
  bool is_peeled = false;
  rewrite(lowering.nest.body, [&](Stmt stmt) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Serial || !loop->lo.is(Op::Const) || !loop->hi.is(Op::Const) ||
        loop->hi->value - loop->lo->value < 2 || loop->hi->value - loop->lo->value > kMostPeeledTiles ||
        !has_guarded_tile(*loop))
      return only(std::move(stmt));
    is_peeled = true;
    return Body{For{loop->var, loop->lo, loop->lo + 1, LoopKind::Serial, loop->body},
                For{loop->var, loop->lo + 1, loop->hi - 1, LoopKind::Serial, loop->body},
                For{loop->var, loop->hi - 1, loop->hi, LoopKind::Serial, loop->body}};
  });
  if (is_peeled) simplify(lowering);
}

// A few phases that tests tell apart have no typical one.
void write_out_phases(Body& body) {
  walk(body, [](Stmt& stmt) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr || loop->kind != LoopKind::Serial || loop->lo != 0 ||
        loop->hi.integer().value_or(kUnbounded) > kMostPhases || loop->hi->value < 1 || holds_any(stmt, is_real_loop) ||
        !holds_any(stmt, is_vector_loop))
      return;
    bool is_tested = false;
    const auto note = [&](const Expr& e) {
      is_tested = is_tested || (e.is(Op::IsZero) && constant_difference(e[0], loop->var));
      return !is_tested && contains(e, Op::IsZero);
    };
    walk(loop->body, [&](const Stmt& inner) { for_each_expr(inner, [&](const Expr& e) { visit(e, note); }); });
    if (!is_tested) return;
    loop->kind = LoopKind::Unrolled;
    loop->width = loop->hi->value;
  });
}

class Typical {
 public:
  explicit Typical(const Nest& nest) {
    for (const auto& [size, value] : small_sizes(nest)) values_[size] = value;
  }

  [[nodiscard]] std::optional<int64_t> of(const Expr& e) const {
    const auto sizes = [](const Expr& node) {
      return node.is(Op::Var) && node.scalar() == Scalar::Index ? Expr(kTypicalSize) : node;
    };
    try {
      return contains(e, Op::Load) ? std::nullopt : rewrite(substitute(e, values_), sizes).integer();
    } catch (const Error& error) {
      // A product of many typical sizes overflows.
      if (error.kind != ErrorKind::Limit) throw;
      return std::nullopt;
    }
  }

  // The same iteration, where the loop that `test` divides is not to be divided again.
  [[nodiscard]] Typical settled(const Expr& test) const {
    Typical same = *this;
    for (auto& [var, length] : same.lengths_) length = mentions(test, var) ? 0 : length;
    return same;
  }
  // Another iteration, if `test` fails in a large part of one loop, as it does where two arrays are joined.
  [[nodiscard]] std::optional<Typical> failing(const Expr& test) const {
    const auto is_tested = [&](const auto& entry) { return mentions(test, entry.first); };
    const auto loop = std::ranges::find_if(lengths_, is_tested);
    if (std::ranges::count_if(lengths_, is_tested) != 1 || loop->second < kShortestDividedLoop) return std::nullopt;
    for (const int64_t side : {-1, 1}) {
      Typical other = *this;
      other.values_[loop->first] = values_.at(loop->first) + (side * loop->second / 4);
      if (other.of(test) == 0) return other;
    }
    return std::nullopt;
  }
  void enter(const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) {
      // Data that ends a loop is taken to let it run for a while.
      for (const Expr& data : loop->kind == LoopKind::Serial ? data_ : Exprs()) {
        // A large value lengthens the loop if the end adds it, and 0 does if the end takes it away.
        for (const int64_t guess : std::initializer_list<int64_t>{kTypicalSize / 2, 0}) {
          if (mentions(loop->hi, data) && of(loop->hi - loop->lo) <= 1) values_[data] = guess;
        }
      }
      const int64_t lo = of(loop->lo).value_or(0);
      if (loop->kind < LoopKind::Vector) lengths_[loop->var] = of(loop->hi).value_or(lo) - lo;
      // Lanes and copies take the first, which a tail has if it has any.
      values_[loop->var] =
          loop->kind >= LoopKind::Vector ? lo : lo + ((of(loop->hi).value_or(kTypicalSize) - lo - 1) / 2);
    }
    if (const auto* let = stmt.as<Let>(); let != nullptr && let->value.is(Op::Opaque)) {
      values_[let->var] = (of(let->value[1]).value_or(0) + of(let->value[2]).value_or(0)) / 2;
      data_.push_back(let->var);
    }
  }

 private:
  ExprMap<Expr> values_;
  ExprMap<int64_t> lengths_;
  Exprs data_;
};

// What the typical iteration of a body finds, as conditions on the loops outside it.
class Assumptions {
 public:
  // With a `counter`, the conditions must be linear in it.
  // Unless it `may_cut` the loop, they must not mention it at all.
  Assumptions(Expr counter, Typical typical, bool may_cut = true)
      : counter_(std::move(counter)), typical_(std::move(typical)), may_cut_(may_cut) {}

  // Returns `body` as it is where the conditions hold.
  Body applied_to(Body body) {
    for (Stmt& stmt : body) {
      for_each_expr(stmt, [this](Expr& e) { e = resolved(e); });
      const auto* loop = stmt.as<For>();
      if (const auto* let = stmt.as<Let>()) inner_.push_back({let->var});
      if (loop != nullptr) inner_.push_back({loop->var, loop->lo, loop->hi});
      if (stmt.as<Let>() != nullptr || (loop != nullptr && loop->kind != LoopKind::Unrolled))
        moving_.push_back(inner_.back().var);
      typical_.enter(stmt);
      for_each_body(stmt, [this](Body& inner) { inner = applied_to(std::move(inner)); });
      if (loop != nullptr) std::erase_if(inner_, [&](const Range& range) { return range.var == loop->var; });
    }
    return body;
  }

  [[nodiscard]] const Exprs& conditions() const { return conditions_; }

 private:
  // Takes on that e >= 0 in all inner iterations, if the typical one agrees and the loop can be cut by it.
  bool assume(const Exprs& claims) {
    Exprs added;
    for (const Expr& e : claims) {
      const Expr least = contains(e, Op::Load) ? Expr() : extreme_over(e, inner_, Side::Lowest);
      if (!least || typical_.of(least).value_or(-1) < 0) return false;
      for (const Expr& part : sufficient(expand_extremes(non_negative(least)))) {
        if (counter_ && mentions(part, counter_) &&
            (!may_cut_ || !part.is(Op::NonNeg) || !factor_of(part[0], counter_)))
          return false;
        added.push_back(part);
      }
    }
    if (conditions_.size() > kMostAssumptions) return false;
    for (const Expr& condition : added) keep(condition);
    return true;
  }

  // Tests that imply `condition`. Of alternatives that the counter decides, the typical iteration picks one.
  [[nodiscard]] Exprs sufficient(const Expr& condition) const {
    Exprs tests;
    for (const Expr& part : conjuncts(condition)) {
      const Exprs ways = part.is(Op::Or) && counter_ && mentions(part, counter_) ? disjuncts(part) : Exprs();
      const auto taken = std::ranges::find_if(ways, [&](const Expr& way) { return typical_.of(way).value_or(0) != 0; });
      std::ranges::copy(taken == ways.end() ? Exprs{part} : sufficient(*taken), std::back_inserter(tests));
    }
    return tests;
  }

  void keep(const Expr& condition) {
    for (Expr& other : conditions_) {
      const auto gap =
          other.is(Op::NonNeg) && condition.is(Op::NonNeg) ? constant_difference(condition[0], other[0]) : std::nullopt;
      if (gap && *gap < 0) other = condition;
      if (gap || other == condition) return;
    }
    conditions_.push_back(condition);
  }

  Expr resolved_node(const Expr& e) {
    const bool varies = mentions_any(e, moving_) || (counter_ && mentions(e, counter_));
    if (e.is(Op::NonNeg)) {
      if (assume({e[0]})) return boolean(true);
      return assume({-1 - e[0]}) ? boolean(false) : e;
    }
    if (e.is(Op::IsZero)) return varies && (assume({e[0] - 1}) || assume({-1 - e[0]})) ? boolean(false) : e;
    // A clamp that the loop does not change is worked out before it anyway.
    for (const Expr& winner : varies ? e->args : Exprs()) {
      Exprs margins;
      for (const Expr& other : e->args) margins.push_back(e.is(Op::Min) ? other - winner : winner - other);
      if (assume(margins)) return winner;
    }
    return e;
  }

  Expr resolved(const Expr& whole) {
    if (!contains(whole, Op::NonNeg) && !contains(whole, Op::IsZero) && !contains(whole, Op::Min) &&
        !contains(whole, Op::Max))
      return whole;
    return rewrite(whole, [this](const Expr& e) {
      const bool is_clamp = e.scalar() == Scalar::Index && (e.is(Op::Min) || e.is(Op::Max));
      return is_clamp || e.is(Op::NonNeg) || e.is(Op::IsZero) ? resolved_node(e) : e;
    });
  }

  Expr counter_;
  Typical typical_;
  bool may_cut_;
  std::vector<Range> inner_;
  Exprs moving_;  // those of them that unrolling does not make constants
  Exprs conditions_;
};

class Peeler {
 public:
  explicit Peeler(Lowering& lowering) : lowering_(lowering) {}

  void run(Body& body, Typical typical, Facts facts) {
    Body result;
    for (Stmt& stmt : body) {
      const bool is_leaf = !holds_any(stmt, is_real_loop);
      auto* loop = stmt.as<For>();
      typical.enter(stmt);
      if (const auto* allocate = stmt.as<Allocate>(); allocate != nullptr && allocate->memory == Memory::Register)
        registers_.insert(allocate->name);
      if (is_leaf && loop != nullptr && loop->kind == LoopKind::Serial) {
        const Expr passes = lowering_.target.family == Family::Cpu ? take_guards(*loop) : boolean(true);
        const Expr runs = take_steady_tests(*loop);
        append(result, guarded(both(passes, is_true(runs) ? runs : facts.simplify(lt(loop->lo, loop->hi))),
                               guarded(runs, peeled(*loop, typical, facts))));
      } else if (is_leaf && loop != nullptr && loop->kind >= LoopKind::Vector &&
                 (is_vector_loop(stmt) || holds_any(stmt, is_vector_loop) || lowering_.target.family == Family::Gpu)) {
        append(result, branched(only(std::move(stmt)), typical));
      } else if (!is_leaf && is_vector_loop(stmt) && !is_in_lanes_) {
        // Only the usual side of lanes around other loops has those loops cut.
        Body sides = branched(only(std::move(stmt)), typical);
        is_in_lanes_ = true;
        run(sides[0].as<If>() != nullptr ? sides[0].as<If>()->body : sides, typical, facts);
        is_in_lanes_ = false;
        append(result, std::move(sides));
      } else {
        Facts inside = facts;
        learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
        for_each_body(stmt, [&](Body& inner) { run(inner, typical, inside); });
        result.push_back(std::move(stmt));
      }
    }
    body = std::move(result);
  }

 private:
  static Body branched(Body body, const Typical& typical) {
    Assumptions assumptions({}, typical);
    Body steady = assumptions.applied_to(body);
    return assumptions.conditions().empty()
               ? std::move(steady)
               : only(If{all_of(assumptions.conditions()), std::move(steady), std::move(body)});
  }

  // What is left of `unroll(i, n)` after its whole rounds runs once, and is not worth n copies.
  void roll_remainder(For* copies, const Expr& round) const {
    if (copies == nullptr || copies->kind != LoopKind::Unrolled || copies->body.size() != 1) return;
    auto* guard = copies->body[0].as<If>();
    if (guard == nullptr || !guard->condition.is(Op::NonNeg) || !guard->otherwise.empty()) return;
    const Expr room = guard->condition[0];
    const auto picks_register = [&](const std::string& buffer, const Expr& index) {
      return registers_.contains(buffer) && mentions(index, copies->var);
    };
    const auto needs_copies = [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      bool found =
          stmt.as<Allocate>() != nullptr || (store != nullptr && picks_register(store->buffer, store->indices[0]));
      for_each_expr(stmt, [&](const Expr& whole) {
        visit(whole,
              [&](const Expr& e) { return !(found = found || (e.is(Op::Load) && picks_register(e->name, e[0]))); });
      });
      return found;
    };
    if (factor_of(room, copies->var) != -1 || factor_of(room, round) != -copies->width || !is_affine(room) ||
        any_statement(guard->body, needs_copies))
      return;
    *copies = {copies->var, 0, min(room + copies->var + 1, copies->width), LoopKind::Serial, std::move(guard->body)};
  }

  // A test that fails for a large part of a loop is no border. Each side of it gets an interior of its own.
  Body divided(const For& loop, const For& steady, const Exprs& conditions, const Typical& typical,
               const Facts& facts) {
    for (const Expr& test : divisions_ < 2 ? conditions : Exprs()) {
      const std::optional<Typical> other = test.is(Op::NonNeg) ? typical.failing(test) : std::nullopt;
      if (!other || facts.proves(test)) continue;
      const auto part = [&](const Expr& lo, const Expr& hi, const Typical& usual) {
        ++divisions_;
        Body body = peeled({loop.var, lo, hi, LoopKind::Serial, loop.body}, usual.settled(test), facts);
        --divisions_;
        return body;
      };
      if (!mentions(test, loop.var))
        return only(If{test, part(loop.lo, loop.hi, typical), part(loop.lo, loop.hi, *other)});
      const bool holds_first = factor_of(test[0], loop.var) < 0;
      const Expr cut = facts.simplify(max(min(holds_first ? steady.hi : steady.lo, loop.hi), loop.lo));
      Body parts = part(loop.lo, cut, holds_first ? typical : *other);
      append(parts, part(cut, loop.hi, holds_first ? *other : typical));
      return parts;
    }
    return {};
  }

  Body peeled(For loop, const Typical& typical, const Facts& facts) {
    Assumptions assumptions(loop.var, typical);
    For steady{loop.var, loop.lo, loop.hi, LoopKind::Serial, assumptions.applied_to(loop.body)};
    Exprs throughout;
    for (const Expr& condition : assumptions.conditions()) {
      const int64_t factor = condition.is(Op::NonNeg) ? factor_of(condition[0], loop.var).value_or(0) : 0;
      if (factor == 0) throughout.push_back(condition);
      if (factor > 0) steady.lo = max(steady.lo, -((condition[0] - loop.var * factor) / factor));
      if (factor < 0) steady.hi = min(steady.hi, (condition[0] - loop.var * factor) / -factor + 1);
    }
    const Expr enabled = facts.simplify(all_of(throughout));
    steady.lo = facts.simplify(steady.lo);
    steady.hi = facts.simplify(steady.hi);
    if (Body parts = divided(loop, steady, assumptions.conditions(), typical, facts); !parts.empty()) return parts;
    if (steady.lo == loop.lo && steady.hi == loop.hi) {
      return is_true(enabled) ? only(std::move(steady))
                              : only(If{enabled, only(std::move(steady)), only(std::move(loop))});
    }
    // Along the channels of a pixel only the tail is left, and it should not pay for the image's borders.
    if (const auto cuts = std::ssize(assumptions.conditions()) - std::ssize(throughout);
        cuts == 1 && steady.lo == loop.lo && conjuncts(enabled).size() > 2 && steady.hi != loop.hi) {
      Assumptions others(loop.var, typical, false);
      For tail{loop.var, max(steady.hi, loop.lo), loop.hi, LoopKind::Serial, others.applied_to(loop.body)};
      Body usual = only(std::move(steady));
      usual.emplace_back(std::move(tail));
      return only(If{both(enabled, all_of(others.conditions())), std::move(usual), only(std::move(loop))});
    }
    const Expr first = steady.lo == loop.lo ? loop.lo : facts.simplify(max(min(steady.lo, loop.hi), loop.lo));
    const Expr stop = facts.simplify(select(enabled, max(steady.hi, first), first));
    if (is_true(enabled) && !stop.is(Op::Const)) {
      for (Stmt& stmt : loop.body) roll_remainder(stmt.as<For>(), loop.var);
    }
    const auto part = [&](const Expr& lo, const Expr& hi) {
      return For{loop.var, lo, hi, LoopKind::Serial, loop.body};
    };
    Body middle = guarded(enabled, only(std::move(steady)));
    if (first == loop.lo || stop == loop.hi || (first.is(Op::Const) && stop.is(Op::Const))) {
      Body parts = only(part(loop.lo, first));
      append(parts, std::move(middle));
      parts.emplace_back(part(stop, loop.hi));
      return parts;
    }
    // The two borders share one copy of the code.
    const Expr side = variable(lowering_.fresh_name("side"));
    Body sides = only(part(select(eq(side, 0), loop.lo, stop), select(eq(side, 0), first, loop.hi)));
    append(sides, guarded(eq(side, 0), std::move(middle)));
    return only(For{side, 0, 2, LoopKind::Serial, std::move(sides)});
  }

  Lowering& lowering_;
  std::set<std::string> registers_;
  int divisions_ = 0;
  bool is_in_lanes_ = false;
};

}  // namespace

void version_loops(Lowering& lowering) {
  if (specialize_strides(lowering)) simplify(lowering);
  write_out_phases(lowering.nest.body);
  peel_ends_of_tiles(lowering);
  peel_borders(lowering);
}

void peel_borders(Lowering& lowering) {
  Peeler(lowering).run(lowering.nest.body, Typical(lowering.nest), lowering.nest.signature.facts());
}

}  // namespace plait
