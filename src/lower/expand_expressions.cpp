#include <ranges>
#include <utility>

#include "ir/exits.h"
#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int kTallestWrittenOutStep = 200;

// An i64 sum of indices and other values as an Index, so that a stride of one shows. Both wrap alike.
Expr as_polynomial(const Expr& e) {
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index) return e[0];
  const bool is_sum = e.is(Op::Add) || e.is(Op::Sub);
  const auto is_small = [](const Expr& factor) {
    return factor->height <= 1 && (!factor.is(Op::Const) || std::abs(factor->value) < 1 << 20);
  };
  if (e->height < 8 && (is_sum || (e.is(Op::Mul) && is_small(e[0]) && is_small(e[1]))))
    return apply(e->op, {as_polynomial(e[0]), as_polynomial(e[1])});
  return opaque(e, {}, {});
}

// Later passes may read every cell in an opaque index's range. Only for these can that range be cut down to a check's.
bool is_narrow_data(const Expr& index) { return index.is(Op::Opaque) && index[0].scalar() != Scalar::I64; }

// Whether data can make a reduction in `e` too long to run in vain.
bool may_run_long(const Expr& e) {
  bool found = false;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Reduce) && !is_affine(node[2] - node[1]))
      found = found || Facts().highest(node[2] - node[1]).value_or(kUnbounded) > kLongestIdleRun;
    return !found && contains(node, Op::Reduce);
  });
  return found;
}

// The part of an expression that lazy operators evaluate only if some tests pass. What was expanded under fewer tests
// serves here too.
class Branch {
 public:
  Branch& under(const Expr& condition) {
    Branch* branch = this;
    for (const Expr& test : conjuncts(condition)) {
      if (branch->knows(test)) continue;
      std::unique_ptr<Branch>& inner = branch->inner_[test];
      if (!inner) {
        inner = std::make_unique<Branch>();
        inner->outer_ = branch;
        inner->test_ = test;
        inner->active = both(branch->active, test);
      }
      branch = inner.get();
    }
    return *branch;
  }

  [[nodiscard]] bool knows(const Expr& test) const {
    return is_true(test) || (outer_ != nullptr && (test == test_ || outer_->knows(test)));
  }

  [[nodiscard]] Expr find(const Expr& e) const {
    const auto found = done.find(e);
    return found != done.end() ? found->second : outer_ != nullptr ? outer_->find(e) : Expr();
  }

  Expr active = boolean(true);
  ExprMap<Expr> done;

 private:
  const Branch* outer_ = nullptr;
  Expr test_;
  ExprMap<std::unique_ptr<Branch>> inner_;
};

// `body` as the work of a loop that stops once `going` is false.
Body as_long_as(const Expr& going, const For& loop, Body body) {
  return is_true(going) ? std::move(body) : only(If{going, std::move(body), only(Break{loop.var->name})});
}

bool is_loop_of_fn(const Expr& e) { return e.is(Op::Reduce) && e.scalar() == Scalar::Tuple; }

class Expander {
 public:
  // `counts` is as where_checks_count() says.
  Expander(Lowering& lowering, const Facts& facts, Expr counts)
      : lowering_(lowering), facts_(facts), counts_(std::move(counts)) {}

  Body statement(Stmt stmt) {
    add(std::move(stmt));
    return finish();
  }

  // Stores of the results of one fn run its loops once.
  Body results(std::span<Stmt> stores) {
    for (Stmt& stmt : stores) add(std::move(stmt));
    return finish();
  }

 private:
  void add(Stmt stmt) {
    own_read_ = {};
    auto* store = stmt.as<Store>();
    if (store != nullptr && !is_true(store->predicate)) {
      const Expr predicate = std::exchange(store->predicate, boolean(true));
      const Body guarded_store = Expander(lowering_, facts_, counts_).statement(std::move(stmt));
      return add(If{predicate, guarded_store});
    }
    is_test_ = stmt.as<If>() != nullptr || stmt.as<For>() != nullptr;
    Branch always;
    if (auto* loop = stmt.as<For>(); loop != nullptr && contains(loop->hi, Op::Trips)) {
      Branch inside;
      read_operands_before(*loop);
      loop->body = as_long_as(expand(going_of(loop->hi), inside), *loop, std::move(loop->body));
      loop->hi = without_exit(loop->hi);
    }
    if (store != nullptr && reads(store->value, store->buffer)) {
      own_ = load(store->buffer, store->value.scalar(), store->indices);
      own_read_ = expand(own_, always);
    }
    for_each_expr(stmt, [&](Expr& e) { e = expand(e, always); });
    if (store != nullptr) store->indices = from_corner(store->buffer, store->indices);
    if (auto* hint = stmt.as<Prefetch>()) hint->indices = from_corner(hint->buffer, hint->indices);
    if (auto* loop = stmt.as<For>(); loop != nullptr && loop->only_if) share_only_if(*loop);
    before_.push_back(std::move(stmt));
  }

  // Where the test fails, the first task takes all of the iterations, so both cases run the same code.
  void share_only_if(For& loop) {
    const Expr holds = variable(lowering_.fresh_name("apart"));
    before_.emplace_back(Let{holds, opaque(cast(Scalar::I64, std::exchange(loop.only_if, {})), 0, 1)});
    const Expr task = variable(lowering_.fresh_name(loop.var->name + "_task"));
    const Expr is_shared = lt(0, holds);
    loop.body = only(For{loop.var, task, min(loop.hi, select(is_shared, task + 1, loop.hi)), LoopKind::Serial,
                         std::move(loop.body)});
    loop.var = task;
    loop.hi = min(loop.hi, select(is_shared, loop.hi, loop.lo + 1));
  }

  Body finish() {
    for (const std::string& name : std::views::reverse(temporaries_)) {
      before_ = only(Allocate{.name = name,
                              .scalar = lowering_.nest.buffers.at(name).scalar,
                              .memory = Memory::Register,
                              .body = std::move(before_)});
    }
    return std::move(before_);
  }

  Exprs from_corner(const std::string& buffer, Exprs cell) const {
    const auto storage = lowering_.nest.storage.find(buffer);
    for (size_t d = 0; storage != lowering_.nest.storage.end() && d < cell.size(); ++d)
      cell[d] = cell[d] - storage->second.corner[d];
    return cell;
  }

  Expr expand(const Expr& e, Branch& branch) {
    const bool has_effects =
        contains(e, Op::Load) || contains(e, Op::Checked) || contains(e, Op::Reduce) || contains(e, Op::Inlined);
    if (!has_effects) return e;
    if (own_read_ && e == own_) return own_read_;
    if (Expr known = branch.find(e)) return known;
    if (const auto known = results_.find(e); known != results_.end()) return known->second;
    Expr result = expand_node(e, branch);
    if (is_loop_of_fn(e) && is_true(branch.active)) results_[e] = result;
    return branch.done[e] = std::move(result);
  }

  Expr expand_node(const Expr& e, Branch& branch) {
    if (e.is(Op::Inlined)) return expand(e[0], branch);
    if (e.is(Op::Reduce)) return expand_fold(e, branch);
    if (e.is(Op::Checked)) return expand_check(e, branch);
    for (const Expr& loop : e.is(Op::Select) ? sure_loops(e) : Exprs()) expand(loop, branch);
    Exprs args = e->args;
    const bool is_lazy = e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or);
    for (size_t i = 0; i < args.size(); ++i) {
      const Expr taken = !is_lazy || i == 0 ? boolean(true) : i == 2 || e.is(Op::Or) ? negate(args[0]) : args[0];
      // In a value the proof relies only on affine tests, so a test on data matters only to a check or a long loop.
      const bool must_wait = is_test_ || (!is_true(taken) && (has_new_check(e[i], branch) || may_run_long(e[i])));
      args[i] = expand(e[i], branch.under(must_wait ? taken : affine_part(taken)));
      const auto is_known = [&](const Expr& test) { return branch.knows(test); };
      if (i == 0 && e.is(Op::Select) && std::ranges::all_of(conjuncts(args[0]), is_known)) return expand(e[1], branch);
    }
    // An index is compared with itself for the sake of its check.
    if (e.is(Op::Eq) && contains(e, Op::Checked) && !is_float(args[0].scalar()) && args[0] == args[1])
      return boolean(true);
    if (!e.is(Op::Load)) return rebuild(e, std::move(args));
    args.pop_back();
    for (const Expr& index : indices_of(e)) {
      visit(index, [&](const Expr& part) {
        if (part.is(Op::Checked) && !is_narrow_data(part[0])) lowering_.loosely_checked.insert(e->name);
        return !part.is(Op::Opaque) && !part.is(Op::Checked);
      });
    }
    if (!is_true(branch.active) && is_always_inside(e)) return e;
    return load(e->name, e.scalar(), from_corner(e->name, std::move(args)),
                all_of({branch.active, has_passed(e), can_pass(e)}));
  }

  static bool has_new_check(const Expr& whole, Branch& branch) {
    bool found = false;
    visit(whole, [&](const Expr& e) {
      const bool is_made = e.is(Op::Checked) && branch.find(e);
      found = found || (e.is(Op::Checked) && !is_made);
      return !found && !is_made && contains(e, Op::Checked);
    });
    return found;
  }

  // Such a read needs no mask, and can share the load of an equal one under another test.
  [[nodiscard]] bool is_always_inside(const Expr& read) const {
    const Buffer& array = lowering_.nest.buffers.at(read->name);
    for (size_t d = 0; d < array.extents.size() && array.kind == BufferKind::Input; ++d) {
      if (!is_affine(read[d]) || !facts_.proves(within(read[d], 0, array.extents[d]))) return false;
    }
    return array.kind == BufferKind::Input;
  }

  [[nodiscard]] Expr has_passed(const Expr& read) const {
    if (is_true(counts_)) return counts_;
    Exprs results;
    const auto note = [&](const Expr& e) {
      if (fits_.contains(e)) results.push_back(fits_.at(e));
      return e.scalar() == Scalar::Index && !e.is(Op::Opaque) && !e.is(Op::Checked);
    };
    for (const Expr& index : indices_of(read)) visit(index, note);
    return either(counts_, all_of(results));
  }

  // A GPU's thread goes on after a failed check, at a clamped index. The range of a let may have none to offer.
  [[nodiscard]] Expr can_pass(const Expr& read) const {
    const Exprs& extents = lowering_.nest.buffers.at(read->name).extents;
    Exprs tests;
    const auto note = [&](const Expr& e) {
      if (e.is(Op::Checked) && stated_bound(e, false) && stated_bound(e, true) &&
          (e[1] != 0 || std::ranges::count(extents, e[2] + 1) == 0))
        tests.push_back(le(e[1], e[2]));
      return !e.is(Op::Load) && contains(e, Op::Checked);
    };
    for (const Expr& index : lowering_.target.family == Family::Gpu ? indices_of(read) : Exprs()) visit(index, note);
    return facts_.simplify(all_of(tests));
  }

  Expr expand_check(const Expr& e, Branch& branch) {
    const Expr index = expand(e[0], branch);
    // The test is on the machine's value, out of reach of any reasoning about indices.
    const Expr value = cast(Scalar::I64, index.is(Op::Opaque) ? index[0] : index);
    // The extent of a view may be data.
    const auto bound = [&](bool upper) {
      return stated_bound(e, upper) ? expand(stated_bound(e, upper), branch) : Expr();
    };
    const Expr lo = bound(false);
    const Expr hi = bound(true);
    const Expr fits = both(lo ? le(cast(Scalar::I64, lo), value) : boolean(true),
                           hi ? le(value, cast(Scalar::I64, hi)) : boolean(true));
    Expr broken = hi ? cast(Scalar::I64, hi) : value;
    if (lo) broken = select(lt(value, cast(Scalar::I64, lo)), cast(Scalar::I64, lo), broken);
    // A read of padding has often made the same test itself.
    const Exprs known = conjuncts(branch.active);
    const auto is_known = [&](const Expr& test) { return std::ranges::count(known, test) > 0; };
    const bool is_tested = index.is(Op::Opaque) && lo && hi &&
                           (is_known(le(lo, index)) || is_known(le(cast(Scalar::I64, lo), value))) &&
                           (is_known(le(index, hi)) || is_known(lt(value, cast(Scalar::I64, hi + 1))));
    if (!is_tested)
      before_.emplace_back(Assert{either(negate(both(branch.active, counts_)), fits), e->name, value, broken});
    fits_[e] = fits;
    const Expr passed = as_passed(index, lo, hi);
    return is_true(counts_) ? passed : select(counts_, passed, opaque(select(fits, value, broken), lo, hi));
  }

  static Expr as_passed(const Expr& index, const Expr& lo, const Expr& hi) {
    if (!is_narrow_data(index)) return index.is(Op::Opaque) ? as_polynomial(index[0]) : index;
    return opaque(index[0], lo ? max(index[1], lo) : index[1], hi ? min(index[2], hi) : index[2]);
  }

  Expr expand_fold(const Expr& e, Branch& branch) {
    const Expr counter = e->value != 0 ? e[1] + e[2] - 1 - e[0] : e[0];
    // The members of a tuple would be put in wherever they are used.
    const auto length = e.scalar() == Scalar::Tuple ? std::nullopt : constant_difference(e[2], e[1]);
    const bool is_short = length && *length <= kLongestWrittenOutReduction && !e[5].is(Op::Tree) &&
                          e[5]->height < kTallestWrittenOutStep &&
                          written_out_ * *length <= kLongestWrittenOutReduction * kLongestWrittenOutReduction;
    Expr total = expand(e[4], branch);
    if (is_short) {
      if (contains(e[1], Op::Checked)) expand(e[1], branch);
      const int64_t outside = std::exchange(written_out_, written_out_ * std::max<int64_t>(*length, 1));
      for (int64_t i = 0; i < *length; ++i) {
        const Expr so_far = variable(lowering_.fresh_name("total"), e.scalar());
        const Expr step = substitute(e[5], {{e[0], substitute(counter, e[0], e[1] + i)}, {e[3], so_far}});
        const size_t first = before_.size();
        const Expr expanded = expand(step, branch);
        Body added(std::make_move_iterator(before_.begin() + static_cast<ptrdiff_t>(first)),
                   std::make_move_iterator(before_.end()));
        before_.erase(before_.begin() + static_cast<ptrdiff_t>(first), before_.end());
        substitute(added, {{so_far, total}});
        append(before_, std::move(added));
        total = substitute(expanded, so_far, total);
      }
      written_out_ = outside;
      return total;
    }
    for (const Expr& loop : constant_difference(e[2], e[1]) > 0 ? sure_loops(e[5]) : Exprs()) {
      if (!mentions_any(loop, {e[0], e[3]})) expand(loop, branch);
    }
    const Expr cell = temporary_like("total", total);
    const Expr var = variable(lowering_.fresh_name(e[0]->name));
    For loop{var, expand(e[1], branch), expand(without_exit(e[2]), branch)};
    Facts inside = facts_;
    inside.bind(var, loop.lo, loop.hi);
    Expander inner(lowering_, inside, counts_);
    inner.results_ = results_;
    Branch apart;
    ExprMap<Expr> values = is_loop_of_fn(e) ? operands_read_once(e, branch) : ExprMap<Expr>();
    values.insert({{e[0], substitute(counter, e[0], var)}, {e[3], cell}});
    Expr step = inner.expand(substitute(e[5], values), apart);
    // Each member is computed before any is changed.
    if (step.is(Op::Tuple)) step = inner.stored(inner.temporary_like("next", step), step);
    inner.stored(cell, step);
    loop.body = as_long_as(substitute(going_of(e[2]), e[3], cell), loop, inner.finish());
    stored(cell, total);
    append(before_, guarded(branch.active, only(std::move(loop))));
    return cell;
  }

  // The loops of fns that `e` runs whichever way its tests go. They then need to run only once.
  const Exprs& sure_loops(const Expr& e) {
    const auto [entry, is_new] = sure_loops_.try_emplace(e);
    if (!is_new || !contains(e, Op::Tuple)) return entry->second;
    Exprs loops = is_loop_of_fn(e) ? Exprs{e} : Exprs();
    const auto add = [&](const Expr& loop) { std::ranges::count(loops, loop) == 0 ? loops.push_back(loop) : void(); };
    const bool is_lazy = e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or);
    for (const Expr& operand : std::span(e->args).first(e.is(Op::Reduce) ? 0 : is_lazy ? 1 : e->args.size()))
      std::ranges::for_each(Exprs(sure_loops(operand)), add);
    for (const Expr& loop : e.is(Op::Select) ? Exprs(sure_loops(e[1])) : Exprs()) {
      if (std::ranges::count(sure_loops(e[2]), loop) > 0) add(loop);
    }
    return sure_loops_[e] = std::move(loops);
  }

  // Inside the loop they would be read under the mask of the lanes that go on, again in each step.
  ExprMap<Expr> operands_read_once(const Expr& loop, Branch& branch) {
    ExprMap<Expr> copies;
    for (const Read& read : reads_in(loop[5])) {
      if (!read.folds.empty() || mentions_any(read.load, {loop[0], loop[3]}) || copies.contains(read.load) ||
          !(branch.find(read.load) || is_always_inside(read.load)))
        continue;
      copies[read.load] = stored(temporary_like("operand", read.load), expand(read.load, branch));
    }
    return copies;
  }

  // The same for a loop of the text, whose body has been expanded.
  void read_operands_before(For& loop) {
    Exprs changing = {loop.var};
    walk(loop.body, [&](const Stmt& stmt) {
      if (const auto* inner = stmt.as<For>()) changing.push_back(inner->var);
      if (const auto* let = stmt.as<Let>()) changing.push_back(let->var);
    });
    ExprMap<Expr> copies;
    const auto copied = [&](const Expr& e) {
      if (!e.is(Op::Load) || mentions_any(e, changing) || !is_true(e->args.back()) || !is_always_inside(e)) return e;
      return copies.contains(e) ? copies[e] : copies[e] = stored(temporary_like("operand", e), e);
    };
    walk(loop.body, [&](Stmt& stmt) {
      if (auto* store = stmt.as<Store>()) store->value = rewrite(store->value, copied);
    });
  }

  // An element for `value`, or a tuple of them.
  Expr temporary_like(const std::string& base, const Expr& value) {
    if (!value.is(Op::Tuple))
      return load(temporaries_.emplace_back(lowering_.add_temporary(base, value.scalar(), {})), value.scalar(), {});
    Exprs cells;
    for (const Expr& each : value->args) cells.push_back(temporary_like(base, each));
    return tuple(std::move(cells));
  }

  Expr stored(const Expr& cell, const Expr& value) {
    for (size_t i = 0; cell.is(Op::Tuple) && i < cell->args.size(); ++i) stored(cell[i], value[i]);
    if (!cell.is(Op::Tuple)) before_.emplace_back(Store{cell->name, {}, value});
    return cell;
  }

  Lowering& lowering_;
  const Facts& facts_;
  Expr counts_;
  ExprMap<Expr> results_;
  ExprMap<Exprs> sure_loops_;
  ExprMap<Expr> fits_;  // whether each check passes
  // The element that is written exists, whichever tests stand around a read of it.
  Expr own_;
  Expr own_read_;
  Body before_;
  std::vector<std::string> temporaries_;
  int64_t written_out_ = 1;
  bool is_test_ = false;  // a condition or a loop's bound
};

bool has_check(const Stmt& stmt) {
  bool found = false;
  for_each_expr(stmt, [&](const Expr& e) { found = found || contains(e, Op::Checked); });
  return found;
}

// How many stores at the start of `body` have a loop of a fn in common, and leave alone what it reads.
size_t results_of_one_fn(std::span<const Stmt> body) {
  ExprSet loops;
  std::vector<std::string> written;
  for (const Stmt& stmt : body) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || !contains(store->value, Op::Tuple) || !is_true(store->predicate) || has_check(stmt)) break;
    bool shares = written.empty();
    bool is_stale = false;
    visit(store->value, [&](const Expr& e) {
      if (is_loop_of_fn(e)) {
        shares = !loops.insert(e).second || shares;
        is_stale = is_stale || std::ranges::any_of(written, [&](const std::string& name) { return reads(e, name); });
      }
      return contains(e, Op::Reduce);
    });
    if (!shares || is_stale) break;
    written.push_back(store->buffer);
  }
  return written.size();
}

void expand_in(Body& body, const Facts& facts, Lowering& lowering) {
  Body result;
  for (std::span<Stmt> rest = body; !rest.empty();) {
    const std::span stores = rest.first(std::max<size_t>(results_of_one_fn(rest), 1));
    rest = rest.subspan(stores.size());
    if (stores.size() > 1) {
      append(result, Expander(lowering, facts, boolean(true)).results(stores));
      continue;
    }
    Stmt& stmt = stores[0];
    const Expr counts = has_check(stmt) ? facts.simplify(where_checks_count(stmt)) : boolean(true);
    for_each_body(stmt, [&](Body& inner) {
      Facts inside = facts;
      learn(inside, stmt);
      expand_in(inner, inside, lowering);
    });
    append(result, Expander(lowering, facts, counts).statement(std::move(stmt)));
  }
  body = std::move(result);
}

}  // namespace

void expand_expressions(Lowering& lowering) {
  expand_in(lowering.nest.body, lowering.nest.signature.facts(), lowering);
  order_tree_sums(lowering);
  stop_when_decided(lowering);
  // What is left of a storage's shape moves into the nest, where later passes rewrite it with everything else.
  walk(lowering.nest.body, [&](Stmt& stmt) {
    auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr) return;
    Storage& storage = lowering.nest.storage.at(allocate->name);
    // They were worked out for where the array's users run, and it may be allocated where none does.
    for (const Expr& extent : storage.extents) allocate->extents.push_back(max(extent, 0));
    for (size_t d = 0; d < storage.corner.size(); ++d) {
      if (storage.ends[d]) storage.ends[d] = storage.ends[d] - storage.corner[d];
      storage.corner[d] = 0;
    }
  });
}

}  // namespace plait
