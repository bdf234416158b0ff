#include "autoschedule/draft.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/index.h"
#include "lower/gpu/lower.h"
#include "lower/passes.h"
#include "model/model.h"
#include "normalize/normalize.h"
#include "normalize/polynomial.h"
#include "poly/proof.h"
#include "schedule/build_nest.h"
#include "schedule/directives.h"

namespace plait {
namespace {

// A count, not a clock, so that one kernel always gets one schedule.
constexpr int kProofsOfASmallKernel = 120;

// Every loop as long as it typically is, whichever tests stand around it.
std::map<double, std::vector<LoopSketch>> measured_loops(Problem& problem) {
  Nest nest = build_nest(problem.algorithm, {});
  rewrite(nest.body,
          [](Stmt stmt) { return stmt.as<If>() != nullptr ? std::move(stmt.as<If>()->body) : only(std::move(stmt)); });
  std::map<double, std::vector<LoopSketch>> loops;
  Survey found = survey(nest, problem.typical);
  problem.arrays = std::move(found.arrays);
  problem.sizes = std::move(found.sizes);
  for (const SurveyedStore& store : found.stores) {
    const Statement& statement = store.store->origin->statement;
    for (size_t i = 0; i < statement.loops.size(); ++i) {
      const Expr& var = statement.loops[i].var;
      const Range& stated = statement.loops[i];
      const For& loop = *store.loops[i].loop;
      const auto length = constant_difference(stated.lo ? stated.hi : loop.hi, stated.lo ? stated.lo : loop.lo);
      const bool is_pure =
          std::ranges::any_of(statement.indices, [&](const Expr& index) { return mentions(index, var); });
      const auto moves_bounds = [&](const SurveyedLoop& outer) {
        return mentions(loop.lo + loop.hi * 2, outer.loop->var);
      };
      const bool is_fixed =
          store.store->origin->iterators[i] == loop.var && std::ranges::none_of(store.loops, moves_bounds);
      loops[statement.order].push_back(
          {var, plain_name(var->name), std::max(length ? static_cast<double>(*length) : store.loops[i].trips, 1.0),
           length.has_value(), is_pure, is_fixed ? Range{var, loop.lo, loop.hi} : Range{var}, store.loops[i].middle});
    }
    loops.try_emplace(statement.order);
  }
  return loops;
}

Expr with_short_reductions_written_out(const Expr& whole) {
  if (!contains(whole, Op::Reduce)) return whole;
  return rewrite(whole, [](const Expr& e) {
    const auto length = e.is(Op::Reduce) ? constant_difference(e[2], e[1]) : std::nullopt;
    if (length.value_or(kUnbounded) > kLongestWrittenOutReduction || e->height > 100) return e;
    Expr total = e[4];
    for (int64_t i = 0; i < length; ++i) total = substitute(e[5], {{e[0], e[1] + i}, {e[3], total}});
    return total;
  });
}

// Lower is better: what one step of `loop` costs the loads and the store, were it the lanes.
double lane_cost(const Sketch& sketch, size_t position) {
  const LoopSketch& loop = sketch.loops[position];
  const auto inner = std::span(sketch.loops).subspan(position + 1);
  const auto cost_of = [&](const Expr& access, double weight) {
    Stride stride = stride_along(access, loop.var);
    // Channels that follow it are interleaved, not far apart.
    const Exprs cell = indices_of(access);
    const auto is_channel = [&](const LoopSketch& other) {
      return is_short(other) && mentions(cell.back(), other.var);
    };
    if (stride == Stride::Long && cell.size() > 1 && !contains(access[cell.size() - 2], Op::Load) &&
        mentions(cell[cell.size() - 2], loop.var) &&
        (cell.back().is(Op::Const) || std::ranges::any_of(inner, is_channel))) {
      stride = Stride::Short;
    }
    return stride == Stride::Long ? 6 * weight : stride == Stride::Short ? 2 * weight : 1;
  };
  double cost = cost_of(sketch.statement->target(), sketch.is_reduction() ? 0.3 : 1.5);
  for (const Expr& read : sketch.loads) cost += cost_of(read, 1);
  return cost * (loop.trips < 8 ? 8 / loop.trips : 1) * (loop.is_pure ? 1 : 1.2);
}

}  // namespace

double Sketch::points(size_t from) const {
  double count = 1;
  for (size_t i = from; i < loops.size(); ++i) count *= loops[i].trips;
  return count;
}

double Sketch::work(size_t from) const { return points(from) * (operations + static_cast<double>(loads.size()) + 1); }

Exprs Sketch::variables(size_t count) const {
  Exprs vars;
  for (const LoopSketch& loop : std::span(loops).first(count)) vars.push_back(loop.var);
  return vars;
}

int64_t Sketch::loads_of(const std::string& buffer) const {
  return std::ranges::count(loads, buffer, [](const Expr& read) { return read->name; });
}

bool Sketch::is_reduction() const { return updates && !std::ranges::all_of(loops, &LoopSketch::is_pure); }

bool Sketch::writes(const std::string& buffer) const {
  return statement->buffer == buffer || std::ranges::count(siblings, buffer, &Statement::buffer) > 0;
}

std::vector<Read> Sketch::reads() const {
  std::vector<Read> all = reads_in(value);
  if (start_value) std::ranges::move(reads_in(start_value), std::back_inserter(all));
  return all;
}

Exprs Sketch::accesses() const {
  Exprs all = loads;
  for (const Read& read : start_value ? reads_in(start_value) : std::vector<Read>()) all.push_back(read.load);
  all.push_back(statement->target());
  return all;
}

void Sketch::set_value(const Expr& whole_value) {
  const Expr e = value = with_short_reductions_written_out(whole_value);
  operations = operations_in(e);
  loads.clear();
  for (const Read& read : reads_in(e)) {
    if (read.load == statement->target()) {
      updates = true;
    } else if (std::ranges::count(loads, read.load) == 0) {
      loads.push_back(read.load);
    }
  }
  Statement whole = *statement;
  whole.value = e;
  sources.clear();
  for (const Read& read : reads_in(whole)) sources.insert(read.load->name);
  for (const Read& read : start_value ? reads_in(start_value) : std::vector<Read>()) sources.insert(read.load->name);
}

Stride stride_along(const Expr& load, const Expr& var) {
  const Exprs cell = indices_of(load);
  if (!mentions(load, var)) return Stride::None;
  const auto moving = std::ranges::find_if(cell, [&](const Expr& index) { return mentions(index, var); });
  if (moving + 1 != cell.end()) return Stride::Long;
  // A clamp or a halving keeps neighbours together, and so does an offset that data gives.
  int64_t step = 0;
  const normal::Polynomial sum(*moving);
  for (const auto& [factors, number] : sum.terms()) {
    const auto moves = [&](const Expr& factor) { return mentions(factor, var); };
    const auto factor = std::ranges::find_if(factors, moves);
    if (factor == factors.end()) continue;
    if (factors.size() > 1 || contains(*factor, Op::Load)) return Stride::Long;
    step += std::abs(number);
  }
  return step == 1 ? Stride::Unit : step <= 4 ? Stride::Short : Stride::Long;
}

std::optional<size_t> dimension_along(const Expr& load, const Expr& var, const Exprs& around) {
  ExprMap<Expr> still;
  for (const Expr& outer : around) still[outer] = 0;
  const Exprs cell = substitute(indices_of(load), still);
  const auto along = std::ranges::find_if(cell, [&](const Expr& e) { return constant_difference(e, var).has_value(); });
  return along == cell.end() ? std::nullopt : std::optional<size_t>(along - cell.begin());
}

std::optional<size_t> densest_loop(const Sketch& sketch, size_t from) {
  std::optional<size_t> best;
  for (size_t i = from; i < sketch.loops.size(); ++i) {
    const LoopSketch& loop = sketch.loops[i];
    if ((!loop.is_pure && !sketch.statement->steps_take_lanes()) || (loop.is_constant && loop.trips < kShortLoop))
      continue;
    if (!best || lane_cost(sketch, i) <= lane_cost(sketch, *best)) best = i;
  }
  return best;
}

std::shared_ptr<const Algorithm> form_to_schedule(const Algorithm& written) {
  auto normal = normalized(written);
  return normal ? std::make_shared<Algorithm>(*std::move(normal)) : std::make_shared<Algorithm>(written);
}

Problem::Problem(std::shared_ptr<const Algorithm> subject, const Target& target, TypicalSizes sizes)
    : held(std::move(subject)),
      algorithm(*held),
      target(target),
      typical(std::move(sizes)),
      proofs_left(kProofsOfASmallKernel * 8 / std::max(static_cast<int>(algorithm.statements.size()), 8)) {
  auto loops = measured_loops(*this);
  std::set<std::string> ahead;
  for (const auto& [name, buffer] : algorithm.buffers) {
    if (buffer.is_known_ahead) ahead.insert(name);
  }
  for (const Statement& statement : algorithm.statements) {
    if (statement.is_start || !loops.contains(statement.order)) continue;
    Sketch& sketch = sketches.emplace_back(
        Sketch{&statement, statement.has_start ? &statement - 1 : nullptr, statement.stage, loops[statement.order]});
    sketch.is_let = algorithm.buffers.at(statement.buffer).kind == BufferKind::Let;
    sketch.leading = algorithm.buffers.at(statement.buffer).leading.size();
    if (statement.has_start) sketch.start_value = sketch.start->value;
    sketch.set_value(statement.value);
    std::ranges::copy_if(sketch.sources, std::inserter(sketch.inputs, sketch.inputs.end()),
                         [&](const std::string& name) { return algorithm.buffers.at(name).kind == BufferKind::Input; });
    sketch.ahead = ahead;
    const auto is_namesake = [&](const Statement& other) { return !other.is_start && other.stage == statement.stage; };
    const auto is_repeated = [&](const LoopSketch& loop) {
      return std::ranges::count(sketch.loops, loop.name, &LoopSketch::name) > 1;
    };
    sketch.is_named = plain_name(sketch.name) == sketch.name &&
                      std::ranges::count_if(algorithm.statements, is_namesake) == 1 &&
                      std::ranges::none_of(sketch.loops, is_repeated);
    work += sketch.work();
  }
}

bool Problem::accepts(const Directives& directives) {
  const std::string text = to_string(directives);
  if (const auto known = verdicts.find(text); known != verdicts.end()) return known->second;
  if (proofs_left-- <= 0) return false;
  try {
    // A proof that runs away costs one choice, and not the whole search.
    const WorkBudget budget(WorkBudget::left() / 4);
    const Nest nest = build_nest(algorithm, directives);
    // A loop over data that is taken apart from its neighbours needs storage for all that the data could be.
    const auto is_vast = [](const auto& entry) {
      return std::ranges::any_of(entry.second.extents,
                                 [](const Expr& e) { return e.integer().value_or(0) >= INT32_MAX; });
    };
    if (std::ranges::any_of(nest.storage, is_vast) || !is_quickly_proved(nest)) return verdicts[text] = false;
    check_fit(nest, target);
    return verdicts[text] = true;
  } catch (const Error&) {
    return verdicts[text] = false;
  }
}

Draft::Draft(Problem& problem, const Choices& choices, int caution)
    : problem(problem), target(problem.target), caution(caution), sketches(problem.sketches), choices_(choices) {
  if (problem.algorithm.is_normal) add(problem.algorithm.signature.name, "normalize");
  if (problem.algorithm.parts > 1) directives[0].arguments.push_back({problem.algorithm.parts});
  for (const auto& [name, buffer] : problem.algorithm.buffers) names_.insert(plain_name(name));
  for (const Size& size : problem.algorithm.signature.sizes) names_.insert(size.name);
  for (const Parameter& parameter : problem.algorithm.signature.parameters) names_.insert(parameter.name);
  for (const Sketch& sketch : sketches) {
    names_.insert(sketch.name);
    for (const LoopSketch& loop : sketch.loops) names_.insert(loop.name);
  }
}

void Draft::add(const std::string& stage, const std::string& directive, std::vector<Directive::Value> arguments) {
  Directive& added = directives.emplace_back(Directive{.stage = stage, .name = directive});
  for (Directive::Value& value : arguments) added.arguments.push_back({std::move(value)});
  if (!directive.starts_with("compute_") && !directive.starts_with("store_")) return;
  // Siblings share their loops, but each is placed and stored by itself.
  const auto leader = std::ranges::find(sketches, stage, &Sketch::name);
  if (leader == sketches.end() || directive == "compute_with") return;
  for (const Statement* sibling : leader->siblings)
    directives.emplace_back(Directive(directives.back())).stage = sibling->stage;
}

void Draft::reorder(const std::string& stage, const std::vector<std::string>& loops) {
  if (loops.size() > 1) add(stage, "reorder", {loops.begin(), loops.end()});
}

bool Draft::attempt(const std::function<void()>& edit) {
  const size_t before = directives.size();
  const std::set<std::string> names = names_;
  edit();
  if (directives.size() == before || is_trusting_ || problem.accepts(directives)) return true;
  directives.resize(before);
  if (planned_ > before) plan_.reset();
  names_ = names;
  return false;
}

bool Draft::attempt_together(const std::function<bool()>& edit) {
  const std::vector<Sketch> before = sketches;
  if (attempt([&] {
        const bool was_trusting = std::exchange(is_trusting_, true);
        edit();
        is_trusting_ = was_trusting;
      }))
    return true;
  for (size_t i = 0; i < sketches.size(); ++i) sketches[i].is_scheduled = before[i].is_scheduled;
  return edit();
}

bool Draft::attempt_on(const Sketch& sketch, size_t from, const std::function<void()>& edit) {
  if (problem.is_wary || from < sketch.statement->outer || !std::ranges::all_of(sketch.statement->indices, is_affine))
    return attempt(edit);
  edit();
  return true;
}

int64_t Draft::choose(const std::string& knob, std::vector<int64_t> values, double gain) {
  const int64_t chosen = choices_.contains(knob) ? choices_.at(knob) : values[0];
  if (std::ranges::count(knobs, knob, &Knob::name) == 0) knobs.push_back({knob, std::move(values), gain});
  return chosen;
}

std::string Draft::fresh(const std::string& base) {
  std::string stem = plain_name(base);
  std::ranges::replace(stem, '.', '_');
  std::string name = stem;
  for (int number = 2; !names_.insert(name).second; ++number) name = stem + std::to_string(number);
  return name;
}

Plan& Draft::plan() const {
  const auto moves = [](const Directive& each) { return each.name == "inline" || each.name.starts_with("compute_"); };
  // A plan is made knowing which stages will move.
  if (!plan_ || std::ranges::any_of(std::span(directives).subspan(planned_), moves)) {
    plan_ = std::make_unique<Plan>(problem.algorithm, directives);
    planned_ = 0;
  }
  std::unique_ptr<Plan> growing = std::move(plan_);
  for (; planned_ < directives.size(); ++planned_) apply_directive(*growing, directives[planned_]);
  return *(plan_ = std::move(growing));
}

size_t Draft::shared_depth(const Sketch& sketch) const {
  if (sketch.statement->outer == 0) return 0;
  Plan& plan = this->plan();
  const Exprs loops = plan.stage(sketch.name, {}).body.variables();
  return std::ranges::count_if(
      loops, [&](const Expr& loop) { return plan.stages_in(loop).size() > 1 + sketch.siblings.size(); });
}

bool Draft::is_threaded(const Sketch& sketch) const {
  if (sketch.statement->outer == 0) return false;
  Plan& plan = this->plan();
  return std::ranges::any_of(plan.stage(sketch.name, {}).body.variables(),
                             [&](const Expr& loop) { return plan.marks[loop].kind == LoopKind::Parallel; });
}

std::vector<Sketch*> Draft::readers_of(const Sketch& producer) {
  std::vector<Sketch*> readers;
  for (Sketch& sketch : sketches) {
    if (&sketch == &producer || sketch.is_inlined || sketch.statement->order < producer.statement->order) continue;
    if (std::ranges::any_of(sketch.sources, [&](const std::string& name) { return producer.writes(name); }))
      readers.push_back(&sketch);
  }
  return readers;
}

std::optional<std::string> Draft::copy_dimension(const Expr& read, const Expr& var, const Exprs& around) const {
  const Buffer& source = problem.algorithm.buffers.at(read->name);
  const auto found = dimension_along(read, var, around);
  if (!found || *found < source.leading.size() || plain_name(source.name) != source.name ||
      !std::ranges::all_of(indices_of(read), is_affine))
    return std::nullopt;
  return "d" + std::to_string(*found - source.leading.size());
}

bool Draft::rows_collide(const Expr& read) const {
  const Buffer& array = problem.algorithm.buffers.at(read->name);
  return array.is_argument() && array.rank() > 1 &&
         Iteration{problem.typical.usual, problem.typical.own}.value(array.extents.back()) * bytes_of(array.scalar) %
                 kCacheWayBytes ==
             0;
}

// One vector of the narrowest element in memory, and no more than four of the widest value.
int64_t Draft::lanes(const Sketch& sketch) const {
  int narrowest = bytes_of(sketch.value.scalar());
  int widest = narrowest;
  for (const Expr& read : sketch.loads) {
    const bool is_test = read.scalar() == Scalar::Bool && !problem.algorithm.buffers.at(read->name).leading.empty();
    if (!is_test) narrowest = std::min(narrowest, bytes_of(read.scalar()));
  }
  visit(sketch.value, [&](const Expr& node) {
    if (node.scalar() != Scalar::Index && !node.is(Op::Const)) widest = std::max(widest, bytes_of(node.scalar()));
    return !node.is(Op::Load);
  });
  return std::min(target.vector_bytes / narrowest, 4 * target.vector_bytes / widest);
}

bool Draft::is_worth_threads(double instructions, double steps) {
  instructions *= std::clamp(steps / 2, 1.0, kStepsOfAStart);
  const int64_t usual = instructions >= kLeastParallelInstructions ? 1 : 0;
  const bool is_close = instructions > kLeastParallelInstructions / 8 && instructions < kLeastParallelInstructions * 8;
  return target.threads > 1 &&
         (is_close ? choose(usual != 0 ? "kernel.threaded" : "small.threaded", {usual, 1 - usual}) : usual) != 0;
}

}  // namespace plait
