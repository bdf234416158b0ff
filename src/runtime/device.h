// What the host's side of a GPU kernel asks of a device. A driver's failure is thrown as a target error.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "support/profile.h"

namespace plait {

struct DeviceLaunch {
  struct Argument {
    uint64_t bits = 0;
    bool is_buffer = false;
  };
  struct Tile {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  size_t kernel = 0;
  std::array<int64_t, 6> extents{};  // the grid's, then the block's
  std::vector<Argument> arguments;
  std::vector<Tile> tiles;  // in shared memory
  int64_t shared_bytes = 0;
};

// One call's use of a device. Its work is done in order.
class Device {
 public:
  Device() = default;
  virtual ~Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Returns 0 if there is not enough memory.
  virtual uint64_t allocate(int64_t bytes) = 0;
  virtual void release(uint64_t buffer) noexcept = 0;
  // These two return when the copy is done.
  virtual void write(uint64_t buffer, const void* from, int64_t bytes) = 0;
  virtual void read(uint64_t buffer, int64_t offset, void* to, int64_t bytes) = 0;
  virtual void clear(uint64_t buffer, int64_t bytes) { write(buffer, std::vector<std::byte>(bytes).data(), bytes); }
  virtual void launch(const DeviceLaunch& launch) = 0;
  // Returns when all the work so far is done.
  virtual void wait() {}
  // Waits for what `work` queues, and returns the seconds that it took.
  virtual double time(const std::function<void()>& work) {
    const Stopwatch watch;
    work();
    wait();
    return watch.seconds();
  }
};

// A module of kernels. No driver is loaded until it is first opened, which any number of threads may do at once.
class DeviceCode {
 public:
  DeviceCode() = default;
  virtual ~DeviceCode() = default;
  DeviceCode(const DeviceCode&) = delete;
  DeviceCode& operator=(const DeviceCode&) = delete;

  // DLPack's number for the memory that it can use in place, or 0.
  [[nodiscard]] virtual int32_t memory_type() const { return 0; }
  [[nodiscard]] virtual std::unique_ptr<Device> open(int32_t number) const = 0;
};

constexpr int32_t kCudaMemory = 2;
constexpr int32_t kRocmMemory = 10;

// Kernel n of a module is called kernel_name(symbol, n).
inline std::string kernel_name(const std::string& symbol, size_t number) {
  return symbol + "_" + std::to_string(number);
}

struct CudaDevice {
  std::string model;
  int capability = 0;        // 90 for sm_90
  int64_t shared_bytes = 0;  // the most that a block may ask for
};
// The device whose context is current, or else the first. This starts the driver, which a forked child cannot then use.
CudaDevice present_cuda_device();

std::unique_ptr<DeviceCode> cuda_code(std::string ptx, std::string symbol);
std::unique_ptr<DeviceCode> hip_code(std::string hsaco, std::string symbol);
std::unique_ptr<DeviceCode> opencl_code(std::string source, std::string symbol);

// The CUDA or HIP stream on which this thread's calls queue their work. Null, at first, is the default stream.
void set_device_stream(void* stream);

}  // namespace plait
