#include "backend/simt/emulator.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <numeric>
#include <random>

#include "backend/simt/warp.h"

namespace plait::simt {
namespace {

using Space = Routine::Buffer::Space;

// With its histories, a buffer takes up to 17 times its size.
constexpr int64_t kLargestBuffer = int64_t{1} << 29;

}  // namespace

class EmulatedCode::Emulator final : public Device {
 public:
  explicit Emulator(const EmulatedCode& code) : code_(code) {}
  ~Emulator() override {
    const std::scoped_lock lock(code_.mutex_);
    code_.counts_ = {{"launches", counts_.launches},
                     {"instructions", counts_.instructions},
                     {"global_accesses", counts_.global_accesses},
                     {"global_transactions", counts_.global_transactions},
                     {"shared_accesses", counts_.shared_accesses},
                     {"bank_conflicts", counts_.bank_conflicts},
                     {"async_copies", counts_.async_copies},
                     {"shuffles", counts_.shuffles},
                     {"matrix_instructions", counts_.matrix_instructions},
                     {"barriers", counts_.barriers}};
  }

  uint64_t allocate(int64_t bytes) override {
    if (bytes > kLargestBuffer) return 0;
    memories_.try_emplace(++handles_, bytes);
    return handles_;
  }
  void release(uint64_t buffer) noexcept override { memories_.erase(buffer); }
  void write(uint64_t buffer, const void* from, int64_t bytes) override {
    std::memcpy(memories_.at(buffer).bytes.data(), from, bytes);
  }
  void read(uint64_t buffer, int64_t offset, void* to, int64_t bytes) override {
    std::memcpy(to, &memories_.at(buffer).bytes.at(offset), bytes);
  }

  void launch(const DeviceLaunch& launch) override {
    ++counts_.launches;
    moment_.launch = moment_.now + 1;
    Surroundings around{code_.routines_[launch.kernel], {}, moment_, counts_};
    std::list<WatchedMemory> tiles;
    for (const Routine::Buffer& buffer : around.routine.buffers) {
      WatchedMemory* memory = buffer.space == Space::Global   ? &memories_.at(launch.arguments[buffer.number].bits)
                              : buffer.space == Space::Shared ? &tiles.emplace_back(launch.tiles[buffer.number].bytes)
                                                              : nullptr;
      if (memory != nullptr) memory->view_as(buffer.name, buffer.scalar, buffer.is_written);
      around.memories.push_back(memory);
    }
    std::vector<Warp> warps = warps_of(launch, around);
    const int64_t blocks = launch.extents[0] * launch.extents[1] * launch.extents[2];
    int64_t stride = (blocks * 5 / 8) + 1;
    while (std::gcd(stride, blocks) != 1) ++stride;
    for (int64_t done = 0, block = blocks - 1; done < blocks; ++done, block = (block + stride) % blocks) {
      for (WatchedMemory& tile : tiles) tile.forget();
      for (Warp& warp : warps) {
        for (int64_t axis = 0, rest = block; axis < static_cast<int64_t>(kThreadX); rest /= launch.extents.at(axis++))
          warp.slot(axis).fill(rest % launch.extents.at(axis));
        warp.restart();
      }
      run_block(warps, around.routine.instructions.size());
    }
  }

 private:
  static std::vector<Warp> warps_of(const DeviceLaunch& launch, Surroundings& around) {
    const int64_t threads = launch.extents[kThreadX] * launch.extents[kThreadX + 1] * launch.extents[kThreadX + 2];
    std::vector<Warp> warps;
    for (int64_t first = 0; first < threads; first += kWarpLanes) {
      Warp& warp = warps.emplace_back(around, first, std::min(threads - first, kWarpLanes));
      for (const auto& [slot, argument] : around.routine.arguments)
        warp.slot(slot).fill(static_cast<int64_t>(launch.arguments[argument].bits));
      for (int64_t lane = 0; lane < kWarpLanes; ++lane) {
        for (size_t axis = kThreadX, rest = first + lane; axis < kAxes; rest /= launch.extents.at(axis++))
          warp.slot(axis).at(lane) = static_cast<int64_t>(rest % launch.extents.at(axis));
      }
    }
    return warps;
  }

  void run_block(std::vector<Warp>& warps, size_t end) {
    std::vector<Warp*> order;
    for (Warp& warp : warps) order.push_back(&warp);
    moment_.block = moment_.now + 1;
    for (size_t reached = 0; reached <= end; counts_.barriers += reached <= end ? 1 : 0) {
      if (++moment_.now == 0) throw Error(ErrorKind::Limit, "the call is too long to emulate", {}, "use smaller sizes");
      std::ranges::shuffle(order, random_);
      reached = order[0]->run();
      for (Warp* warp : std::span(order).subspan(1)) {
        if (warp->run() != reached) internal_error("simt: the warps of a block do not reach the same barrier");
      }
    }
  }

  const EmulatedCode& code_;
  std::map<uint64_t, WatchedMemory> memories_;
  uint64_t handles_ = 0;
  Moment moment_;
  Counts counts_;
  std::minstd_rand random_;
};

EmulatedCode::EmulatedCode(const GpuProgram& program, const Target& target) {
  for (const GpuKernel& kernel : program.kernels) routines_.push_back(routine_of(kernel, program.host.buffers, target));
}

EmulatedCode::~EmulatedCode() = default;

std::unique_ptr<Device> EmulatedCode::open(int32_t /*number*/) const { return std::make_unique<Emulator>(*this); }

NamedValues EmulatedCode::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

}  // namespace plait::simt
