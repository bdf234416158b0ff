// A schedule being written by rules, and what the rules need to know.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "autoschedule/decision.h"
#include "autoschedule/tiling.h"
#include "ir/algorithm.h"
#include "ir/directive.h"
#include "model/survey.h"
#include "schedule/plan.h"
#include "target/target.h"

namespace plait {

// About ten microseconds of vector work: a few times what starting the threads costs.
constexpr double kLeastParallelInstructions = 400000;
// A step of a team that is already running pays with this many times less.
constexpr double kStepsOfAStart = 4;
// A product with up to so many times that work does not win back a packed copy of its operands.
constexpr int64_t kUnpackedWork = 16;
constexpr int64_t kCacheWayBytes = 4096;

// Up to this many threads may each do the same packing for themselves.
constexpr int64_t kFewThreads = 4;
// Whether so many equal tasks keep the threads busy for most of the time.
inline bool is_even_share(double tasks, double threads) { return tasks > 0.85 * std::ceil(tasks / threads) * threads; }

// The cost is rough, so it overrules a knob's usual value only by a margin. That is wider between two kinds of code.
constexpr double kSlightGain = 0.95;
constexpr double kClearGain = 0.88;
constexpr double kLargeGain = 0.6;

// One decision. The first value is the usual one.
struct Knob {
  std::string name;
  std::vector<int64_t> values;
  double gain = 0;  // the search takes another value if that cuts the cost to this share; 0 leaves it to the tuner
};
using Choices = std::map<std::string, int64_t>;

struct LoopSketch {
  Expr var;
  std::string name;
  double trips = 0;
  bool is_constant = false;  // it runs exactly `trips` times
  bool is_pure = false;      // it chooses the cell
  Range range;               // as the program stands, if that depends on sizes alone
  int64_t middle = 0;        // its counter in a typical iteration
};

// Loops this short, such as colour channels, are unrolled inside the lanes.
constexpr double kShortLoop = 4;
inline bool is_short(const LoopSketch& loop) { return loop.is_constant && loop.trips <= kShortLoop; }

// A statement as the rules see it, with the lets that will be inlined already inside.
struct Sketch {
  const Statement* statement = nullptr;
  const Statement* start = nullptr;
  std::string name;
  std::vector<LoopSketch> loops;
  Expr value;
  double operations = 0;          // in the value
  Exprs loads;                    // but for that of its own cell
  std::set<std::string> sources;  // every buffer that it reads, in its bounds and indices too
  std::set<std::string> inputs;   // those of them, as it is written, that are the kernel's inputs
  std::set<std::string> ahead;    // the arrays that are known before a call
  double pieces = 1;              // of this size, where it stands for one band of its statement
  size_t leading = 0;             // the dimensions of its array that stand for loops, and that no schedule can move
  bool is_let = false;
  bool is_named = true;  // a schedule can name it and each of its loops
  bool is_inlined = false;
  bool is_scheduled = false;
  bool updates = false;  // it reads its own cell
  Expr start_value;
  // Later statements that have joined all of its loops. Their values are part of its own, and they count as inlined.
  std::vector<const Statement*> siblings;

  [[nodiscard]] bool writes(const std::string& buffer) const;
  [[nodiscard]] bool uses(const std::string& buffer) const { return writes(buffer) || sources.contains(buffer); }
  // Those of its value and of its start.
  [[nodiscard]] std::vector<Read> reads() const;
  // Those, and last its write.
  [[nodiscard]] Exprs accesses() const;

  [[nodiscard]] double points(size_t from = 0) const;
  // Instructions, roughly, in one run of the loops `from` inwards.
  [[nodiscard]] double work(size_t from = 0) const;
  [[nodiscard]] bool is_reduction() const;
  [[nodiscard]] int64_t loads_of(const std::string& buffer) const;
  [[nodiscard]] Exprs variables(size_t count) const;  // of its first loops
  [[nodiscard]] bool is_known_ahead() const { return ahead.contains(statement->buffer); }
  // Whether a rule may still take it.
  [[nodiscard]] bool is_open() const { return is_named && !is_inlined && !is_scheduled; }
  void set_value(const Expr& e);
};

using Sketches = std::vector<Sketch*>;

// How an access moves as a loop does.
enum class Stride : uint8_t { None, Unit, Short, Long };
Stride stride_along(const Expr& load, const Expr& var);
// The dimension of `load` that `var` alone runs along, while the loops `around` stand still.
std::optional<size_t> dimension_along(const Expr& load, const Expr& var, const Exprs& around = {});

// The loop along which its accesses have the shortest strides, among those from `from` inwards that may have lanes.
std::optional<size_t> densest_loop(const Sketch& sketch, size_t from);

inline bool has_threads(const Directives& directives) {
  return std::ranges::count(directives, "parallel", &Directive::name) > 0;
}

// The normal form of `written`, or `written` itself if it has no other.
std::shared_ptr<const Algorithm> form_to_schedule(const Algorithm& written);

// What does not change from one draft of a kernel to the next.
struct Problem {
  // If `subject` is in normal form, every draft starts by asking for that.
  Problem(std::shared_ptr<const Algorithm> subject, const Target& target, TypicalSizes sizes = {});
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  // Whether the proof accepts these directives. Answers are remembered, and after many proofs all are no.
  bool accepts(const Directives& directives);
  [[nodiscard]] bool is_known_legal(const Directives& directives) const {
    const auto known = verdicts.find(to_string(directives));
    return known != verdicts.end() && known->second;
  }

  const std::shared_ptr<const Algorithm> held;
  const Algorithm& algorithm;
  const Target& target;
  TypicalSizes typical;
  std::vector<Sketch> sketches;
  SurveyedArrays arrays;
  Iteration sizes;
  double work = 0;
  std::map<std::string, bool> verdicts;
  std::map<std::string, std::vector<Tiling>> tilings;  // the best for each statement and place
  int proofs_left;
  bool is_wary = false;  // even what should need no proof gets one
};

class Draft {
 public:
  // `caution` of 1 leaves stages unfused, and 2 also leaves out copies and inlining.
  Draft(Problem& problem, const Choices& choices, int caution);

  Problem& problem;
  const Target& target;
  const int caution;
  std::vector<Sketch> sketches;
  Directives directives;
  std::vector<Knob> knobs;
  std::vector<Decision> decisions;
  // For each outermost loop of the text, the dimension along which threads inside it share out each changing array.
  ExprMap<std::map<std::string, size_t>> shared_out;

  void add(const std::string& stage, const std::string& directive, std::vector<Directive::Value> arguments = {});
  void reorder(const std::string& stage, const std::vector<std::string>& loops);
  // Keeps what `edit` adds only if the proof then accepts the draft.
  bool attempt(const std::function<void()>& edit);
  // The same with one proof for all the attempts that `edit` makes, or failing that, with a proof for each.
  bool attempt_together(const std::function<bool()>& edit);
  // The same, but a statement whose loops the text does not order needs no proof.
  bool attempt_on(const Sketch& sketch, size_t from, const std::function<void()>& edit);
  int64_t choose(const std::string& knob, std::vector<int64_t> values, double gain = 0);
  // A name that no stage, array or loop has.
  std::string fresh(const std::string& base);

  // How many of its outer loops hold other statements too, as the draft stands.
  [[nodiscard]] size_t shared_depth(const Sketch& sketch) const;
  // Whether a loop around it is parallel already.
  [[nodiscard]] bool is_threaded(const Sketch& sketch) const;
  [[nodiscard]] std::vector<Sketch*> readers_of(const Sketch& producer);
  // The dimension that `var` alone would run along in a copy of what `read` reads, if a schedule can make one.
  [[nodiscard]] std::optional<std::string> copy_dimension(const Expr& read, const Expr& var,
                                                          const Exprs& around = {}) const;
  // Whether the rows of what `read` reads are likely to fall on the same sets of L1.
  [[nodiscard]] bool rows_collide(const Expr& read) const;
  [[nodiscard]] int64_t lanes(const Sketch& sketch) const;
  // For a parallel loop that runs `steps` times in one call.
  [[nodiscard]] bool is_worth_threads(double instructions, double steps = 1);

 private:
  // As the directives so far leave it.
  Plan& plan() const;

  mutable std::unique_ptr<Plan> plan_;
  mutable size_t planned_ = 0;  // how many of the directives it has had
  const Choices& choices_;
  std::set<std::string> names_;
  bool is_trusting_ = false;
};

}  // namespace plait
