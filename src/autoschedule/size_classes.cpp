#include "autoschedule/size_classes.h"

#include <cmath>
#include <numeric>

#include "autoschedule/auto.h"
#include "autoschedule/contraction_shape.h"
#include "autoschedule/portfolio.h"
#include "ir/index.h"
#include "lower/small_sizes.h"
#include "normalize/normalize.h"
#include "schedule/build_nest.h"

namespace plait {
namespace {

// Sizes are taken to be as large as lets a call run for some tens of milliseconds.
constexpr double kMostTypicalWork = 0x1p33;
constexpr double kLeastTypicalWork = 0x1p24;
constexpr int64_t kLeastTypicalSize = 64;
constexpr int64_t kMostTypicalSize = 1 << 18;
constexpr int64_t kSizeInCache = 256;
// Each class is compiled apart, so it must make some call this much faster, and a long kernel gets few.
constexpr double kLeastGain = 1.3;
// The model sees less of what the rules change a plan for, such as packing and waiting for memory.
constexpr double kLeastGainOfAnotherPlan = 1;
constexpr int64_t kMostFixedSize = 3;
constexpr int64_t kShortestLongPeriod = 32;
constexpr int64_t kShortestPeriodOfAGrid = 4;
constexpr size_t kMostClasses = 10;
constexpr size_t kMostStatementsInClasses = 48;

// A size is tried at `typical`, which stands for all up to `most`.
struct Probe {
  int64_t typical;
  int64_t most;
  bool is_of_last_dimension = false;
  bool is_broad = true;  // the others only refine a broad class, and must be clearly better
};
constexpr std::array kProbes =
    std::to_array<Probe>({{64, 448}, {32, 32}, {16, 16, false, false}, {4, 6, false, false}, {3, 3, true}, {1, 1}});

double work_of(const Problem& problem) {
  double work = 0;
  for (const Sketch& sketch : problem.sketches) work += sketch.work();
  return work;
}

// Which loops are cut, moved and marked, whatever the numbers.
std::string plan_of(Directives directives) {
  std::erase_if(directives, [](const Directive& each) { return each.name == "normalize"; });
  for (Directive& directive : directives)
    std::erase_if(directive.arguments,
                  [](const auto& argument) { return std::holds_alternative<int64_t>(argument.value); });
  return to_string(directives);
}

// Borders are far simpler where no clamp is to an empty range, and no index wraps round more than once.
Expr degenerate_calls(const Algorithm& algorithm) {
  const Exprs periods = periods_of(algorithm);
  Exprs tests;
  for (const Size& size : algorithm.signature.sizes) {
    const auto is_clamp = [&](const Expr& index) { return contains(index, Op::Min) && mentions(index, size.value); };
    const auto is_clamped = [&](const Statement& statement) {
      return std::ranges::any_of(reads_in(statement.value), [&](const Read& read) {
        return std::ranges::any_of(indices_of(read.load), is_clamp);
      });
    };
    if (std::ranges::count(periods, size.value) > 0) {
      tests.push_back(lt(size.value, periods.size() > 2 ? kShortestPeriodOfAGrid : kShortestLongPeriod));
    } else if (size.value.is(Op::Var) && std::ranges::any_of(algorithm.statements, is_clamped)) {
      tests.push_back(lt(size.value, 1));
    }
  }
  return algorithm.signature.facts().simplify(any_of(tests));
}

struct Choice {
  Nest nest;
  std::string plan;
};

class Classifier {
 public:
  Classifier(const Algorithm& written, const std::shared_ptr<const Algorithm>& general, const Target& target)
      : degenerate_(degenerate_calls(written)),
        written_(narrowed(written, negate(degenerate_))),
        form_(form_for_calls(written_, general)),
        target_(target),
        small_(small_sizes(build_nest(*form_, {}))) {
    for (const Size& size : written.signature.sizes) {
      if (size.value.is(Op::Var) && !small_.contains(size.value)) open_.push_back(size.value);
    }
    for (const Expr& size : open_) {
      if (is_batch(size)) typical_.own[size] = 1;
    }
    while (typical_.usual > kLeastTypicalSize && work_of(Problem(form_, target, typical_)) > kMostTypicalWork)
      typical_.usual /= 2;
    // A lone size counts samples or rows, of which there are many.
    while (open_.size() == 1 && typical_.usual < kMostTypicalSize &&
           work_of(Problem(form_, target, typical_)) < kLeastTypicalWork)
      typical_.usual *= 4;
  }

  std::vector<SizeClass> run() {
    std::vector<SizeClass> classes = by_strides();
    if (classes.size() == 1) classes = by_shapes();
    const auto is_small = [](const SizeClass& each) { return each.is_small; };
    if (is_false(degenerate_)) return classes;
    // The small calls take the degenerate ones with them, which saves a class.
    if (std::ranges::none_of(classes, is_small))
      classes.insert(classes.begin(), {boolean(false), {kShortestLongPeriod}, true});
    std::ranges::stable_partition(classes, is_small);
    classes[0].condition = either(degenerate_, classes[0].condition);
    return classes;
  }

 private:
  std::vector<SizeClass> by_shapes() {
    Problem problem(form_, target_, typical_);
    if (problem.sketches.empty() || open_.empty()) return {{boolean(true), typical_}};
    const Sketch& hot = *std::ranges::max_element(problem.sketches, {}, [](const Sketch& each) { return each.work(); });
    const int proofs = problem.proofs_left;
    const Directives usual = propose(problem, {}).directives;
    classes_.push_back({boolean(true), typical_});
    choices_.push_back({build_nest(*form_, usual), plan_of(usual)});
    const auto by_work = by_work_of(problem, hot, has_threads(usual));
    const bool is_product = !contraction_shapes(hot, 0, target_).empty() && problem.sketches.size() <= 3;
    if (!is_product) draw_classes(by_work ? by_work->condition : boolean(false));
    // The rules for recurrences need a proof at each step, and know little of thin shapes.
    for (const Probe& probe : proofs - problem.proofs_left <= 2 ? std::span(kProbes) : std::span<const Probe>()) {
      for (const Expr& size : open_) {
        if ((is_product || probe.is_of_last_dimension) && is_worth_probing(hot, size, probe)) try_class(size, probe);
      }
      // A product that is not much larger, and not thin, needs no packing.
      if (&probe == kProbes.data() && by_work && is_product) add_class(larger(*by_work));
    }
    if (by_work) {
      // Only a size that is fixed says more than that the call is small.
      const auto is_fixed = [](const SizeClass& each) { return each.condition.is(Op::IsZero); };
      classes_.insert(std::ranges::find_if_not(classes_, is_fixed), *by_work);
    }
    return std::move(classes_);
  }

  void draw_classes(const Expr& is_small) {
    Exprs windows;
    for (const Size& size : written_.signature.sizes) {
      if (small_.contains(size.value)) windows.push_back(size.value);
    }
    try {
      const WorkBudget budget(WorkBudget::left() / 2);
      std::vector<SizeClass> drawn = portfolio(form_, target_, open_, windows, is_small);
      if (drawn.empty()) return;
      classes_ = std::move(drawn);
      choices_.assign(classes_.size(), choices_[0]);
    } catch (const Error& error) {
      if (error.kind == ErrorKind::Internal) throw;
    }
  }

  // It counts images or matrices, which the code for one then serves at any number.
  [[nodiscard]] bool is_batch(const Expr& size) const {
    bool is_first = false;
    for (const auto& [name, array] : written_.buffers) {
      if (!array.is_argument() || std::ranges::none_of(array.extents, [&](const Expr& e) { return mentions(e, size); }))
        continue;
      const auto is_open = [](const Expr& e) { return !e.is(Op::Const); };
      if (array.extents[0] != size || std::ranges::count(array.extents, size) > 1) return false;
      is_first = is_first || (array.rank() >= 4 && std::ranges::count_if(array.extents, is_open) >= 3);
      if (array.rank() < 4) return false;
    }
    return is_first;
  }

  [[nodiscard]] bool has_product() const {
    const auto is_product = [](const Statement& statement) {
      return statement.combine && statement.loops.size() > statement.pure + 2;
    };
    return std::ranges::any_of(form_->statements, is_product);
  }

  // The size of an input's pixels, if a product's innermost loop runs over it.
  [[nodiscard]] Expr channels() const {
    for (const Statement& statement : form_->statements) {
      const Expr size =
          statement.combine && statement.loops.size() > statement.pure + 2 ? statement.loops.back().hi : Expr();
      if (size && std::ranges::count(open_, size) > 0) return size;
    }
    return {};
  }

  // Indices are affine only once a stride is known, and nearly all are 1 or 2. Most windows are 3 wide, and one of a
  // single element needs no padding.
  [[nodiscard]] std::vector<SizeClass> by_strides() const {
    const auto all_are = [&](bool strides, int64_t value) {
      Exprs tests;
      for (const Size& size : written_.signature.sizes) {
        if (small_.contains(size.value) && (small_.at(size.value) == kTypicalStride) == strides)
          tests.push_back(eq(size.value, value));
      }
      return all_of(tests);
    };
    const bool has_strides = !is_true(all_are(true, 1));
    const bool has_windows = !is_true(all_are(false, 1)) && has_product();
    std::vector<SizeClass> classes;
    const auto add = [&](const Expr& condition) { classes.push_back({condition, typical_}); };
    if (has_strides && has_windows) add(both(all_are(true, 1), all_are(false, 1)));
    for (const int64_t stride : {1, 2}) {
      if (has_windows && (has_strides || stride == 1)) {
        if (const Expr size = channels()) add(both(all_are(true, stride), eq(size, 3)));
        add(both(all_are(true, stride), all_are(false, 3)));
      }
      if (has_strides) add(all_are(true, stride));
    }
    classes.push_back({boolean(true), typical_});
    return classes;
  }

  // For each of its loops that has one, an open size that bounds it.
  [[nodiscard]] Exprs sizes_of(const Sketch& sketch) const {
    Exprs sizes;
    for (size_t i = 0; i < sketch.loops.size(); ++i) {
      const Range& loop = sketch.statement->loops[i].lo ? sketch.statement->loops[i] : sketch.loops[i].range;
      const auto size =
          std::ranges::find_if(open_, [&](const Expr& e) { return loop.lo && mentions(loop.hi + loop.lo * 2, e); });
      if (size != open_.end()) sizes.push_back(*size);
    }
    return sizes;
  }

  // A statement that runs over other sizes than the hottest may be the larger in a call.
  [[nodiscard]] Expr others_are_small(const Problem& problem, Exprs covered) const {
    const Iteration usual{typical_.usual, typical_.own};
    std::vector<const Sketch*> by_work;
    for (const Sketch& sketch : problem.sketches) by_work.push_back(&sketch);
    std::ranges::stable_sort(by_work, std::greater{}, [](const Sketch* each) { return each->work(); });
    Exprs tests;
    for (const Sketch* sketch : by_work) {
      const Exprs sizes = sizes_of(*sketch);
      if (std::ranges::all_of(sizes, [&](const Expr& size) { return std::ranges::count(covered, size) > 0; })) continue;
      const Expr points = std::accumulate(sizes.begin(), sizes.end(), Expr(1), std::multiplies());
      const double limit = 2 * kLeastParallelInstructions / sketch->work() * static_cast<double>(usual.value(points));
      tests.push_back(
          lt(points, static_cast<int64_t>(std::exp2(std::ceil(std::log2(std::clamp(limit, 1.0, 0x1p30)))))));
      covered.insert(covered.end(), sizes.begin(), sizes.end());
    }
    return all_of(tests);
  }

  // The calls with too little work for threads. If the usual call is one of those, the last class gets larger sizes.
  std::optional<SizeClass> by_work_of(const Problem& whole, const Sketch& hot, bool is_threaded) {
    const double work = work_of(whole);
    const Exprs sizes = sizes_of(hot);
    const Expr points = std::accumulate(sizes.begin(), sizes.end(), Expr(1), std::multiplies());
    const auto dimensions = static_cast<double>(
        std::ranges::count_if(sizes, [&](const Expr& size) { return !typical_.own.contains(size); }));
    const Iteration usual{typical_.usual, typical_.own};
    if (dimensions == 0 || target_.threads == 1) return std::nullopt;
    const auto with_points = [&](double count) {
      return TypicalSizes{static_cast<int64_t>(std::pow(count, 1 / dimensions) / 8 + 1) * 8, typical_.own};
    };
    const auto takes_threads = [&](double count) {
      Problem problem(form_, target_, with_points(count));
      return has_threads(propose(problem, {}).directives);
    };
    double limit =
        std::exp2(std::ceil(std::log2(kLeastParallelInstructions / work * static_cast<double>(usual.value(points)))));
    if (limit > 0x1p30 || limit < 1 || (!is_threaded && work >= kLeastParallelInstructions)) return std::nullopt;
    if (!is_threaded) {
      if (!takes_threads(16 * limit)) return std::nullopt;
      classes_.back().typical = with_points(16 * limit);
    }
    // A register tile does its work in fewer instructions.
    for (int doublings = 0; doublings < 3 && is_threaded && hot.is_reduction() && !takes_threads(limit); ++doublings)
      limit *= 2;
    return SizeClass{both(lt(points, static_cast<int64_t>(limit)), others_are_small(whole, sizes)),
                     with_points(limit / (hot.is_reduction() ? 4 : 8)), true};
  }

  [[nodiscard]] static SizeClass larger(SizeClass small) {
    const Expr room = conjuncts(small.condition)[0][0];
    small.condition = non_negative(room + (Linear(room).offset * (kUnpackedWork - 1)));
    // Each of a product's three sizes grows by the cube root of that.
    small.is_small = false;
    small.typical.usual = small.typical.usual * 5 / 2 / 8 * 8;
    return small;
  }

  void add_class(const SizeClass& calls) {
    Problem problem(form_, target_, calls.typical);
    const Directives directives = propose(problem, {}).directives;
    classes_.insert(classes_.begin(), calls);
    choices_.insert(choices_.begin(), {build_nest(*form_, directives), plan_of(directives)});
  }

  // Without a reduction, only the channels of an image change what is best.
  [[nodiscard]] bool is_worth_probing(const Sketch& hot, const Expr& size, const Probe& probe) const {
    size_t rank = 0;
    for (const auto& [name, array] : written_.buffers) {
      if (array.is_argument() && array.rank() > 1 && array.extents.back() == size) rank = std::max(rank, array.rank());
    }
    const auto bounds = [&](const LoopSketch& loop) { return loop.range.hi && mentions(loop.range.hi, size); };
    const auto loops = std::ranges::count_if(hot.loops, bounds);
    const bool is_one_loop = loops == 1;
    // Nobody sums over one element, but for the channels of an image, and a product's blocks suit any depth.
    const bool is_summed = is_one_loop && rank <= 2 && !std::ranges::find_if(hot.loops, bounds)->is_pure;
    if (is_summed && (probe.most == 1 || (&probe == kProbes.data() && hot.statement->pure > 1))) return false;
    // Room is left for the sizes that are fixed, which come last.
    const size_t room = std::min(kMostClasses, kMostStatementsInClasses / form_->statements.size());
    return classes_.size() + (probe.is_broad ? 0 : 2) < room && open_.size() > 1 &&
           (is_one_loop || (loops == 2 && &probe == kProbes.data())) && !typical_.own.contains(size) &&
           probe.typical < typical_.usual && (probe.is_of_last_dimension ? rank > 2 : hot.is_reduction() || rank > 2);
  }

  void try_class(const Expr& size, const Probe& probe) {
    const bool is_fixed = probe.most <= kMostFixedSize;
    SizeClass tried{is_fixed ? eq(size, probe.most) : le(size, probe.most), typical_};
    tried.typical.own[size] = probe.typical;
    // The others grow, so that the call is no small one.
    if (probe.typical < kProbes[0].typical) tried.typical.usual = std::min(2 * typical_.usual, 2 * kTypicalSize);
    const Iteration call{tried.typical.usual, tried.typical.own};
    if (call.value(written_.signature.preconditions()) == 0) return;
    const auto serves = [&](const SizeClass& each) { return call.value(each.condition) != 0; };
    const Choice& serving = choices_[std::ranges::find_if(classes_, serves) - classes_.begin()];
    try {
      Problem problem(is_fixed ? form_to_schedule(narrowed(written_, tried.condition)) : form_, target_, tried.typical);
      const Directives directives = propose(problem, {}).directives;
      // A size that is fixed always saves a few tests, which is no reason for a class.
      if (is_fixed && plan_of(directives) == serving.plan) return;
      Choice choice{build_nest(problem.algorithm, directives), plan_of(directives)};
      const auto gains_at = [&](const TypicalSizes& sizes, double least) {
        return model_of(serving.nest, target_, sizes).seconds >= least * model_of(choice.nest, target_, sizes).seconds;
      };
      // Large arrays hide a poor tile behind their traffic.
      if (!gains_at(tried.typical,
                    choice.plan == serving.plan || !probe.is_broad ? kLeastGain : kLeastGainOfAnotherPlan) &&
          !gains_at({kSizeInCache, tried.typical.own}, kLeastGain))
        return;
      classes_.insert(classes_.begin(), tried);
      choices_.insert(choices_.begin(), std::move(choice));
    } catch (const Error& error) {
      if (error.kind == ErrorKind::Internal) throw;
    }
  }

  Expr degenerate_;
  const Algorithm written_;  // for the other calls
  const std::shared_ptr<const Algorithm> form_;
  const Target& target_;
  ExprMap<int64_t> small_;
  Exprs open_;
  TypicalSizes typical_{2 * kTypicalSize};
  std::vector<SizeClass> classes_;
  std::vector<Choice> choices_;  // one for each class
};

}  // namespace

std::vector<SizeClass> size_classes(const Algorithm& written, const std::shared_ptr<const Algorithm>& form,
                                    const Target& target) {
  const auto is_open = [](const Size& size) { return size.value.is(Op::Var); };
  try {
    const WorkBudget budget(steps_for_phase(written.statements.size()));
    if (target.family != Family::Gpu && std::ranges::any_of(written.signature.sizes, is_open))
      return Classifier(written, form, target).run();
  } catch (const Error& error) {
    // The one class meets the same trouble, and falls back.
    if (error.kind == ErrorKind::Internal) throw;
  }
  return {{boolean(true), {}}};
}

TypicalSizes sizes_of_a_model(const Algorithm& algorithm) {
  constexpr int64_t kTokens = 128;
  // A batch leads arrays of more than rows. What suits one sample suits any number.
  TypicalSizes typical{kTokens};
  Exprs others;
  for (const Size& size : algorithm.signature.sizes) {
    const auto is_first = [&](const auto& entry) {
      const Exprs& extents = entry.second.extents;
      return !entry.second.is_argument() || extents.empty() ||
             std::ranges::count(extents.begin() + 1, extents.end(), size.value) == 0;
    };
    const auto leads = [&](const auto& entry) {
      return entry.second.rank() > 1 && entry.second.is_argument() && entry.second.extents[0] == size.value;
    };
    const auto has_samples = [](const auto& entry) { return entry.second.rank() > 2; };
    if (!size.value.is(Op::Var)) continue;
    const bool is_batch = std::ranges::all_of(algorithm.buffers, is_first) &&
                          std::ranges::any_of(algorithm.buffers, leads) &&
                          std::ranges::any_of(algorithm.buffers, has_samples);
    is_batch ? void(typical.own[size.value] = 1) : others.push_back(size.value);
  }
  // Strides shrink a signal or an image before most of the work is done.
  const auto holds_at = [&](int64_t size) {
    return Iteration{size, typical.own}.value(algorithm.signature.preconditions()) != 0;
  };
  if (others.size() > 1) typical.usual *= 2;
  for (int64_t size = typical.usual; size <= kMostTypicalSize; size *= 2) {
    if (holds_at(size) && holds_at(size / 32)) return {size, typical.own};
  }
  while (typical.usual > 1 && !holds_at(typical.usual)) typical.usual /= 2;
  return typical.usual > 1 ? typical : TypicalSizes{kTokens, typical.own};
}

std::shared_ptr<const Algorithm> form_for_calls(const Algorithm& written,
                                                const std::shared_ptr<const Algorithm>& general) {
  if (is_normalized_apart(written)) return form_to_schedule(written);
  auto form = std::make_shared<Algorithm>(*general);
  form->signature = written.signature;
  return form;
}

Algorithm narrowed(Algorithm algorithm, const Expr& condition) {
  if (!is_true(condition)) algorithm.signature.requirements.push_back({condition});
  return algorithm;
}

}  // namespace plait
