// An elimination that exchanges rows runs in blocks of steps too. The columns past a block wait for its end, where
// their updates are a matrix product. Meanwhile each row keeps its multipliers, which travel with it in an exchange.
// Every element keeps the order of its updates.
#include <algorithm>

#include "ir/evaluate.h"
#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// No counter reaches this.
constexpr int64_t kPastAllRows = int64_t{1} << 40;

// Whether data is at least some bound, or else so far off that an index check would refuse it.
class LowerBound {
 public:
  explicit LowerBound(const Form& form) : form_(form) {}

  bool holds(const Expr& e, const Expr& bound, const Expr& given, Op passed = Op::Var) {
    const auto of = [&](const Expr& part, const Expr& more = boolean(true)) {
      return holds(part, bound, both(given, exact_part(more)), passed);
    };
    if (e.is(Op::Const)) {
      const int64_t value = passed == Op::Cast ? wrap_integer(Scalar::I32, e->value) : e->value;
      return (passed == Op::Cast ? e->value == INT64_MAX : value >= kPastAllRows) ||
             (value > -kPastAllRows && form_.implies(given, le(bound, value)));
    }
    if (e.scalar() == Scalar::Index && is_exact(e)) return form_.implies(given, le(bound, e));
    if (e.is(Op::Var)) return assumed_.contains(e) && form_.implies(given, le(bound, assumed_.at(e)));
    if (e.is(Op::Opaque) || e.is(Op::Checked)) return of(e[0]);
    if (e.is(Op::Select)) return of(e[1], e[0]) && of(e[2], is_exact(e[0]) ? negate(e[0]) : boolean(true));
    if (e.is(Op::Min) || e.is(Op::Max)) return std::ranges::all_of(e->args, of);
    if (e.is(Op::Reduce)) {
      if (!of(e[4]) || !assumed_.emplace(e[3], bound).second) return false;
      const bool is_kept = of(e[5], within(e[0], e[1], e[2]));
      assumed_.erase(e[3]);
      return is_kept;
    }
    if (e.is(Op::Load)) return holds_in_array(e, bound, given, passed);
    // The mark of a search that found nothing stays out of range if it is shifted or narrowed, but not if both.
    if (e.is(Op::Cast) && !is_float(e[0].scalar())) {
      if (e.scalar() == Scalar::I64 || e.scalar() == Scalar::Index) return of(e[0]);
      return e.scalar() == Scalar::I32 && passed != Op::Add && holds(e[0], bound, given, Op::Cast);
    }
    for (size_t i = 0; i < 2 && e.is(Op::Add) && e.scalar() == Scalar::I64 && passed != Op::Cast; ++i) {
      if (e[i].is(Op::Cast) && e[i][0].scalar() == Scalar::Index && is_exact(e[i][0]))
        return holds(e[1 - i], bound - e[i][0], given, Op::Add);
    }
    return false;
  }

 private:
  bool holds_in_array(const Expr& read, const Expr& bound, const Expr& given, Op passed) {
    const Buffer& array = form_.buffer(read->name);
    if ((array.kind != BufferKind::Output && !array.is_internal()) ||
        !std::ranges::all_of(indices_of(read), is_exact) || std::ranges::count(open_, read->name) > 0)
      return false;
    open_.push_back(read->name);
    const auto writes_enough = [&](const Statement& writer) {
      if (writer.buffer != read->name) return true;
      ExprMap<Expr> cell;
      for (const Range& loop : writer.loops) cell[loop.var] = variable(loop.var->name + "#" + read->name);
      for (size_t d = 0; d < writer.indices.size(); ++d) {
        if (std::ranges::count(writer.loops, writer.indices[d], &Range::var) == 0) return false;
        cell[writer.indices[d]] = read[d];
      }
      return holds(substitute(writer.value, cell), bound,
                   both(given, substitute(exact_part(form_.domain(writer)), cell)), passed);
    };
    const bool all = std::ranges::all_of(form_.statements(), writes_enough);
    open_.pop_back();
    return all;
  }

  const Form& form_;
  ExprMap<Expr> assumed_;          // the bounds of the totals of the reductions around
  std::vector<std::string> open_;  // the arrays whose writers are being followed
};

// `update_` is a[i, j] = f(a[i, j], multiplier, a[k, j]) in the rows below k, or the same with rows for columns.
class Elimination {
 public:
  Elimination(Form& form, size_t position, size_t row)
      : form_(form),
        body_(form.body_of_loop(position, 0)),
        update_(form.statements()[position]),
        shared_(form.shared_depth(position)),
        row_(row),
        steps_(update_.loops[0]) {}

  bool run() {
    if (!find_update() || !find_copies()) return false;
    blocks_ = {variable(form_.unique(plain_name(steps_.var->name) + "_block")), steps_.lo / kBlockSteps,
               divide_up(steps_.hi, kBlockSteps)};
    corner_ = blocks_.var * kBlockSteps;
    first_ = steps_.lo == 0 ? corner_ : max(corner_, steps_.lo);
    last_ = min(corner_ + kBlockSteps, steps_.hi);
    multipliers_ = add_var(plain_name(update_.stage) + "_multipliers", {blocks_.var}, {rows_.hi, kBlockSteps});
    Statements made;
    for (const Statement& statement : body_) {
      if (std::ranges::count(copies_, &statement) > 0) made.push_back(twin_of(statement));
      if (&statement == &update_) made.push_back(keep_multipliers());
      Statement& own = made.emplace_back(statement);
      if (&statement != &update_) continue;
      own.stage = form_.unique(plain_name(own.stage) + "_near");
      std::ranges::find(own.loops, columns_.var, &Range::var)->hi = min(columns_.hi, corner_ + kBlockSteps);
    }
    put_in_blocks(made);
    made.push_back(waiting_updates(true));
    if (row_ == 1) transpose_own_rows(made);
    made.push_back(waiting_updates(false));
    Statements& all = form_.statements();
    const auto place = all.begin() + (body_.data() - all.data());
    all.insert(all.erase(place, place + std::ssize(body_)), made.begin(), made.end());
    form_.tidy();
    return true;
  }

 private:
  [[nodiscard]] Exprs cell(const Expr& row, const Expr& column) const {
    return row_ == 0 ? Exprs{row, column} : Exprs{column, row};
  }
  [[nodiscard]] Expr element(const Expr& row, const Expr& column) const {
    return load(update_.buffer, update_.value.scalar(), cell(row, column));
  }

  // Then no copy and no update of the block is empty.
  [[nodiscard]] Expr has_waiting_columns() const { return lt(corner_ + kBlockSteps, columns_.hi); }

  bool find_update() {
    const Expr& k = steps_.var;
    const auto own = std::span(update_.loops).subspan(1);
    const auto rows = std::ranges::find(own, update_.indices[row_], &Range::var);
    const auto columns = std::ranges::find(own, update_.indices[1 - row_], &Range::var);
    if (rows == own.end() || columns == own.end() || rows == columns || steps_.reversed) return false;
    rows_ = *rows;
    columns_ = *columns;
    const Expr points = inside(update_.loops);
    if (!is_exact(form_.domain(update_)) || !form_.implies(points, update_.condition) || form_.is_risky(update_) ||
        shared_ > static_cast<size_t>(1 + (columns - own.begin())) || rows_.lo != k + 1 ||
        rows_.hi != form_.buffer(update_.buffer).extents[row_] || (columns_.lo != k && columns_.lo != k + 1) ||
        !is_steady(columns_.hi) || form_.is_impossible({both(points, lt(steps_.lo + (2 * kBlockSteps), k))}))
      return false;
    Exprs parts;
    bool is_plain = true;
    visit(update_.value, [&](const Expr& e) {
      if (e == update_.target() || e == element(k, columns_.var)) return false;
      if (!mentions(e, columns_.var) && (mentions_any(e, {k, rows_.var}) || contains(e, Op::Load))) parts.push_back(e);
      is_plain = is_plain && !(mentions(e, columns_.var) && (e.is(Op::Load) || e.is(Op::Var) || e.is(Op::Reduce)));
      return mentions(e, columns_.var);
    });
    if (!is_plain || parts.size() != 1 || parts[0].scalar() != update_.value.scalar() ||
        contains(update_.value, Op::Select) || contains(update_.value, Op::Reduce))
      return false;
    multiplier_ = parts[0];
    // The update must not change its own multiplier.
    return std::ranges::all_of(reads_in(multiplier_), [&](const Read& read) {
      return read.load->name != update_.buffer ||
             (read.load[1 - row_] == k && (columns_.lo != k || read.load[row_] == k));
    });
  }

  // Whether `access` is to a whole row that still gets updates, or to a temporary for one.
  bool is_whole_row(const Expr& access, const Statement& copy) {
    const Expr& j = copy.loops[1].var;
    if (!access.is(Op::Load)) return false;
    if (access->name != update_.buffer)
      return form_.buffer(access->name).leading == Exprs{steps_.var} && indices_of(access) == Exprs{steps_.var, j};
    const Expr& row = access[row_];
    return access[1 - row_] == j && !mentions(row, j) && !reads(row, update_.buffer) &&
           LowerBound(form_).holds(row, steps_.var, inside({&steps_, 1}));
  }

  // The copy of its multipliers is made wherever its condition holds, so that must be where it is needed.
  [[nodiscard]] bool is_always_read(const Statement& let) const {
    return std::ranges::any_of(body_, [&](const Statement& reader) {
      return reads(reader.value, let.buffer) && (reader.condition == let.condition || is_true(reader.condition));
    });
  }

  bool is_copy(const Statement& statement) {
    if (statement.loops.size() != 2 || &statement > &update_ || !is_whole_row(statement.target(), statement) ||
        !is_whole_row(statement.value, statement) || form_.shared_depth(&statement - form_.statements().data()) > 1)
      return false;
    const Range& columns = statement.loops[1];
    return !mentions(statement.condition, columns.var) && !reads(statement.condition, update_.buffer) &&
           (form_.is_let(statement) ? is_always_read(statement)
                                    : (is_exact(inside({&columns, 1})) && columns.hi == columns_.hi &&
                                       form_.implies(inside({&steps_, 1}), le(columns.lo, steps_.var + 1))));
  }

  // All else in a step must keep to the columns that are done.
  bool find_copies() {
    std::set<std::string> temporaries;
    bool has_exchange = false;
    for (const Statement& statement : body_) {
      if (!is_copy(statement)) continue;
      copies_.push_back(&statement);
      temporaries.insert({statement.buffer, statement.value->name});
      has_exchange =
          has_exchange || contains(statement.target(), Op::Opaque) || contains(statement.target(), Op::Checked);
    }
    temporaries.erase(update_.buffer);
    const auto is_apart = [&](const Statement& statement) {
      const bool is_known = std::ranges::count(copies_, &statement) > 0;
      return std::ranges::all_of(accesses_in(statement), [&](const StatementRead& access) {
        if (temporaries.contains(access.load->name))
          return is_known && (access.load == statement.value || access.load == statement.target());
        if (access.load->name != update_.buffer || is_known || &statement == &update_) return true;
        const Expr& column = access.load[1 - row_];
        return is_exact(column) && form_.implies(exact_part(form_.domain(statement, access)), le(column, steps_.var));
      });
    };
    return has_exchange && std::ranges::all_of(body_, is_apart);
  }

  std::string add_var(const std::string& base, const Exprs& leading, const Exprs& extents) {
    const std::string name = form_.unique(base);
    form_.algorithm.buffers[name] = {.name = name,
                                     .scalar = update_.value.scalar(),
                                     .kind = BufferKind::Var,
                                     .leading = leading,
                                     .dimensions = extents.size() == 1 ? std::vector<std::string>{"column"}
                                                                       : std::vector<std::string>{"row", "column"},
                                     .extents = extents,
                                     .where = update_.where};
    return name;
  }

  [[nodiscard]] Expr multiplier(const Expr& row, const Expr& step) const {
    return load(multipliers_, update_.value.scalar(), {blocks_.var, row, step - corner_});
  }

  static Statement assignment(Statement like, const Expr& target, const Expr& value) {
    like.buffer = target->name;
    like.indices = indices_of(target);
    like.value = value;
    like.pure = like.loops.size();
    like.used_where = boolean(true);
    return like;
  }

  // The same copy, of the multipliers that the block has so far.
  Statement twin_of(Statement copy) {
    const Expr step = form_.new_loop(steps_.var);
    const auto twin = [&](const Expr& access) {
      if (access->name == update_.buffer) return multiplier(access[row_], step);
      std::string& name = twins_[access->name];
      if (name.empty()) name = add_var(plain_name(access->name) + "_multipliers", {steps_.var}, {kBlockSteps});
      return load(name, access.scalar(), {steps_.var, step - corner_});
    };
    copy.stage = form_.unique(plain_name(copy.stage) + "_multipliers");
    copy.loops[1] = {step, first_, steps_.var};
    copy.condition = both(has_waiting_columns(), copy.condition);
    return assignment(copy, twin(copy.target()), twin(copy.value));
  }

  Statement keep_multipliers() {
    Statement keep = update_;
    const Expr row = shared_ > 1 ? rows_.var : form_.new_loop(rows_.var);
    keep.stage = multipliers_;
    keep.loops = {steps_, {row, rows_.lo, rows_.hi, rows_.reversed}};
    keep.outer = shared_;
    keep.condition = has_waiting_columns();
    return assignment(keep, multiplier(row, steps_.var), substitute(multiplier_, rows_.var, row));
  }

  void put_in_blocks(Statements& step) {
    std::set<std::string> locals;
    for (auto& [name, array] : form_.algorithm.buffers) {
      if (array.leading.empty() || array.leading[0] != steps_.var) continue;
      array.leading.insert(array.leading.begin(), blocks_.var);
      locals.insert(name);
    }
    const auto in_block = [&](const Expr& e) {
      if (!e.is(Op::Load) || !locals.contains(e->name)) return e;
      Exprs indices = indices_of(e);
      indices.insert(indices.begin(), blocks_.var);
      return load(e->name, e.scalar(), indices);
    };
    for (Statement& statement : step) {
      rewrite(statement, in_block);
      if (locals.contains(statement.buffer)) statement.indices.insert(statement.indices.begin(), blocks_.var);
      statement.loops[0] = {steps_.var, first_, last_};
      statement.loops.insert(statement.loops.begin(), blocks_);
      ++statement.outer;
      ++statement.pure;
    }
  }

  // Those of the block's own rows, or those of the rows below it.
  Statement waiting_updates(bool is_of_own_rows) {
    const Expr end = corner_ + kBlockSteps;
    const Range k{form_.new_loop(steps_.var), first_, last_};
    const Range i{form_.new_loop(rows_.var), is_of_own_rows ? first_ + 1 : 0,
                  is_of_own_rows ? min(end, rows_.hi) : rows_.hi - end};
    const Range j{form_.new_loop(columns_.var), 0, columns_.hi - end};
    const Expr row = is_of_own_rows ? i.var : i.var + end;
    const Expr target = element(row, j.var + end);
    Statement update =
        assignment(update_, target,
                   substitute(update_.value, {{multiplier_, multiplier(row, k.var)},
                                              {update_.target(), target},
                                              {element(steps_.var, columns_.var), element(k.var, j.var + end)}}));
    update.loops = {blocks_, row_ == 0 ? i : j, row_ == 0 ? j : i, k};
    if (is_of_own_rows) {
      update.stage = form_.unique(plain_name(update.stage) + "_rows");
      update.loops = {blocks_, k, {i.var, k.var + 1, i.hi}, j};
    }
    update.pure = update.loops.size();
    update.outer = is_of_own_rows ? 2 : update.pure;
    update.condition = boolean(true);
    return update;
  }

  // The last of `made` would wait for its own stores along the lanes, so it works on a transposed copy.
  void transpose_own_rows(Statements& made) {
    const Expr end = corner_ + kBlockSteps;
    const std::string name =
        add_var(plain_name(update_.stage) + "_transposed", {blocks_.var}, {kBlockSteps, max(columns_.hi - end, 0)});
    const auto in_copy = [&](const Expr& e) {
      return e.is(Op::Load) && e->name == update_.buffer
                 ? load(name, e.scalar(), {blocks_.var, e[1] - corner_, e[0] - end})
                 : e;
    };
    const auto copy = [&](bool is_back) {
      const Range i{form_.new_loop(rows_.var), first_, min(end, rows_.hi)};
      const Range j{form_.new_loop(columns_.var), 0, columns_.hi - end};
      Statement like = made.back();
      like.stage = form_.unique(plain_name(name) + (is_back ? "_out" : "_in"));
      like.loops = {blocks_, is_back ? j : i, is_back ? i : j};
      like.outer = 1;
      like.combine.reset();
      like.reorderable = false;
      const Expr own = element(i.var, j.var + end);
      return is_back ? assignment(like, own, in_copy(own)) : assignment(like, in_copy(own), own);
    };
    made.back() = assignment(made.back(), in_copy(made.back().target()), plait::rewrite(made.back().value, in_copy));
    made.insert(made.end() - 1, copy(false));
    made.push_back(copy(true));
  }

  Form& form_;
  const std::span<const Statement> body_;
  const Statement& update_;
  size_t shared_;  // how many of its loops hold other statements
  size_t row_;     // the dimension along which rows are exchanged
  Range steps_;
  Range rows_;
  Range columns_;
  Expr multiplier_;
  std::vector<const Statement*> copies_;
  Range blocks_;
  Expr corner_;
  Expr first_;  // the steps of a block
  Expr last_;
  std::string multipliers_;
  std::map<std::string, std::string> twins_;
};

}  // namespace

void block_pivoted_steps(Form& form) {
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statement& each = form.statements()[position];
    const Buffer& array = form.buffer(each.buffer);
    if (each.loops.size() == 3 && array.leading.empty() && array.extents.size() == 2 && !form.is_let(each) &&
        form.shared_depth(position) > 0 && !Elimination(form, position, 0).run())
      Elimination(form, position, 1).run();
  }
}

}  // namespace plait::normal
