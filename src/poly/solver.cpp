#include "poly/solver.h"

#include <isl/aff.h>
#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/point.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <thread>

#include "ir/index.h"
#include "poly/formula.h"
#include "poly/refute.h"
#include "support/budget.h"
#include "support/error.h"
#include "support/profile.h"

namespace plait {
namespace {

constexpr int64_t kStepsPerQuestion = 10000000;
constexpr size_t kLongConjunction = 32;
constexpr uint64_t kRefutedCellsPerStep = 64;
constexpr int kMostCases = 20000;
constexpr int kMostPieces = 400;
constexpr time_t kLongestQuestionSeconds = 5;

[[noreturn]] void out_of_budget() {
  throw Error(ErrorKind::Limit, "the proof needs more work than the solver's budget allows", {},
              "give the sizes with --size, or use fewer splits that do not divide each other");
}

// isl's quota counts operations, and removing a quantifier can make each one slow without end. This is the backstop. It
// goes by the processor time of the thread that asks, so a busy machine changes nothing.
class Deadline {
 public:
  explicit Deadline(isl_ctx* isl) {
    clockid_t clock{};
    pthread_getcpuclockid(pthread_self(), &clock);
    watcher_ =
        std::jthread([isl, clock, end = seconds_of(clock) + kLongestQuestionSeconds](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          while (!stop.stop_requested() && seconds_of(clock) <= end)
            std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(250), [] { return false; });
          if (!stop.stop_requested()) isl_ctx_abort(isl);
        });
  }

 private:
  static time_t seconds_of(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return now.tv_sec;
  }

  std::jthread watcher_;
};

// Roughly, and no more than the quota. isl keeps its count to itself, but an allocation fails once that is too high.
int64_t operations_used(isl_ctx* isl) {
  const uint64_t quota = isl_ctx_get_max_operations(isl);
  for (uint64_t guess = 64; guess < quota; guess += guess / 2) {
    isl_ctx_set_max_operations(isl, guess);
    isl_val* probe = isl_val_zero(isl);
    if (probe == nullptr) continue;
    isl_val_free(probe);
    return static_cast<int64_t>(guess);
  }
  return static_cast<int64_t>(quota);
}

// Owns an isl object. Every failure inside isl, the quota included, shows as a null result.
template <typename T, T* (*Free)(T*)>
class Owned {
 public:
  Owned(T* object) : object_(object) {  // NOLINT(google-explicit-constructor)
    if (object == nullptr) out_of_budget();
  }
  [[nodiscard]] T* get() const { return object_.get(); }
  [[nodiscard]] T* take() { return object_.release(); }

 private:
  struct Deleter {
    void operator()(T* object) const { Free(object); }
  };
  std::unique_ptr<T, Deleter> object_;
};

using BasicSet = Owned<isl_basic_set, isl_basic_set_free>;
using Set = Owned<isl_set, isl_set_free>;
using Matrix = Owned<isl_mat, isl_mat_free>;

template <typename Work>
auto in_isl(const Work& work) {
  return PassTimes::measure_apart("isl", work);
}

bool truth(isl_bool answer) {
  if (answer == isl_bool_error) out_of_budget();
  return answer == isl_bool_true;
}

int64_t integer(const Owned<isl_val, isl_val_free>& value) {
  if (isl_val_cmp_si(value.get(), INT64_MAX) > 0 || isl_val_cmp_si(value.get(), -INT64_MAX) < 0)
    throw Error(ErrorKind::Limit, "the proof needs numbers of more than 64 bits", {}, "use smaller sizes or factors");
  return isl_val_get_num_si(value.get());
}

// The one value that `parts` leave for `var`: by an equality, or by bounds that are less than its factor apart.
Expr only_value(const Expr& var, const Exprs& parts, bool by_division) {
  for (const Expr& part : parts) {
    if (!part.is(by_division ? Op::NonNeg : Op::IsZero)) continue;
    const int64_t factor = factor_of(part[0], var).value_or(0);
    if (!by_division && std::abs(factor) == 1) return var - part[0] * factor;
    const auto closes_in = [&](const Expr& other) {
      return other.is(Op::NonNeg) && constant_difference(part[0], -other[0]).value_or(-factor) < -factor;
    };
    if (by_division && factor < 0 && std::ranges::any_of(parts, closes_in)) return (part[0] - var * factor) / -factor;
  }
  return {};
}

// Removes the quantified variables that can have only one value. Unknowns that depend on those then depend on free
// variables instead.
Exists solved(Exists exists, bool by_division) {
  const Exprs parts = conjuncts(by_division ? expand_extremes(exists.condition) : exists.condition);
  for (const bool divides : {false, by_division}) {
    for (size_t i = exists.vars.size(); i-- > 0;) {
      const Expr value = only_value(exists.vars[i], parts, divides);
      if (!value) continue;
      exists.condition = substitute(exists.condition, exists.vars[i], value);
      exists.vars.erase(exists.vars.begin() + static_cast<ptrdiff_t>(i));
      return solved(std::move(exists), by_division);
    }
  }
  return exists;
}

// Strikes from each clause the alternatives that a plain test among the others denies, which may leave a plain test.
// The search would branch on them: a chain of cases has a clause for each, which repeats the tests of those before it.
Expr propagated(const Exprs& conditions) {
  const Exprs clauses = conjuncts(all_of(conditions));
  if (conditions.size() == 1 && clauses.size() < kLongConjunction) return conditions[0];
  ExprSet denied;
  for (const Expr& clause : clauses) {
    if (!clause.is(Op::Or)) denied.insert(negate(clause));
  }
  Exprs kept;
  for (const Expr& clause : clauses) {
    Exprs open = disjuncts(clause);
    std::erase_if(open, [&](const Expr& test) { return denied.contains(test); });
    if (open.empty()) return boolean(false);
    if (open.size() == 1) denied.insert(negate(open[0]));
    kept.push_back(any_of(open));
  }
  // The search takes the choices in this order, and the exceptions are what usually settles it.
  std::ranges::rotate(kept, kept.begin() + std::min(std::ssize(conjuncts(conditions[0])), std::ssize(kept)));
  return all_of(kept);
}

// An exception with no quantifier left joins the condition, where the search need not list all of its pieces.
Question with_fewer_exceptions(const Question& question) {
  Question result;
  Exprs conditions = {question.condition};
  for (const Exists& exists : question.unless) {
    const Exists rest = solved(exists, true);
    if (mentions_any(rest.condition, rest.vars)) {
      result.unless.push_back(exists);
    } else {
      conditions.push_back(negate(rest.condition));
    }
  }
  result.condition = propagated(conditions);
  return result;
}

Expr as_condition(isl_basic_set* set, Exprs atoms) {
  for (Expr& atom : atoms) atom = atom.scalar() == Scalar::Bool ? select(atom, 1, 0) : atom;
  for (int i = 0; i < isl_basic_set_dim(set, isl_dim_div); ++i) {
    const Owned<isl_aff, isl_aff_free> div = isl_basic_set_get_div(set, i);
    const int64_t divisor = integer(isl_aff_get_denominator_val(div.get()));
    const auto scaled = [&](isl_val* value) { return integer(isl_val_mul_ui(value, divisor)); };
    Expr numerator = scaled(isl_aff_get_constant_val(div.get()));
    const int dimensions = isl_basic_set_dim(set, isl_dim_set);
    for (int j = 0; j < dimensions + i; ++j) {
      const bool is_div = j >= dimensions;
      numerator =
          numerator + atoms[j] * scaled(isl_aff_get_coefficient_val(div.get(), is_div ? isl_dim_div : isl_dim_in,
                                                                    is_div ? j - dimensions : j));
    }
    atoms.push_back(numerator / divisor);
  }
  atoms.emplace_back(1);
  Exprs conditions;
  for (const bool equalities : {true, false}) {
    const Matrix rows = (equalities ? isl_basic_set_equalities_matrix : isl_basic_set_inequalities_matrix)(
        set, isl_dim_param, isl_dim_set, isl_dim_div, isl_dim_cst);
    for (int row = 0; row < isl_mat_rows(rows.get()); ++row) {
      Linear sum;
      for (size_t j = 0; j < atoms.size(); ++j)
        sum.add(atoms[j], integer(isl_mat_get_element_val(rows.get(), row, static_cast<int>(j))));
      conditions.push_back(apply(equalities ? Op::IsZero : Op::NonNeg, {sum.expr()}));
    }
  }
  return all_of(conditions);
}

}  // namespace

struct Solver::Context {
  Context() {
    if (isl == nullptr) throw std::bad_alloc();
    isl_options_set_on_error(isl, ISL_ON_ERROR_CONTINUE);
  }
  ~Context() { isl_ctx_free(isl); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  isl_ctx* isl = isl_ctx_alloc();
};

class Solver::Query {
 public:
  Query(const Solver& solver, const Question& question, bool keeps_extremes = true) : isl_(solver.context_->isl) {
    isl_ctx_reset_error(isl_);
    isl_ctx_resume(isl_);
    isl_ctx_reset_operations(isl_);
    size_t most_bound = 0;
    outer_.sizes = solver.sizes_;
    for (const Expr& size : solver.sizes_) outer_.column(size);
    outer_.add(solver.given_, formula_);
    outer_.add(question.condition, formula_);
    for (const Exists& exists : question.unless) {
      const Exists rest = solved(exists, false);
      if (is_false(rest.condition)) continue;
      auto& [inner, formula] = exceptions_.emplace_back(Linearizer(&outer_, rest.vars), Formula());
      inner.keeps_outer_extremes = keeps_extremes;
      inner.add(rest.condition, formula);
      checks_early_ = checks_early_ || inner.has_named_extremes;
      most_bound = std::max(most_bound, inner.atoms().size());
    }
    // An operation is an allocation or a pivot, and a pivot is slower in more dimensions.
    steps_per_operation_ = 1 + static_cast<int64_t>((outer_.atoms().size() + most_bound) / 5);
    isl_ctx_set_max_operations(isl_, std::max<int64_t>(WorkBudget::left() / steps_per_operation_, 1));
  }

  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  // A question that met the deadline costs all that it had, so that a compilation cannot wait for many of them.
  ~Query() {
    if (isl_ctx_aborted(isl_) != 0) {
      WorkBudget::charge(WorkBudget::left());
    } else if (has_used_isl_) {
      WorkBudget::charge(operations_used(isl_) * steps_per_operation_);
    }
  }

  // Some of the points that answer the question; none if the answer is no.
  std::optional<Set> search(bool keep_points) {
    std::optional<Set> found;
    std::optional<Set> excluded;
    std::optional<Deadline> deadline;
    const auto is_excluded = [&](const Set& points) {
      if (!deadline) deadline.emplace(isl_);
      if (!excluded) excluded = all_exceptions();
      return truth(isl_set_is_subset(points.get(), excluded->get()));
    };
    const Visitor visitor = [&](BasicSet piece) {
      Set points = isl_set_from_basic_set(piece.take());
      if (!exceptions_.empty()) {
        if (is_excluded(points)) return true;
        if (keep_points) points = isl_set_subtract(points.take(), excluded->take());
      }
      found = std::move(points);
      return false;
    };
    const Visitor is_settled = [&](BasicSet piece) { return is_excluded(isl_set_from_basic_set(piece.take())); };
    for_each_piece(outer_.atoms().size(), {&formula_, &outer_.definitions()}, visitor,
                   checks_early_ ? is_settled : Visitor());
    return found;
  }

  Point smallest(const Set& points) const {
    const Deadline deadline(isl_);
    const Exprs& atoms = outer_.atoms();
    Set chosen = isl_set_copy(points.get());
    for (int reach = 4; reach < 1 << 24; reach *= 4) {
      Set near = isl_set_copy(points.get());
      for (unsigned i = 0; i < atoms.size(); ++i) {
        near =
            isl_set_upper_bound_si(isl_set_lower_bound_si(near.take(), isl_dim_set, i, -reach), isl_dim_set, i, reach);
      }
      if (truth(isl_set_is_empty(near.get()))) continue;
      chosen = isl_set_lexmin(near.take());
      break;
    }
    const Owned<isl_point, isl_point_free> point = isl_set_sample_point(chosen.take());
    ExprMap<Expr> values;
    for (size_t i = 0; i < atoms.size(); ++i) {
      values[atoms[i]] = constant(atoms[i].scalar(),
                                  integer(isl_point_get_coordinate_val(point.get(), isl_dim_set, static_cast<int>(i))));
    }
    return Point(std::move(values));
  }

  // The exceptions as a condition, given the rest of the question.
  Expr exceptions_as_condition() {
    const Deadline deadline(isl_);
    Formula convex{.rows = formula_.rows};
    convex.rows.insert(convex.rows.end(), outer_.definitions().rows.begin(), outer_.definitions().rows.end());
    isl_set* given = isl_set_from_basic_set(rows_as_set(outer_.atoms().size(), {&convex}).take());
    const Set set = isl_set_compute_divs(isl_set_coalesce(isl_set_gist(all_exceptions().take(), given)));
    const Owned<isl_basic_set_list, isl_basic_set_list_free> pieces = isl_set_get_basic_set_list(set.get());
    Exprs alternatives;
    for (int i = 0; i < isl_basic_set_list_size(pieces.get()); ++i) {
      alternatives.push_back(as_condition(BasicSet(isl_basic_set_list_get_at(pieces.get(), i)).get(), outer_.atoms()));
    }
    return any_of(alternatives);
  }

 private:
  using Formulas = std::vector<const Formula*>;
  using Choices = std::vector<const std::vector<Formula>*>;
  using Visitor = std::function<bool(BasicSet)>;

  [[nodiscard]] size_t position(size_t column) const {
    return column >= Linearizer::kInner ? column - Linearizer::kInner + outer_.atoms().size() : column;
  }

  [[nodiscard]] BasicSet rows_as_set(size_t width, const Formulas& formulas) const {
    has_used_isl_ = true;
    const auto matrix = [&](bool equalities) {
      std::vector<const Row*> rows;
      for (const Formula* formula : formulas) {
        for (const Row& row : formula->rows) {
          if (row.is_equality == equalities) rows.push_back(&row);
        }
      }
      isl_mat* result = isl_mat_add_zero_rows(isl_mat_alloc(isl_, 0, width + 1), rows.size());
      for (size_t i = 0; i < rows.size(); ++i) {
        const auto set = [&](size_t column, int64_t value) {
          const auto row = static_cast<int>(i);
          const auto at = static_cast<int>(column);
          result = value == static_cast<int>(value)
                       ? isl_mat_set_element_si(result, row, at, static_cast<int>(value))
                       : isl_mat_set_element_val(result, row, at, isl_val_int_from_si(isl_, value));
        };
        set(0, rows[i]->offset);
        for (const auto& [column, factor] : rows[i]->factors) {
          set(1 + position(column), factor);
        }
      }
      return result;
    };
    return isl_basic_set_from_constraint_matrices(isl_space_set_alloc(isl_, 0, width), matrix(true), matrix(false),
                                                  isl_dim_cst, isl_dim_param, isl_dim_set, isl_dim_div);
  }

  // Visits the convex pieces that are not empty, until the visitor returns false. What `is_settled` is not cut further.
  void for_each_piece(size_t width, const Formulas& formulas, const Visitor& visitor,
                      const Visitor& is_settled = {}) const {
    Choices choices;
    for (const Formula* formula : formulas) {
      for (const auto& choice : formula->choices) choices.push_back(&choice);
    }
    std::ranges::reverse(choices);
    descend(width, formulas, choices, visitor, is_settled);
  }

  bool descend(size_t width, const Formulas& taken, Choices open, const Visitor& visitor,
               const Visitor& is_settled) const {
    if (++cases_ > kMostCases) out_of_budget();
    uint64_t cells = 0;
    const bool is_empty = is_refuted(taken, width, [this](size_t column) { return position(column); }, cells);
    WorkBudget::spend(static_cast<int64_t>(cells / kRefutedCellsPerStep) + 1);
    if (is_empty) return true;
    if (open.empty()) {
      return in_isl([&] {
        BasicSet piece = rows_as_set(width, taken);
        missed_ = truth(isl_basic_set_is_empty(piece.get()));
        return missed_ || visitor(std::move(piece));
      });
    }
    if (is_settled && in_isl([&] { return is_settled(rows_as_set(width, taken)); })) {
      missed_ = false;
      return true;
    }
    // Choices that have led to dead ends go first, so that those which do not matter are seldom split on.
    const auto next =
        std::ranges::max_element(open.rbegin(), open.rend(), {}, [this](const auto* each) { return dead_ends_[each]; });
    const std::vector<Formula>& choice = **next;
    open.erase(std::next(next).base());
    const int before = cases_;
    for (const Formula& alternative : choice) {
      Choices more = open;
      for (const auto& inner : alternative.choices) more.push_back(&inner);
      Formulas longer = taken;
      longer.push_back(&alternative);
      if (!descend(width, longer, std::move(more), visitor, is_settled)) return false;
      // What the quick test missed below, it may have missed here already.
      missed_ = missed_ && in_isl([&] { return truth(isl_basic_set_is_empty(rows_as_set(width, taken).get())); });
      if (missed_) break;
    }
    if (cases_ - before <= std::ssize(choice)) dead_ends_[&choice] = cases_;
    return true;
  }

  [[nodiscard]] Set all_exceptions() const {
    const size_t free = outer_.atoms().size();
    Set all = isl_set_empty(isl_space_set_alloc(isl_, 0, free));
    for (const auto& [inner, formula] : exceptions_) {
      const size_t bound = inner.atoms().size();
      for_each_piece(free + bound, {&formula, &inner.definitions()}, [&](BasicSet piece) {
        if (isl_set_n_basic_set(all.get()) > kMostPieces) out_of_budget();
        all = isl_set_union(all.take(),
                            isl_set_from_basic_set(isl_basic_set_project_out(piece.take(), isl_dim_set, free, bound)));
        return true;
      });
    }
    return isl_set_compute_divs(all.take());
  }

  WorkBudget budget_{kStepsPerQuestion};
  isl_ctx* isl_;
  int64_t steps_per_operation_ = 1;
  bool checks_early_ = false;
  mutable int cases_ = 0;
  mutable bool has_used_isl_ = false;
  mutable std::unordered_map<const std::vector<Formula>*, int> dead_ends_;  // when each choice last was one
  mutable bool missed_ = false;  // the last case was empty, and only isl saw it
  Linearizer outer_;
  Formula formula_;
  std::vector<std::pair<Linearizer, Formula>> exceptions_;
};

int64_t Point::operator()(const Expr& index) const {
  const Expr known = rewrite(substitute(index, values_), [](const Expr& e) {
    return e.is(Op::Var) || e.is(Op::Load) ? constant(e.scalar(), 0) : e.is(Op::Checked) ? e[0] : e;
  });
  return known.integer().value_or(0);
}

std::vector<int64_t> Point::operator()(const Exprs& indices) const {
  std::vector<int64_t> values;
  values.reserve(indices.size());
  for (const Expr& index : indices) values.push_back((*this)(index));
  return values;
}

Solver::Solver(const Signature& signature) : given_(signature.preconditions()), context_(std::make_unique<Context>()) {
  for (const Size& size : signature.sizes) {
    if (size.value.is(Op::Var)) sizes_.push_back(size.value);
  }
}

Solver::~Solver() = default;

bool Solver::possible(const Question& question) const {
  if (is_false(question.condition)) return false;
  const Question whole = with_fewer_exceptions(question);
  try {
    return Query(*this, whole).search(false).has_value();
  } catch (const Error& error) {
    // The ways to miss a region each bring cases of their own, and asked apart they do not multiply.
    Exprs parts = conjuncts(whole.condition);
    const auto widest = std::ranges::max_element(parts, {}, [](const Expr& part) { return disjuncts(part).size(); });
    if (error.kind != ErrorKind::Limit || !whole.unless.empty() || widest == parts.end() || !widest->is(Op::Or)) throw;
    return std::ranges::any_of(disjuncts(*widest), [&](const Expr& way) {
      // Spelled out, a bound on a min or a max needs no case for which operand wins.
      *widest = expand_extremes(way);
      return Query(*this, {all_of(parts)}).search(false).has_value();
    });
  }
}

std::optional<Point> Solver::example(const Question& question) const {
  if (is_false(question.condition)) return std::nullopt;
  Query query(*this, with_fewer_exceptions(question));
  const auto points = query.search(finds_examples);
  if (points && !finds_examples) return Point({});
  if (!points) return std::nullopt;
  Point point = in_isl([&] { return query.smallest(*points); });
  point.is_exact = is_affine(both(given_, question.condition)) &&
                   std::ranges::all_of(question.unless, is_affine, &Exists::condition);
  return point;
}

Expr Solver::eliminate(const Exists& exists) const {
  return in_isl([&] { return Query(*this, {boolean(true), {exists}}, false).exceptions_as_condition(); });
}

}  // namespace plait
