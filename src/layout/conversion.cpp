#include "layout/conversion.h"

#include <algorithm>
#include <array>
#include <bit>

namespace plait {
namespace {

constexpr int kShuffleBytes = 4;

constexpr uint64_t bit(size_t position) { return uint64_t{1} << position; }
int64_t size_of(const LinearMap& map) { return int64_t{1} << map.bits(); }

class Planner {
 public:
  Planner(const Layout& from, const Layout& to, uint64_t apart, int cell_bytes)
      : from_(from), to_(to), apart_(apart), cell_bytes_(cell_bytes) {}

  // Finds who has the cell that each bit of `to` leads to.
  bool find_sources() {
    return std::ranges::all_of(to_.whole().columns, [this](uint64_t cell) {
      const auto source = from_.whole().solve(cell);
      source_register_.push_back(source.value_or(0) & (size_of(from_.registers) - 1));
      source_thread_.push_back(source.value_or(0) >> from_.registers.bits());
      return source.has_value();
    });
  }

  [[nodiscard]] std::optional<Conversion> within_warps() const {
    const size_t registers = to_.registers.bits();
    Conversion plan;
    plan.offered.columns.assign(source_register_.begin(), source_register_.begin() + static_cast<ptrdiff_t>(registers));
    plan.partner.columns.assign(source_thread_.begin(), source_thread_.begin() + static_cast<ptrdiff_t>(registers));
    LinearMap wanted;
    for (size_t i = 0; i < std::max<size_t>(to_.threads.bits(), kLaneBits); ++i) {
      const bool is_free = i >= to_.threads.bits() || ((to_.idle | apart_) & bit(i)) != 0;
      const uint64_t thread = is_free ? bit(i) : source_thread_[registers + i];
      const uint64_t held_in = is_free ? 0 : source_register_[registers + i];
      if (i >= kLaneBits && (thread != bit(i) || held_in != 0)) return std::nullopt;
      if (i >= kLaneBits) continue;
      plan.partner_by_lane.columns.push_back(thread);
      wanted.columns.push_back(held_in);
    }
    if (std::ranges::max(plan.partner.joined(plan.partner_by_lane).columns) >= kWarpLanes) return std::nullopt;
    if (wanted.rank() > 0 && !take_turns(plan, wanted)) return std::nullopt;
    // Each bit of a lane that chooses between registers costs a select for each of them.
    const int64_t selects = std::ranges::count_if(plan.offered_by_lane.joined(plan.turn).columns,
                                                  [](uint64_t column) { return column != 0; });
    const bool stays = plan.partner.rank() == 0 && plan.partner_by_lane == LinearMap::identity(kLaneBits);
    plan.kind = stays ? Conversion::Kind::Moves : Conversion::Kind::Shuffles;
    plan.bytes = stays ? 0 : held_bytes(to_);
    plan.instructions = size_of(to_.registers) * (selects + (stays ? 1 : std::max(cell_bytes_ / kShuffleBytes, 1)));
    return plan;
  }

  // Tries each swizzle that adds higher bits of a cell's place to those that choose its bank.
  [[nodiscard]] Conversion through_shared_memory() const {
    const LinearMap places = dense_places();
    const size_t bits = from_.whole().rank();
    std::optional<Conversion> best;
    for (size_t shift = bits; shift > 0 || !best; --shift) {
      LinearMap swizzle = LinearMap::identity(bits);
      for (size_t low = 0; shift > 0 && low < kLaneBits && low + shift < bits; ++low)
        swizzle.columns[low + shift] |= bit(low);
      Conversion plan{.kind = Conversion::Kind::SharedMemory,
                      .written = swizzle.after(places).after(from_.whole()),
                      .read = swizzle.after(places).after(to_.whole()),
                      .cells = int64_t{1} << bits,
                      .bytes = held_bytes(from_) + held_bytes(to_),
                      .instructions = size_of(from_.registers) + size_of(to_.registers) + 1};
      plan.bank_conflicts = conflicts(from_, plan.written) + conflicts(to_, plan.read);
      if (!best || plan.bank_conflicts < best->bank_conflicts) best = std::move(plan);
      if (shift == 0) break;
    }
    return *best;
  }

 private:
  // Where lanes want different registers of one partner, each starts at another of its own, so that in every round
  // each lane is asked once, and knows by whom.
  static bool take_turns(Conversion& plan, const LinearMap& wanted) {
    LinearMap partners;
    LinearMap asked;
    for (size_t i = 0; i < kLaneBits; ++i) {
      uint64_t turn = 0;
      const auto partner = [&] { return plan.partner_by_lane.columns[i] ^ plan.partner(turn); };
      for (size_t next = 0; partners.solve(partner()); ++next) {
        if (next == plan.partner.bits()) return false;
        turn = bit(next);
      }
      partners.columns.push_back(partner());
      asked.columns.push_back(wanted.columns[i] ^ plan.offered(turn));
      plan.turn.columns.push_back(turn);
    }
    for (size_t i = 0; i < kLaneBits; ++i) plan.offered_by_lane.columns.push_back(asked(*partners.solve(bit(i))));
    for (size_t i = 0; i < plan.offered.bits(); ++i)
      plan.offered.columns[i] ^= plan.offered_by_lane(plan.partner.columns[i]);
    plan.partner_by_lane = partners;
    return true;
  }

  // Numbers the cells that are held, in their own order and with no gaps.
  [[nodiscard]] LinearMap dense_places() const {
    uint64_t used = 0;
    for (const uint64_t column : from_.whole().columns) used |= column;
    LinearMap places;
    for (size_t i = 0; i < 64; ++i)
      places.columns.push_back((used & bit(i)) != 0 ? bit(std::popcount(used & (bit(i) - 1))) : 0);
    return places;
  }

  [[nodiscard]] int64_t held_bytes(const Layout& layout) const {
    return (size_of(layout.whole()) >> std::popcount(layout.idle)) * cell_bytes_;
  }

  [[nodiscard]] int64_t conflicts(const Layout& layout, const LinearMap& place) const {
    std::array<int64_t, kWarpLanes> addresses{};
    for (uint64_t lane = 0; lane < addresses.size(); ++lane) {
      addresses.at(lane) =
          (lane & layout.idle) != 0 ? -1 : static_cast<int64_t>(place(lane << layout.registers.bits())) * cell_bytes_;
    }
    return bank_conflicts(addresses, cell_bytes_) * size_of(layout.registers);
  }

  const Layout& from_;
  const Layout& to_;
  uint64_t apart_;
  int cell_bytes_;
  std::vector<uint64_t> source_register_;
  std::vector<uint64_t> source_thread_;
};

}  // namespace

std::string_view to_string(Conversion::Kind kind) {
  static constexpr std::array kNames = {"register moves", "shuffles", "shared memory"};
  return kNames.at(static_cast<size_t>(kind));
}

std::optional<Conversion> plan_conversion(const Layout& from, const Layout& to, uint64_t apart, int cell_bytes,
                                          bool has_shuffles) {
  Planner planner(from, to, apart, cell_bytes);
  if (!planner.find_sources()) return std::nullopt;
  auto direct = planner.within_warps();
  if (direct && (has_shuffles || direct->kind == Conversion::Kind::Moves)) return direct;
  return planner.through_shared_memory();
}

}  // namespace plait
