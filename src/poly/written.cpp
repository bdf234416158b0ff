#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "poly/check_algorithm.h"
#include "poly/order.h"
#include "poly/products.h"
#include "poly/witness.h"
#include "support/budget.h"

namespace plait {
namespace {

constexpr size_t kMostDemandPaths = 2000;
constexpr int64_t kFewestPhases = 6;
constexpr int64_t kStepsForOneArray = 100'000;

class WrittenProof {
 public:
  // With `left_out`, it judges only that statement's array, as if the statement were not there.
  explicit WrittenProof(const Algorithm& algorithm, const Statement* left_out = nullptr)
      : algorithm_(algorithm), solver_(algorithm.signature), left_out_(left_out) {
    for (const Statement& statement : algorithm.statements) {
      if (&statement != left_out) writers_[statement.buffer].push_back(&statement);
    }
  }

  void run() {
    const auto is_judged = [&](const std::string& name) { return left_out_ == nullptr || name == left_out_->buffer; };
    for (const Statement& statement : algorithm_.statements) {
      for (const StatementRead& read : reads_in(statement)) {
        const BufferKind kind = algorithm_.buffers.at(read.load->name).kind;
        const bool follows_start = statement.has_start && read.load == statement.target();
        if ((kind == BufferKind::Output || kind == BufferKind::Var) && !follows_start && is_judged(read.load->name))
          placing_errors(statement.where, [&] { check_read(statement, read); });
      }
    }
    for (const auto& [name, buffer] : algorithm_.buffers) {
      if (buffer.kind == BufferKind::Output && is_judged(name))
        placing_errors(buffer.where, [&] { check_output(buffer); });
    }
  }

 private:
  ExprMap<Expr> fresh_names(const Exprs& vars) {
    ExprMap<Expr> names;
    const std::string suffix = fmt::format("'{}", ++copies_);
    for (const Expr& var : vars) names[var] = variable(var->name + suffix);
    return names;
  }

  // The writes of `cell`; with a reader, only those before it.
  std::vector<Exists> writes_of(const std::string& buffer, const Exprs& cell, const Statement* reader) {
    std::vector<Exists> writes;
    for (const Statement* writer : writers_[buffer]) {
      const bool is_later =
          reader != nullptr && writer->order > reader->order && loops_in_common(*writer, *reader) == 0;
      if (is_later || are_other_cells(writer->indices, cell)) continue;
      writes.push_back(write_of(*writer, cell, reader, 0));
      // One write of the whole array, before the reader, spares the solver the rest.
      const bool is_earlier =
          reader == nullptr || (loops_in_common(*writer, *reader) == 0 && writer->order < reader->order);
      if (is_earlier && writer->writes_all) return {{.condition = boolean(true)}};
      if (is_earlier && fills(*writer)) return {writes.back()};
      // Data is unknown in other iterations, but in the reader's own it is the same unknown for both.
      const bool has_data = !is_affine(both(inside(writer->loops), writer->condition)) ||
                            !std::ranges::all_of(writer->indices, is_affine);
      for (size_t same = has_data && reader != nullptr ? loops_in_common(*writer, *reader) : 0; same > 0; --same)
        writes.push_back(write_of(*writer, cell, reader, same));
    }
    return writes;
  }

  // Those of one statement, in the reader's iteration of the first `same` loops.
  Exists write_of(const Statement& writer, const Exprs& cell, const Statement* reader, size_t same) {
    const Exprs own = variables_of(std::span(writer.loops).subspan(same));
    const ExprMap<Expr> names = fresh_names(own);
    const Exprs at = substitute(variables_of(writer.loops), names);
    const Expr earlier =
        reader == nullptr ? boolean(true) : precedes(writer, at, *reader, variables_of(reader->loops), false);
    const Expr runs = substitute(both(inside(writer.loops), writer.condition), names);
    size_t shared = 0;
    const Exprs written = substitute(dated_indices(writer, reader, shared), names);
    const Expr together =
        shared == 0 ? boolean(true) : all_equal(std::span(at).first(shared), variables_of(reader->loops));
    Exists write{substitute(own, names), all_of({runs, earlier, together})};
    std::vector<Range> loops;
    for (const Range& loop : std::span(writer.loops).subspan(same))
      loops.push_back({names.at(loop.var), substitute(loop.lo, names), substitute(loop.hi, names)});
    ExprMap<Expr> solved;
    for (size_t d = 0; d < cell.size(); ++d) {
      const Expr index = writer.indices[d].is(Op::Checked) ? as_unwrapped(written[d]) : written[d];
      const Digits digits = digits_of(substitute(index, solved), cell[d], loops, algorithm_.signature);
      write.condition = both(digits.condition, write.condition);
      solved.insert(digits.values.begin(), digits.values.end());
      if (!is_true(digits.facts)) facts_.push_back(digits.facts);
    }
    write.condition = substitute(write.condition, solved);
    return write;
  }

  // Where many statements write an array in turns, as a[n * i + 1] and so on do, `condition` once for each remainder of
  // the last index. Each case then meets few of them.
  std::vector<std::pair<Expr, Exprs>> phases(const Expr& condition, const std::string& buffer, const Exprs& cell) {
    int64_t period = 0;
    for (const Statement* writer : cell.empty() ? std::vector<const Statement*>() : writers_[buffer]) {
      for (const Linear::Term& term : Linear(writer->indices.back()).terms) period = std::gcd(period, term.factor);
    }
    if (period < kFewestPhases || period > std::ssize(writers_[buffer]) || !is_affine(cell.back()))
      return {{condition, cell}};
    std::vector<std::pair<Expr, Exprs>> cases;
    for (int64_t phase = 0; phase < period; ++phase) {
      Exprs own = cell;
      own.back() = variable("#round") * period + phase;
      if (const Expr is_it = eq(own.back(), cell.back()); !is_false(is_it))
        cases.emplace_back(both(condition, is_it), own);
    }
    return cases;
  }

  // Whether `condition` can hold with `cell` unwritten.
  Question unwritten(const Expr& condition, const std::string& buffer, const Exprs& cell, const Statement* reader) {
    std::vector<Exists> writes = writes_of(buffer, cell, reader);
    return {both(condition, all_of(std::exchange(facts_, {}))), std::move(writes)};
  }

  // In how many outer loops `writer` and `reader` must be at one iteration for `array` not to change between them.
  // Nothing if it may change even then. With no reader, that is until the kernel ends.
  std::optional<size_t> steady_within(const std::string& array, const Statement& writer, const Statement* reader) {
    size_t depth = 0;
    for (const Statement* change : writers_[array]) {
      if (change->order >= writer.order && (reader == nullptr || change->order < reader->order)) return std::nullopt;
      depth = std::max(
          {depth, loops_in_common(*change, writer), reader != nullptr ? loops_in_common(*change, *reader) : 0});
    }
    return depth <= (reader != nullptr ? loops_in_common(writer, *reader) : 0) ? std::optional(depth) : std::nullopt;
  }

  // The writer's indices. What they read is the same unknown as the reader's only if it stays the same from the one to
  // the other, within one iteration of `shared` loops.
  Exprs dated_indices(const Statement& writer, const Statement* reader, size_t& shared) {
    const auto with_date = [&](const Expr& e) {
      if (!e.is(Op::Load) || !algorithm_.buffers.at(e->name).is_mutable()) return e;
      const auto depth = steady_within(e->name, writer, reader);
      shared = std::max(shared, depth.value_or(0));
      return depth ? e : dated(e, static_cast<int64_t>(copies_));
    };
    Exprs indices = writer.indices;
    for (Expr& index : indices) {
      // The solver takes a check to pass, even in iterations where the writer does not run.
      if (index.is(Op::Checked)) index = Expr(index[0]);
      if (contains(index, Op::Load)) index = rewrite(index, with_date);
    }
    return indices;
  }

  [[nodiscard]] bool fills(const Statement& writer) const {
    const Buffer& array = algorithm_.buffers.at(writer.buffer);
    return writer.outer == array.leading.size() && writer.covers(array);
  }

  // That some assignment needs the let `name` at `point`.
  Expr demanded(const std::string& name, const Exprs& point) {
    Exprs ways;
    for (const Statement& reader : algorithm_.statements) {
      for (const StatementRead& read : reads_in(reader)) {
        if (read.load->name != name || reader.buffer == name) continue;
        if (++paths_ > kMostDemandPaths) return boolean(true);
        Exprs vars = variables_of(reader.loops);
        for (const Range& fold : read.folds) vars.push_back(fold.var);
        const ExprMap<Expr> names = fresh_names(vars);
        const bool is_let = algorithm_.buffers.at(reader.buffer).kind == BufferKind::Let;
        ways.push_back(all_of({substitute(happens(reader, read), names),
                               all_equal(substitute(indices_of(read.load), names), point),
                               is_let ? demanded(reader.buffer, substitute(reader.indices, names)) : boolean(true)}));
      }
    }
    return any_of(ways);
  }

  static Expr happens(const Statement& statement, const StatementRead& read) {
    const bool in_value = read.loops == statement.loops.size() && !reads(statement.condition, read.load->name);
    return all_of({inside(std::span(statement.loops).first(read.loops)), inside(read.folds), read.condition,
                   in_value ? statement.condition : boolean(true)});
  }

  void check_read(const Statement& statement, const StatementRead& read) {
    const Expr runs = both(happens(statement, read), all_of(algorithm_.buffers.at(statement.buffer).defined_where));
    for (const auto& [condition, cell] : phases(runs, read.load->name, indices_of(read.load)))
      check_read(statement, read, condition, cell);
  }

  // A checked index may be too tangled for the solver, which can still tell that all that passes the check is written.
  bool is_written_wherever_checked(const Statement& statement, const Read& read, Expr condition, Exprs cell) {
    const Buffer& array = algorithm_.buffers.at(read.load->name);
    if (!array.leading.empty() || !contains(read.load, Op::Checked)) return false;
    for (size_t d = 0; d < cell.size(); ++d) {
      if (!cell[d].is(Op::Checked)) continue;
      cell[d] = variable(fmt::format("#cell{}", d));
      condition = both(condition, within(cell[d], 0, array.extents[d]));
    }
    return !solver_.possible(unwritten(condition, array.name, cell, &statement));
  }

  void check_read(const Statement& statement, const StatementRead& read, const Expr& condition, const Exprs& cell) {
    const Buffer& own = algorithm_.buffers.at(statement.buffer);
    Question question = unwritten(condition, read.load->name, cell, &statement);
    if (!solver_.possible(question) || is_written_wherever_checked(statement, read, condition, cell)) return;
    // A let may cover unwritten cells, so long as nobody uses its value there.
    if (own.kind == BufferKind::Let)
      question.condition = both(question.condition, demanded(own.name, statement.indices));
    const auto point = solver_.example(question);
    if (!point) return;
    Witness witness = witness_at(*point, algorithm_.signature, algorithm_.buffers.at(read.load->name), cell);
    witness.iterations = {iteration_at(*point, statement, variables_of(statement.loops))};
    const auto place = algorithm_.places.find(read.load);
    Error error(ErrorKind::Bounds, fmt::format("{} can be read before it is written", witness.array),
                place == algorithm_.places.end() ? statement.where : place->second,
                "give it a value first, or make it an inout argument");
    error.notes = {fmt::format("{} reads {}, which nothing is sure to have written{}.", describe(witness.iterations[0]),
                               describe_cell(witness), describe_sizes(witness))};
    error.witness = std::move(witness);
    throw std::move(error);
  }

  void check_output(const Buffer& output) {
    std::vector<Range> cells;
    for (size_t d = 0; d < output.extents.size(); ++d)
      cells.push_back({variable(fmt::format("#cell{}", d)), 0, output.extents[d]});
    for (const auto& [condition, cell] : phases(inside(cells), output.name, variables_of(cells)))
      check_output(output, condition, cell);
  }

  void check_output(const Buffer& output, const Expr& condition, const Exprs& cell) {
    const auto point = solver_.example(unwritten(condition, output.name, cell, nullptr));
    if (!point) return;
    Witness witness = witness_at(*point, algorithm_.signature, output, cell);
    Error error(ErrorKind::Bounds, fmt::format("the output {} is not written in full", output.name), output.where,
                "give every cell a value first, or make it an inout argument");
    error.notes = {fmt::format("Nothing is sure to write {}{}.", describe_cell(witness), describe_sizes(witness))};
    error.witness = std::move(witness);
    throw std::move(error);
  }

  const Algorithm& algorithm_;
  Solver solver_;
  const Statement* left_out_;
  std::map<std::string, std::vector<const Statement*>> writers_;
  Exprs facts_;  // about the digits in the writes that have been listed
  size_t copies_ = 0;
  size_t paths_ = 0;
};

}  // namespace

void prove_written(const Algorithm& algorithm) {
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  WrittenProof(algorithm).run();
}

bool is_written_without(const Algorithm& algorithm, const Statement& statement) {
  try {
    const WorkBudget budget(kStepsForOneArray);
    WrittenProof(algorithm, &statement).run();
    return true;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Bounds && error.kind != ErrorKind::Limit) throw;
    return false;
  }
}

}  // namespace plait
