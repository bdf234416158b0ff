// The rest of the proof reads each store's statement from the nest. This checks those against the algorithm's own.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/index.h"
#include "poly/normal_form.h"
#include "poly/obligations.h"
#include "poly/proof.h"

namespace plait {
namespace {

bool same_loops(std::span<const Range> a, std::span<const Range> b) {
  return std::ranges::equal(a, b, [](const Range& x, const Range& y) {
    return x.var == y.var && x.lo == y.lo && x.hi == y.hi && x.reversed == y.reversed;
  });
}

class StatementProof {
 public:
  StatementProof(const Algorithm& algorithm, const Nest& nest)
      : algorithm_(algorithm), nest_(nest), normal_(algorithm, nest) {
    for (const Statement& statement : algorithm.statements) meant_[statement.order] = &statement;
    walk(nest.body, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) stores_.push_back(store);
    });
  }

  void run() {
    for (const auto& [name, buffer] : algorithm_.buffers) {
      const Buffer& own = nest_.buffers.at(name);
      require(own.kind == buffer.kind && own.scalar == buffer.scalar && own.extents == buffer.extents &&
                  own.table == buffer.table && own.source.empty(),
              name, "its type");
    }
    for (const auto& [name, let] : nest_.inlined) {
      const Statement& meant = meant_at(let.order, normal_.origin_of(name).name);
      require(variables_of(let.loops) == meant.indices, let.stage, "its point");
    }
    for (const Store* store : stores_) note_total(*store);
    for (const Store* store : stores_) placing_errors(store->origin->statement.where, [&] { check(*store); });
    // A let may be left out, but not half of one.
    for (const Statement& statement : algorithm_.statements) {
      if (algorithm_.buffers.at(statement.buffer).is_mutable()) found_.try_emplace(statement.buffer);
    }
    std::map<std::string, std::multiset<double>> owed;
    for (const Statement& statement : algorithm_.statements) owed[statement.buffer].insert(statement.order);
    for (const auto& [name, orders] : found_)
      require(orders == owed[normal_.origin_of(name).name], name, "its list of statements");
  }

 private:
  static void require(bool holds, const std::string& stage, const char* what) {
    if (holds) return;
    throw Error(ErrorKind::Illegal, "would compute something that the algorithm does not", {},
                fmt::format("this is a fault in Plait, which changed {} as it scheduled {}; please report it", what,
                            plain_name(stage)));
  }

  [[nodiscard]] const Statement& meant_at(double order, const std::string& buffer) const {
    const auto found = meant_.find(order);
    require(found != meant_.end() && found->second->buffer == buffer, buffer, "its place in the program");
    return *found->second;
  }

  [[nodiscard]] bool is_partial(const std::string& name) const {
    return !algorithm_.buffers.contains(name) && nest_.buffers.at(name).kind != BufferKind::Queue;
  }

  // The partial results that `statement` adds up, if it is the total of an rfactor.
  [[nodiscard]] std::string partials_of(const Statement& statement) const {
    const Expr& value = statement.value;
    if (!statement.combine || !value.is(*statement.combine) || value->args.size() != 2 || !value[1].is(Op::Load))
      return "";
    return is_partial(normal_.origin_of(value[1]->name).name) ? normal_.origin_of(value[1]->name).name : "";
  }

  void note_total(const Store& store) {
    const std::string partials = store.origin->role == Role::Compute ? partials_of(store.origin->statement) : "";
    if (partials.empty()) return;
    const Statement total = normal_(store.origin->statement);
    require(total.reorderable && total.value[0] == total.target() &&
                indices_of(total.value[1]) == variables_of(total.loops) && totals_.emplace(partials, total).second,
            total.stage, "the total of its partial results");
    holders_[partials] = store.buffer;
  }

  void check(const Store& store) {
    const Origin& origin = *store.origin;
    const std::string& stage = origin.statement.stage;
    if (origin.role == Role::CopyIn || origin.role == Role::CopyOut) {
      const Buffer& copy =
          nest_.buffers.at(origin.role == Role::CopyIn || !store.value.is(Op::Load) ? store.buffer : store.value->name);
      const bool is_copy = store.value.is(Op::Load) && is_true(store.predicate) && copy.kind >= BufferKind::ReadCopy &&
                           normal_.read_of_origin(store.value->name, indices_of(store.value)) ==
                               normal_.read_of_origin(store.buffer, store.indices);
      return require(is_copy, stage, "which cell is copied");
    }
    const ExprMap<Expr> at = origin.bindings();
    const Statement& own = origin.statement;
    Exprs tests = conjuncts(own.condition);
    std::erase_if(tests, is_affine);
    require(same(store.predicate, all_of(substitute(tests, at))), stage, "its test");
    if (origin.role == Role::ReadAhead) {
      const ReadAhead& queue = nest_.queues.at(store.buffer);
      const Expr wanted = select(queue.guard, queue.read, constant(queue.read.scalar(), 0));
      return require(same(store.value, substitute(wanted, at)), stage, "what is read ahead");
    }
    require(store.buffer == own.buffer && (!store.atomic || own.reorderable) &&
                same(store.indices, substitute(own.indices, at)),
            stage, "the cell that it writes");
    require(same(without_queues(store), substitute(own.value, at)), stage, "its value");

    Statement statement = normal_(own);
    if (is_partial(statement.buffer) && statement.is_start) return check_start(statement);
    const bool is_total = !partials_of(own).empty();
    std::string holder = own.buffer;
    if (is_partial(statement.buffer)) prove_counted(store, statement, undo_factoring(statement, holder));
    if (is_total) return;
    while (nest_.buffers.at(holder).kind == BufferKind::WriteCopy) holder = nest_.buffers.at(holder).source;
    found_[holder].insert(statement.order);
    compare(statement, normal_(meant_at(statement.order, statement.buffer)));
  }

  // Inlining is judged apart, so only the names of copies differ here.
  bool same(const Expr& a, const Expr& b) { return a == b || without_copies(a) == without_copies(b); }
  bool same(const Exprs& a, const Exprs& b) {
    return std::ranges::equal(a, b, [this](const Expr& x, const Expr& y) { return same(x, y); });
  }

  [[nodiscard]] Expr without_copies(const Expr& e) const {
    return rewrite(e, [&](const Expr& node) {
      return node.is(Op::Load) ? normal_.read_of_origin(node->name, indices_of(node)) : node;
    });
  }

  [[nodiscard]] Expr without_queues(const Store& store) const {
    if (nest_.queues.empty()) return store.value;
    const ExprMap<Expr> at = store.origin->bindings();
    ExprMap<Expr> reads;
    for (const Read& read : reads_in(store.value)) {
      const auto queue = nest_.queues.find(read.load->name);
      if (queue == nest_.queues.end()) continue;
      const Expr misses = both(read.condition, negate(substitute(queue->second.guard, at)));
      require(!Solver(nest_.signature).possible({misses}), store.origin->statement.stage,
              "where a value is read ahead");
      reads[read.load] = substitute(queue->second.read, at);
    }
    return substitute(store.value, reads);
  }

  static void compare(const Statement& own, const Statement& meant) {
    require(same_loops(own.loops, meant.loops) && own.pure == meant.pure, meant.stage, "its loops");
    require(own.condition == meant.condition && own.used_where == meant.used_where, meant.stage, "its test");
    require(own.indices == meant.indices, meant.stage, "the cell that it writes");
    require(own.value == meant.value, meant.stage, "its value");
    require(own.is_start == meant.is_start && own.combine == meant.combine && own.reorderable == meant.reorderable,
            meant.stage, "what may be reordered");
  }

  [[nodiscard]] const Statement& total_of(const Statement& partial) const {
    require(totals_.contains(partial.buffer), partial.stage, "the total of its partial results");
    return totals_.at(partial.buffer);
  }

  void check_start(const Statement& start) const {
    const Statement& total = total_of(start);
    require(start.value == neutral_of(total.combine.value_or(Op::Add), start.value.scalar()) &&
                same_loops(start.loops, total.loops) && start.condition == total.condition &&
                start.indices == variables_of(start.loops),
            start.stage, "the start of its partial results");
  }

  // Makes `step`, which updates a partial result, the step that it stands for. Each of the totals on the way must take
  // in its cell: the claims say so, but for counters that a later rfactor gave a total, which are that store's
  // business.
  Exprs undo_factoring(Statement& step, std::string& holder) const {
    Exprs claims;
    Exprs foreign;
    while (is_partial(step.buffer)) {
      const Statement& total = total_of(step);
      const bool comes_first = step.order < total.order || nest_.buffers.at(step.buffer).kind == BufferKind::Let;
      require(
          step.reorderable && step.combine == total.combine && comes_first && std::abs(total.order - step.order) < 1,
          step.stage, "what may be reordered");
      const ExprMap<Expr> cell = total.bindings(step.indices);
      for (const Expr& claim : conjuncts(both(inside(total.loops), total.condition))) {
        const Expr here = substitute(claim, cell);
        if (!mentions_any(here, foreign)) claims.push_back(here);
      }
      for (const Expr& counter : total.derived) foreign.push_back(counter);
      const Expr partial = step.target();
      holder = holders_.at(step.buffer);
      step.buffer = total.buffer;
      step.order = total.order;
      step.indices = substitute(total.indices, cell);
      step.value = substitute(step.value, partial, step.target());
    }
    return claims;
  }

  void prove_counted(const Store& store, const Statement& step, const Exprs& claims) {
    if (!proof_) proof_.emplace(nest_);
    const auto is_it = [&](const Access* access) { return access->writes && access->site->store == &store; };
    const Access& write = **std::ranges::find_if(proof_->accesses.physical(store.buffer), is_it);
    ExprMap<Expr> single;
    for (size_t d = 0; d < write.site->loops.size(); ++d) single[write.site->loops[d]->var] = write.site->counters[d];
    const Expr is_lost = all_of({inside(step.loops), step.condition, negate(all_of(claims))});
    const Expr here = substitute(substitute(is_lost, store.origin->bindings()), single);
    if (!proof_->solver.possible({both(write.site->domain, here)})) return;
    throw Error(ErrorKind::Illegal, "cannot be proved: a step might go to a partial result that is never added up", {},
                "a loop that rfactor has chosen must not be rounded up");
  }

  const Algorithm& algorithm_;
  const Nest& nest_;
  NormalForm normal_;
  std::map<double, const Statement*> meant_;
  std::vector<const Store*> stores_;
  std::map<std::string, Statement> totals_;     // by the partial results that they add up
  std::map<std::string, std::string> holders_;  // the buffers that those write, which may be clones
  std::optional<Proof> proof_;
  std::map<std::string, std::multiset<double>> found_;  // the statements that write each array, let or clone
};

}  // namespace

void prove_statements(const Algorithm& algorithm, const Nest& nest) { StatementProof(algorithm, nest).run(); }

}  // namespace plait
