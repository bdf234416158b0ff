// Fourier-Motzkin elimination, with each derived constraint rounded to the integers. Every step keeps all solutions, so
// dropping a constraint or giving up is always safe.
#include "poly/refute.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "ir/evaluate.h"

namespace plait {
namespace {

constexpr size_t kMostRows = 250;
constexpr int64_t kLargestFactor = int64_t{1} << 30;

// The factors of the columns, then the constant.
struct Dense : std::vector<int64_t> {
  using vector::vector;
  uint64_t direction = 0;  // a linear hash of the factors, so that opposite rows have opposite ones
};

class System {
 public:
  System(size_t width, uint64_t& work) : width_(width), work_(work) {}

  void add(Dense row, bool is_equality) {
    work_ += inequalities_.size() + (4 * width_);
    int64_t common = 0;
    for (size_t i = 0; i < width_ && common != 1; ++i) common = row[i] == 0 ? common : std::gcd(common, row[i]);
    if (common == 0 || (is_equality && row.back() % common != 0)) {
      is_refuted_ = is_refuted_ || (is_equality ? row.back() != 0 : row.back() < 0);
      return;
    }
    for (size_t i = 0; common > 1 && i <= width_; ++i) row[i] = floor_div(row[i], common);
    if (is_equality) return equalities_.push_back(std::move(row));
    for (size_t i = 0; i < width_; ++i) row.direction = (row.direction * 0x9e3779b97f4a7c15ULL) + row[i];
    for (Dense& other : inequalities_) {
      if (other.direction != row.direction && other.direction != -row.direction) continue;
      if (std::equal(row.begin(), row.end() - 1, other.begin())) {
        other.back() = std::min(other.back(), row.back());
        return;
      }
      if (!std::equal(row.begin(), row.end() - 1, other.begin(), [](int64_t a, int64_t b) { return a == -b; }))
        continue;
      is_refuted_ = is_refuted_ || row.back() < -other.back();
      if (row.back() == -other.back()) return equalities_.push_back(std::move(row));
    }
    inequalities_.push_back(std::move(row));
  }

  bool refute() {
    while (!is_refuted_ && inequalities_.size() <= kMostRows && (solve_an_equality() || eliminate_a_column())) {
    }
    return is_refuted_;
  }

 private:
  // Adds a * x + b * y, unless its numbers grow too large.
  void add_combination(int64_t a, const Dense& x, int64_t b, const Dense& y, bool is_equality) {
    Dense row(width_ + 1);
    for (size_t i = 0; i <= width_; ++i) {
      const __int128 value = (__int128{a} * x[i]) + (__int128{b} * y[i]);
      const __int128 limit = i == width_ ? __int128{kLargestFactor} * kLargestFactor : kLargestFactor;
      if (value > limit || value < -limit) return;
      row[i] = static_cast<int64_t>(value);
    }
    add(std::move(row), is_equality);
  }

  // Takes out the rows that hold `column`.
  static std::vector<Dense> extract(std::vector<Dense>& rows, size_t column) {
    const auto holding =
        std::partition(rows.begin(), rows.end(), [column](const Dense& row) { return row[column] == 0; });
    std::vector<Dense> taken(std::make_move_iterator(holding), std::make_move_iterator(rows.end()));
    rows.erase(holding, rows.end());
    return taken;
  }

  bool solve_an_equality() {
    if (equalities_.empty()) return false;
    const Dense equality = std::move(equalities_.back());
    equalities_.pop_back();
    const auto size = [](int64_t factor) { return factor == 0 ? INT64_MAX : std::abs(factor); };
    const size_t column = std::ranges::min_element(equality.begin(), equality.end() - 1, {}, size) - equality.begin();
    const int64_t sign = equality[column] > 0 ? 1 : -1;
    for (const bool is_equality : {true, false}) {
      for (const Dense& row : extract(is_equality ? equalities_ : inequalities_, column)) {
        add_combination(sign * equality[column], row, -sign * row[column], equality, is_equality);
      }
    }
    return true;
  }

  // A column whose lower or upper bounds all have a factor of one goes without losing anything, so those go first.
  bool eliminate_a_column() {
    std::optional<std::pair<int64_t, size_t>> cheapest;
    for (size_t column = 0; column < width_; ++column) {
      int64_t lowers = 0;
      int64_t uppers = 0;
      int64_t largest = 0;
      int64_t least = 0;
      for (const Dense& row : inequalities_) {
        lowers += row[column] > 0 ? 1 : 0;
        uppers += row[column] < 0 ? 1 : 0;
        largest = std::max(largest, row[column]);
        least = std::min(least, row[column]);
      }
      const bool is_exact = largest <= 1 || least >= -1;
      const std::pair cost((lowers * uppers) - lowers - uppers + (is_exact ? 0 : 1000), column);
      if (lowers + uppers > 0) cheapest = std::min(cheapest.value_or(cost), cost);
    }
    if (!cheapest) return false;
    const size_t column = cheapest->second;
    const std::vector<Dense> bounds = extract(inequalities_, column);
    for (const Dense& lower : bounds) {
      for (const Dense& upper : bounds) {
        if (lower[column] > 0 && upper[column] < 0 && inequalities_.size() <= kMostRows)
          add_combination(-upper[column], lower, lower[column], upper, false);
      }
    }
    return true;
  }

  size_t width_;
  uint64_t& work_;
  std::vector<Dense> equalities_;
  std::vector<Dense> inequalities_;
  bool is_refuted_ = false;
};

}  // namespace

bool is_refuted(const std::vector<const Formula*>& formulas, size_t width,
                const std::function<size_t(size_t)>& position, uint64_t& work) {
  System system(width, work);
  for (const Formula* formula : formulas) {
    for (const Row& row : formula->rows) {
      Dense dense(width + 1);
      for (const auto& [column, factor] : row.factors) dense[position(column)] += factor;
      dense.back() = row.offset;
      const auto is_modest = [](int64_t value) {
        return value > -kLargestFactor * kLargestFactor && value < kLargestFactor * kLargestFactor;
      };
      if (std::ranges::all_of(dense, is_modest)) system.add(std::move(dense), row.is_equality);
    }
  }
  return system.refute();
}

}  // namespace plait
