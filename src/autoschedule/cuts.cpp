#include "autoschedule/cuts.h"

#include <algorithm>
#include <set>

#include "model/survey.h"
#include "support/budget.h"

namespace plait {
namespace {

// The search gives a kernel up to this long all the trials and proofs that it needs.
constexpr size_t kMostProductsInGroup = 4;
constexpr size_t kMostStagesInGroup = 32;
constexpr size_t kMostStagesUncut = 64;
constexpr int64_t kGuessedSize = 512;
constexpr double kFewestProductSteps = 16;
constexpr double kBytesOfAKeptArray = 0x1p44;
// With so many steps for each element, a product's result can go through memory for a few percent of its time.
constexpr double kStepsThatHideTraffic = 512;

double guessed_length(const Range& range) {
  return static_cast<double>(std::max<int64_t>(range.lo ? Iteration{kGuessedSize}.value(range.hi - range.lo) : 1, 1));
}

// A reduction that uses each element of one operand for several of its results, as a product or a convolution does.
struct Product {
  double steps = 0;          // for each result; 0 if the statement is no product
  bool has_weights = false;  // its other operand is an input
  bool is_bound = false;     // or even known ahead
};

// The arrays that depend on nothing but bound arguments.
std::set<std::string> known_ahead(const Algorithm& algorithm) {
  std::set<std::string> names;
  for (const auto& [name, buffer] : algorithm.buffers) {
    if (buffer.is_known_ahead) names.insert(name);
  }
  for (const Statement& let : algorithm.statements) {
    const std::vector<std::string> arrays = arrays_in(let);
    const auto is_bound = [&](const std::string& name) { return name != let.buffer && names.contains(name); };
    const auto is_known = [&](const std::string& name) {
      return name == let.buffer || is_bound(name) || algorithm.buffers.at(name).kind == BufferKind::Table;
    };
    if (algorithm.buffers.at(let.buffer).kind != BufferKind::Let) continue;
    std::ranges::any_of(arrays, is_bound) && std::ranges::all_of(arrays, is_known) ? void(names.insert(let.buffer))
                                                                                   : void(names.erase(let.buffer));
  }
  return names;
}

Product product_in(const Algorithm& algorithm, const Statement& statement, const std::set<std::string>& ahead = {}) {
  Exprs kept;
  std::vector<Range> summed;
  for (const Range& loop : statement.loops) {
    if (mentions(statement.target(), loop.var)) {
      kept.push_back(loop.var);
    } else if (reads(statement.value, statement.buffer)) {
      summed.push_back(loop);
    }
  }
  Product product;
  const std::vector<Read> operands = reads_in(statement.value);
  for (const Read& operand : operands) {
    std::vector<Range> steps = summed;
    steps.insert(steps.end(), operand.folds.begin(), operand.folds.end());
    const Exprs counters = variables_of(steps);
    const auto is_reused = [&](const Read& other) {
      return mentions_any(other.load, counters) && std::ranges::any_of(kept, [&](const Expr& var) {
               return mentions(operand.load, var) && !mentions(other.load, var) && mentions_any(other.load, kept);
             });
    };
    const auto is_vector = [&](const Read& other) {
      return mentions_any(other.load, counters) && kept.size() == 1 && !mentions(other.load, kept[0]) &&
             indices_of(operand.load).size() > 1 && mentions(operand.load, kept[0]);
    };
    double count = 1;
    for (const Range& step : steps) count *= guessed_length(step);
    if (count < kFewestProductSteps || !mentions_any(operand.load, counters) ||
        (std::ranges::none_of(operands, is_reused) && std::ranges::none_of(operands, is_vector)))
      continue;
    product.steps = std::max(product.steps, count);
    product.has_weights = product.has_weights || algorithm.buffers.at(operand.load->name).kind == BufferKind::Input;
    product.is_bound = product.is_bound || ahead.contains(operand.load->name);
  }
  return product;
}

class Cutter {
 public:
  Cutter(Boundaries& boundaries, const Target& target)
      : boundaries_(boundaries),
        statements_(boundaries.algorithm.statements),
        target_(target),
        ahead_(known_ahead(boundaries.algorithm)) {
    for (size_t position = 0; position < statements_.size(); ++position) {
      const Statement& statement = statements_[position];
      namesakes_[statement.stage] += statement.has_start ? 0 : 1;
      if (const Product product = product_in(boundaries.algorithm, statement, ahead_);
          product.steps > 0 && !scales_groups(statement))
        products_.emplace(position, product);
    }
  }

  std::vector<size_t> run() {
    std::vector<size_t> cuts;
    while (const auto cut = end_of_group(cuts.empty() ? 0 : cuts.back())) cuts.push_back(*cut);
    return cuts;
  }

 private:
  // Whether it uses each result of the last product in one term only, and so belongs with that.
  [[nodiscard]] bool scales_groups(const Statement& statement) const {
    if (products_.empty() || !products_.rbegin()->second.is_bound) return false;
    return std::ranges::any_of(reads_in(statement.value), [&](const Read& read) {
      const auto moves_it = [&](const Range& loop) { return mentions(read.load, loop.var); };
      return read.load->name == statements_[products_.rbegin()->first].buffer &&
             std::ranges::all_of(statement.loops, moves_it) && std::ranges::all_of(read.folds, moves_it);
    });
  }

  [[nodiscard]] double bytes_of_array(const std::string& name) const {
    // Only within a group does binding do its work.
    if (ahead_.contains(name)) return kBytesOfAKeptArray;
    double bytes = bytes_of(boundaries_.algorithm.buffers.at(name).scalar);
    for (const Range& range : boundaries_.box_of(name)) bytes *= guessed_length(range);
    return bytes;
  }

  // What the statements from `start` on would hand over at `position`.
  [[nodiscard]] double bytes_at(size_t position, size_t start = 0) const {
    double bytes = 0;
    for (const std::string& name : boundaries_.live_at(position))
      bytes += boundaries_.life_of(name).last_write >= start ? bytes_of_array(name) : 0;
    return bytes;
  }

  // Among equal places the last wins, so that what follows a product stays with it.
  std::optional<size_t> narrowest(size_t first, size_t last) {
    std::optional<size_t> best;
    for (size_t position = first; position <= last; ++position) {
      const std::string& stage = statements_[position].stage;
      const bool has_name = stage == plain_name(stage) && namesakes_.at(stage) == 1;
      if (has_name && boundaries_.obstacle_at(position).empty() && (!best || bytes_at(position) <= bytes_at(*best)))
        best = position;
    }
    return best;
  }

  std::optional<size_t> end_of_group(size_t start) {
    size_t stages = 0;
    size_t products = 0;
    size_t half = start;
    auto previous = products_.end();
    for (size_t position = start; position < statements_.size(); ++position) {
      stages += statements_[position].has_start ? 0 : 1;
      if (stages <= kMostStagesInGroup / 2) half = position;
      const auto product = products_.find(position);
      if (product != products_.end() && previous != products_.end()) {
        const auto cut = narrowest(previous->first + 1, position);
        const auto in_cache = static_cast<double>(target_.l2_bytes * target_.threads);
        if (cut && (previous->second.is_bound || product->second.is_bound)) return cut;
        if (cut && previous->second.has_weights &&
            (previous->second.steps >= kStepsThatHideTraffic || bytes_at(*cut, start) <= in_cache))
          return cut;
      }
      if (product != products_.end()) previous = product, ++products;
      if (products <= kMostProductsInGroup && stages <= kMostStagesInGroup) continue;
      const size_t first = products > kMostProductsInGroup ? products_.lower_bound(start)->first : half;
      if (const auto cut = narrowest(first + 1, position)) return cut;
    }
    return std::nullopt;
  }

  Boundaries& boundaries_;
  const std::vector<Statement>& statements_;
  const Target& target_;
  std::set<std::string> ahead_;
  std::map<size_t, Product> products_;
  std::map<std::string, int> namesakes_;
};

bool is_worth_cutting(const Algorithm& algorithm, const Target& target) {
  const std::vector<Statement>& statements = algorithm.statements;
  const auto is_product = [&](const Statement& each) { return product_in(algorithm, each).steps > 0; };
  const auto count = [&](const auto& test) { return static_cast<size_t>(std::ranges::count_if(statements, test)); };
  return target.family != Family::Gpu && statements.size() > kMostProductsInGroup &&
         (count([](const Statement& each) { return !each.has_start; }) > kMostStagesUncut ||
          count(is_product) > kMostProductsInGroup);
}

}  // namespace

std::optional<Graph> chosen_graph(const Algorithm& algorithm, const Target& target) {
  if (!is_worth_cutting(algorithm, target)) return std::nullopt;
  const WorkBudget budget(steps_for_phase(algorithm.statements.size()));
  Boundaries boundaries(algorithm);
  const std::vector<size_t> cuts = Cutter(boundaries, target).run();
  return cuts.empty() ? std::nullopt : std::optional(cut_into_groups(boundaries, cuts));
}

double guessed_work(const Algorithm& algorithm) {
  double work = 0;
  for (const Statement& statement : algorithm.statements) {
    double points = 1;
    for (const Range& loop : statement.loops)
      points *= loop.lo ? guessed_length(loop) : static_cast<double>(kGuessedSize);
    for (const Read& read : reads_in(statement.value)) {
      double steps = 1;
      for (const Range& fold : read.folds) steps *= guessed_length(fold);
      work += points * steps;
    }
  }
  return work;
}

}  // namespace plait
