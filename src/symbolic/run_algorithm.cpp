// The algorithm from top to bottom. A let is evaluated where it is read, on the arrays as they were where it stands.
#include <fmt/format.h>

#include <memory>
#include <utility>

#include "ir/exits.h"
#include "symbolic/runs.h"

namespace plait::symbolic {
namespace {

class AlgorithmRun final : public Evaluator {
 public:
  AlgorithmRun(const Algorithm& algorithm, Algebra& algebra, int64_t most_steps)
      : Evaluator(algebra, true, most_steps), algorithm_(algorithm) {
    for (const auto& [name, buffer] : algorithm.buffers) {
      slot_of_buffer(name);
      buffers_.push_back(&buffer);
    }
    for (const Statement& statement : algorithm.statements) prepare(statement);
  }

  void run(Call& call) {
    for (const auto& [name, value] : call.scalars) variables_[slot_of_variable(name)].assign(1, value);
    state_.resize(buffers_.size());
    for (size_t slot = 0; slot < buffers_.size(); ++slot) {
      const Buffer& buffer = *buffers_[slot];
      if (buffer.is_argument()) state_[slot].array = std::make_shared<TermArray>(call.arrays.at(buffer.name));
      if (buffer.kind != BufferKind::Table) continue;
      state_[slot].array = fresh_array(buffer);
      std::ranges::transform(buffer.table, state_[slot].array->elements.begin(), Term::constant);
    }
    run(0, steps_.size(), 0);
    for (auto& [name, array] : call.arrays) array = *state_[slot_of_buffer(name)].array;
  }

 private:
  struct Step {
    const Statement* statement;
    size_t buffer;
    size_t loops;  // those that run here; a let's own do not
    Code* value;
    Code* condition;
    std::vector<Code*> indices;
    std::vector<std::array<Code*, 4>> ranges;
    std::vector<size_t> sources;
  };
  struct Definition;
  // An array is copied when it is written while a let still sees it.
  struct Holding {
    std::shared_ptr<TermArray> array;
    std::shared_ptr<Definition> let;
    Shape iteration;  // that a var's elements belong to
  };
  struct Definition {
    const Step* step;
    std::vector<Holding> state;
    std::map<Shape, Term> known;
  };

  void prepare(const Statement& statement) {
    const bool is_let = algorithm_.buffers.at(statement.buffer).kind == BufferKind::Let;
    if (is_let && statement.is_start) return;
    const Statement* start = statement.has_start ? &statement - 1 : nullptr;
    const bool is_fold = is_let || statement.value.is(Op::Tree);
    Step step{&statement, slot_of_buffer(statement.buffer),
              is_let    ? statement.outer
              : is_fold ? statement.pure
                        : statement.loops.size(),
              &compile(is_fold ? as_expression(start, statement) : statement.value), &compile(statement.condition)};
    for (const Expr& each : statement.indices) step.indices.push_back(&compile(each));
    for (const Range& loop : std::span(statement.loops).first(step.loops))
      step.ranges.push_back({&compile(loop.var), &compile(loop.lo), &compile(loop.hi), &compile(going_of(loop.hi))});
    for (const StatementRead& each : reads_in(statement)) {
      if (each.load->name != statement.buffer) step.sources.push_back(slot_of_buffer(each.load->name));
    }
    steps_.push_back(std::move(step));
  }

  std::shared_ptr<TermArray> fresh_array(const Buffer& buffer) {
    auto array = std::make_shared<TermArray>();
    int64_t count = 1;
    for (const Expr& extent : buffer.extents) {
      array->shape.push_back(std::max<int64_t>(index(compile(extent)), 0));
      if (__builtin_mul_overflow(count, array->shape.back(), &count)) count = INT64_MAX;
    }
    spend(count);
    array->elements.assign(count, junk(buffer.scalar, 0));
    return array;
  }

  void run(size_t first, size_t last, size_t depth) {
    while (first < last) {
      if (steps_[first].loops == depth) {
        execute(steps_[first++]);
        continue;
      }
      const auto [counter, lo_code, hi_code, going] = steps_[first].ranges[depth];
      size_t stop = first + 1;
      while (stop < last && steps_[stop].loops > depth && steps_[stop].ranges[depth][0] == counter) ++stop;
      const int64_t lo = index(*lo_code);
      const int64_t hi = index(*hi_code);
      const bool is_reversed = steps_[first].statement->loops[depth].reversed;
      for (int64_t i = lo; i < hi && index(*going) != 0; ++i) {
        spend();
        variables_[counter->slot].assign(1, Term::constant(is_reversed ? hi - 1 - (i - lo) : i));
        note_change();
        run(first, stop, depth + 1);
      }
      first = stop;
    }
  }

  void execute(const Step& step) {
    if (index(*step.condition) == 0) return;
    const Buffer& buffer = *buffers_[step.buffer];
    Holding& own = state_[step.buffer];
    if (buffer.kind == BufferKind::Let) {
      own.let = std::make_shared<Definition>(Definition{&step, std::vector<Holding>(state_.size())});
      for (const size_t source : step.sources) own.let->state[source] = state_[source];
      return note_change();
    }
    const std::span indices(step.indices);
    if (const Shape iteration = values_of(indices.first(buffer.leading.size()));
        !own.array || iteration != own.iteration)
      own = {fresh_array(buffer), nullptr, iteration};
    const int64_t position = locate(buffer, *own.array, indices.subspan(buffer.leading.size()));
    const Term value = scalar(*step.value);
    if (own.array.use_count() > 1) {
      spend(std::ssize(own.array->elements) / 16);
      own.array = std::make_shared<TermArray>(*own.array);
    }
    own.array->elements[position] = value;
    note_change();
  }

  Shape values_of(std::span<Code* const> indices) {
    Shape values;
    for (Code* each : indices) values.push_back(index(*each));
    return values;
  }

  int64_t locate(const Buffer& buffer, const TermArray& array, std::span<Code* const> indices) {
    int64_t position = 0;
    for (size_t d = 0; d < indices.size(); ++d) {
      const int64_t at = index(*indices[d]);
      if (at < 0 || at >= array.shape[d])
        throw Failure{fmt::format("index {} is outside dimension {} of {}", at, d, plain_name(buffer.name))};
      position = (position * array.shape[d]) + at;
    }
    return position;
  }

  Term read(Code& code, size_t /*lane*/) override {
    const Buffer& buffer = *buffers_[code.slot];
    const auto indices = std::span(code.args).first(code.args.size() - 1).subspan(buffer.leading.size());
    const Holding& holding = (*visible_)[code.slot];
    if (buffer.kind == BufferKind::Let && holding.let) return value_at(*holding.let, values_of(indices));
    return holding.array ? holding.array->elements[locate(buffer, *holding.array, indices)] : junk(buffer.scalar, 0);
  }

  Term value_at(Definition& let, const Shape& point) {
    if (const auto found = let.known.find(point); found != let.known.end()) return found->second;
    const auto own = std::span(let.step->indices).last(point.size());
    for (size_t d = 0; d < point.size(); ++d) variables_[own[d]->slot].assign(1, Term::constant(point[d]));
    const std::vector<Holding>* outside = std::exchange(visible_, &let.state);
    note_change();
    const Term value = scalar(*let.step->value);
    visible_ = outside;
    note_change();
    return let.known[point] = value;
  }

  int64_t field(const Node& /*node*/) override { throw Fault{"an algorithm reads an array's descriptor"}; }

  const Algorithm& algorithm_;
  std::vector<const Buffer*> buffers_;
  std::vector<Step> steps_;
  std::vector<Holding> state_;
  const std::vector<Holding>* visible_ = &state_;
};

}  // namespace

void run_algorithm(const Algorithm& algorithm, Algebra& algebra, int64_t most_steps, Call& call) {
  AlgorithmRun(algorithm, algebra, most_steps).run(call);
}

}  // namespace plait::symbolic
