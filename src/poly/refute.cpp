// Fourier-Motzkin elimination, with each derived constraint rounded to the integers. Every step keeps all solutions, so
// dropping a constraint or giving up is always safe.
#include "poly/refute.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "ir/evaluate.h"

namespace plait {
namespace {

constexpr size_t kMostRows = 250;
// Two products of factors then add up within 64 bits.
constexpr int64_t kLargestFactor = int64_t{1} << 30;
constexpr int64_t kLargestConstant = kLargestFactor * kLargestFactor;

struct Entry {
  size_t column;
  int64_t factor;
};

// A row has few factors that are not zero. They lie in the system's pool, in the order of their columns.
struct Sparse {
  uint32_t first = 0;
  uint32_t count = 0;
  int64_t constant = 0;
  uint64_t direction = 0;  // a linear hash of the factors, so that opposite rows have opposite ones
  uint64_t columns = 0;    // a Bloom filter
};

uint64_t bit_of(size_t column) { return uint64_t{1} << (column % 64); }

uint64_t weight_of(size_t column) {
  const uint64_t spread = (column + 1) * 0x9e3779b97f4a7c15ULL;
  return (spread ^ (spread >> 29)) * 0xbf58476d1ce4e5b9ULL;
}

class System {
 public:
  System(size_t width, uint64_t& work) : tallies_(width), work_(work) {
    pool_.reserve(16 * width);
    inequalities_.reserve(4 * width);
  }

  void add(const Row& row, const std::function<size_t(size_t)>& position) {
    const size_t first = pool_.size();
    for (const auto& [column, factor] : row.factors) {
      const size_t place = position(column);
      const auto at = std::ranges::lower_bound(pool_.begin() + static_cast<ptrdiff_t>(first), pool_.end(), place, {},
                                               &Entry::column);
      if (at == pool_.end() || at->column != place) {
        pool_.insert(at, {place, factor});
      } else if (__builtin_add_overflow(at->factor, factor, &at->factor)) {
        return pool_.resize(first);
      } else if (at->factor == 0) {
        pool_.erase(at);
      }
    }
    finish_row(first, row.offset, row.is_equality);
  }

  bool refute() {
    while (!is_refuted_ && inequalities_.size() <= kMostRows && (solve_an_equality() || eliminate_a_column())) {
    }
    return is_refuted_;
  }

 private:
  // How the inequalities bound one column.
  struct Tally {
    int64_t lowers = 0;
    int64_t uppers = 0;
    int64_t largest = 0;
    int64_t least = 0;
  };
  // A row, and its factor in the column that is being removed.
  using Holder = std::pair<Sparse, int64_t>;

  [[nodiscard]] std::span<const Entry> entries_of(const Sparse& row) const {
    return {pool_.data() + row.first, row.count};
  }

  [[nodiscard]] bool is_multiple(const Sparse& row, int64_t sign, const Sparse& other) const {
    return row.direction == sign * other.direction &&
           std::ranges::equal(entries_of(row), entries_of(other), [sign](const Entry& a, const Entry& b) {
             return a.column == b.column && a.factor == sign * b.factor;
           });
  }

  // Makes a row of the pool's entries from `first` on, unless its numbers are too large or it says nothing new.
  void finish_row(size_t first, __int128 constant, bool is_equality) {
    const std::span<Entry> entries = std::span(pool_).subspan(first);
    work_ += inequalities_.size() + (16 * entries.size());
    const auto is_huge = [](const Entry& entry) {
      return entry.factor > kLargestFactor || entry.factor < -kLargestFactor;
    };
    if (constant > kLargestConstant || constant < -kLargestConstant || std::ranges::any_of(entries, is_huge))
      return pool_.resize(first);
    Sparse row{static_cast<uint32_t>(first), static_cast<uint32_t>(entries.size()), static_cast<int64_t>(constant)};
    int64_t common = 0;
    for (size_t i = 0; i < entries.size() && common != 1; ++i) common = std::gcd(common, entries[i].factor);
    if (common == 0 || (is_equality && row.constant % common != 0)) {
      is_refuted_ = is_refuted_ || (is_equality ? row.constant != 0 : row.constant < 0);
      return;
    }
    if (common > 1) row.constant = floor_div(row.constant, common);
    for (Entry& entry : entries) {
      if (common > 1) entry.factor /= common;
      row.direction += weight_of(entry.column) * entry.factor;
      row.columns |= bit_of(entry.column);
    }
    is_equality ? equalities_.push_back(row) : add_inequality(row);
  }

  void add_inequality(const Sparse& row) {
    for (Sparse& other : inequalities_) {
      if (other.columns != row.columns) continue;
      if (is_multiple(row, 1, other)) {
        other.constant = std::min(other.constant, row.constant);
        return pool_.resize(row.first);
      }
      if (!is_multiple(row, -1, other)) continue;
      is_refuted_ = is_refuted_ || row.constant < -other.constant;
      if (row.constant == -other.constant) return equalities_.push_back(row);
    }
    inequalities_.push_back(row);
  }

  // Adds a * x + b * y.
  void add_combination(int64_t a, const Sparse& x, int64_t b, const Sparse& y, bool is_equality) {
    const size_t first = pool_.size();
    const auto column_at = [this](const Sparse& row, size_t i) {
      return i < row.count ? pool_[row.first + i].column : SIZE_MAX;
    };
    for (size_t i = 0, j = 0; i < x.count || j < y.count;) {
      Entry entry{std::min(column_at(x, i), column_at(y, j)), 0};
      if (column_at(x, i) == entry.column) entry.factor += a * pool_[x.first + i++].factor;
      if (column_at(y, j) == entry.column) entry.factor += b * pool_[y.first + j++].factor;
      if (entry.factor != 0) pool_.push_back(entry);
    }
    finish_row(first, (__int128{a} * x.constant) + (__int128{b} * y.constant), is_equality);
  }

  // Moves the rows that hold `column` to `holders_`.
  void extract(std::vector<Sparse>& rows, size_t column) {
    const auto factor_in = [&](const Sparse& row) -> int64_t {
      if ((row.columns & bit_of(column)) == 0) return 0;
      const std::span<const Entry> entries = entries_of(row);
      const auto found = std::ranges::find(entries, column, &Entry::column);
      return found == entries.end() ? 0 : found->factor;
    };
    const auto holding =
        std::partition(rows.begin(), rows.end(), [&](const Sparse& row) { return factor_in(row) == 0; });
    holders_.clear();
    for (const Sparse& row : std::span(holding, rows.end())) holders_.emplace_back(row, factor_in(row));
    rows.erase(holding, rows.end());
  }

  bool solve_an_equality() {
    if (equalities_.empty()) return false;
    const Sparse equality = equalities_.back();
    equalities_.pop_back();
    const Entry pivot =
        std::ranges::min(entries_of(equality), {}, [](const Entry& entry) { return std::abs(entry.factor); });
    const int64_t sign = pivot.factor > 0 ? 1 : -1;
    for (const bool is_equality : {true, false}) {
      extract(is_equality ? equalities_ : inequalities_, pivot.column);
      for (const auto& [row, factor] : holders_)
        add_combination(sign * pivot.factor, row, -sign * factor, equality, is_equality);
    }
    return true;
  }

  // A column whose lower or upper bounds all have a factor of one goes without losing anything, so those go first.
  std::optional<size_t> cheapest_column() {
    for (const Sparse& row : inequalities_) {
      for (const auto& [column, factor] : entries_of(row)) {
        Tally& tally = tallies_[column];
        ++(factor > 0 ? tally.lowers : tally.uppers);
        tally.largest = std::max(tally.largest, factor);
        tally.least = std::min(tally.least, factor);
      }
    }
    std::optional<size_t> cheapest;
    int64_t least_cost = INT64_MAX;
    for (size_t column = 0; column < tallies_.size(); ++column) {
      if (tallies_[column].lowers + tallies_[column].uppers == 0) continue;
      const auto [lowers, uppers, largest, least] = std::exchange(tallies_[column], {});
      const bool is_exact = largest <= 1 || least >= -1;
      if (const int64_t cost = (lowers * uppers) - lowers - uppers + (is_exact ? 0 : 1000); cost < least_cost) {
        least_cost = cost;
        cheapest = column;
      }
    }
    return cheapest;
  }

  bool eliminate_a_column() {
    const std::optional<size_t> column = cheapest_column();
    if (!column) return false;
    extract(inequalities_, *column);
    for (const auto& [lower, a] : holders_) {
      for (const auto& [upper, b] : holders_) {
        if (a > 0 && b < 0 && !is_refuted_ && inequalities_.size() <= kMostRows)
          add_combination(-b, lower, a, upper, false);
      }
    }
    return true;
  }

  std::vector<Entry> pool_;
  std::vector<Sparse> equalities_;
  std::vector<Sparse> inequalities_;
  std::vector<Holder> holders_;
  std::vector<Tally> tallies_;  // for each column; all zero between uses
  uint64_t& work_;
  bool is_refuted_ = false;
};

}  // namespace

bool is_refuted(const std::vector<const Formula*>& formulas, size_t width,
                const std::function<size_t(size_t)>& position, uint64_t& work) {
  System system(width, work);
  for (const Formula* formula : formulas) {
    for (const Row& row : formula->rows) system.add(row, position);
  }
  return system.refute();
}

}  // namespace plait
