// CUDA's driver API and HIP's module API, whose calls differ in little but their names.
#include <fmt/format.h>

#include <map>
#include <mutex>

#include "runtime/device.h"
#include "runtime/driver_library.h"

namespace plait {
namespace {

using Handle = void*;

// The fake driver in tests/gpu checks these numbers against NVIDIA's header. HIP's are the same.
constexpr int kOutOfMemory = 2;
constexpr int kReleaseThreshold = 4;
constexpr int kMostDynamicSharedBytes = 8;
constexpr int64_t kUnaskedSharedBytes = 48 << 10;  // more than this needs that attribute
constexpr int kMajorCapability = 75;
constexpr int kMinorCapability = 76;
constexpr int kMostSharedBytesOnRequest = 97;

// The pool keeps up to one part in this many of the device's memory from one call to the next.
constexpr size_t kPoolShare = 8;
// HIP counts a grid's threads along each axis in 32 bits.
constexpr int64_t kMostHipThreadsAlong = UINT32_MAX;

// CUmemPoolProps and hipMemPoolProps, for ordinary memory on one device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int device = 0;
  std::array<uint64_t, 9> unused{};
};

thread_local Handle current_stream = nullptr;

class Driver {
 public:
  explicit Driver(bool is_cuda)
      : is_cuda(is_cuda),
        library_(is_cuda ? std::vector{"libcuda.so.1"}
                         : std::vector{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"},
                 is_cuda ? "cuInit" : "hipInit",
                 fmt::format("install {}, or use --target simt", is_cuda ? "NVIDIA's driver, 525 or later" : "ROCm")) {
    call("cuInit", "hipInit", 0U);
  }

  // The arguments must have exactly the types of the function's parameters.
  template <typename... Arguments>
  int attempt(const char* in_cuda, const char* in_hip, Arguments... arguments) const {
    return library_.find<int(Arguments...)>(is_cuda ? in_cuda : in_hip)(arguments...);
  }
  template <typename... Arguments>
  void call(const char* in_cuda, const char* in_hip, Arguments... arguments) const {
    check(attempt(in_cuda, in_hip, arguments...), is_cuda ? in_cuda : in_hip);
  }

  void check(int status, const char* function) const {
    if (status == 0) return;
    const char* text = nullptr;
    attempt("cuGetErrorString", "hipDrvGetErrorString", status, &text);
    throw Error(ErrorKind::Target,
                fmt::format("{} failed: {} ({})", function, text != nullptr ? text : "an error", status), {},
                is_cuda ? "check that the device is there; the target cuda suits whichever is"
                        : "check that the device is there, and is the one that the target names");
  }

  const bool is_cuda;

 private:
  DriverLibrary library_;
};

// A failure to start is not remembered, so a later call tries again.
const Driver& driver_for(bool is_cuda) {
  if (is_cuda) {
    static const Driver kCuda(true);
    return kCuda;
  }
  static const Driver kHip(false);
  return kHip;
}

// Makes a device current, and restores what was. On CUDA that is its primary context, which PyTorch uses too.
class Selection {
 public:
  Selection(const Driver& driver, int number) : driver_(driver) {
    if (driver.is_cuda) {
      driver.call("cuCtxPushCurrent_v2", "", primary_context(number));
      return;
    }
    driver.call("", "hipGetDevice", &before_);
    driver.call("", "hipSetDevice", number);
  }
  ~Selection() {
    Handle context = nullptr;
    driver_.is_cuda ? driver_.attempt("cuCtxPopCurrent_v2", "", &context)
                    : driver_.attempt("", "hipSetDevice", before_);
  }
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;

 private:
  [[nodiscard]] Handle primary_context(int number) const {
    static std::mutex mutex;
    static std::map<int, Handle> contexts;
    const std::scoped_lock lock(mutex);
    if (Handle& context = contexts[number]; context == nullptr) {
      int device = 0;
      driver_.call("cuDeviceGet", "", &device, number);
      driver_.call("cuDevicePrimaryCtxRetain", "", &context, device);
    }
    return contexts[number];
  }

  const Driver& driver_;
  int before_ = 0;
};

// A pool of our own, since the default one gives its memory back at every wait and others depend on its settings.
// The device must be current.
Handle pool_on(const Driver& driver, int number) {
  static std::mutex mutex;
  static std::map<std::pair<bool, int>, Handle> pools;
  const std::scoped_lock lock(mutex);
  Handle& pool = pools[{driver.is_cuda, number}];
  if (pool != nullptr) return pool;
  size_t free = 0;
  size_t total = 0;
  driver.call("cuMemGetInfo_v2", "hipMemGetInfo", &free, &total);
  const PoolProperties properties{.device = number};
  driver.call("cuMemPoolCreate", "hipMemPoolCreate", &pool, &properties);
  uint64_t kept = total / kPoolShare;
  driver.call("cuMemPoolSetAttribute", "hipMemPoolSetAttribute", pool, kReleaseThreshold, static_cast<void*>(&kept));
  return pool;
}

class Event {
 public:
  explicit Event(const Driver& driver) : driver_(driver) {
    driver.call("cuEventCreate", "hipEventCreateWithFlags", &handle, 0U);
  }
  ~Event() { driver_.attempt("cuEventDestroy_v2", "hipEventDestroy", handle); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  Handle handle = nullptr;

 private:
  const Driver& driver_;
};

class Module final : public DeviceCode {
 public:
  Module(bool is_cuda, std::string image, std::string symbol)
      : is_cuda_(is_cuda), image_(std::move(image)), symbol_(std::move(symbol)) {}

  ~Module() override {
    for (const auto& [number, loaded] : devices_) {
      try {
        if (loaded.module == nullptr) continue;
        const Driver& driver = driver_for(is_cuda_);
        const Selection selection(driver, number);
        // Neither driver promises to keep the code for launches that are still queued.
        driver.attempt("cuCtxSynchronize", "hipDeviceSynchronize");
        driver.call("cuModuleUnload", "hipModuleUnload", loaded.module);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): as a process ends, the driver may be gone already
      }
    }
  }

  [[nodiscard]] int32_t memory_type() const override { return is_cuda_ ? kCudaMemory : kRocmMemory; }
  [[nodiscard]] std::unique_ptr<Device> open(int32_t number) const override;

  // The device must be current.
  Handle function_for(const DeviceLaunch& launch, int number) const {
    const Driver& driver = driver_for(is_cuda_);
    const std::scoped_lock lock(mutex_);
    Loaded& loaded = devices_[number];
    if (loaded.module == nullptr)
      driver.call("cuModuleLoadData", "hipModuleLoadData", &loaded.module, static_cast<const void*>(image_.c_str()));
    Function& function = loaded.functions[launch.kernel];
    if (function.handle == nullptr) {
      driver.call("cuModuleGetFunction", "hipModuleGetFunction", &function.handle, loaded.module,
                  kernel_name(symbol_, launch.kernel).c_str());
    }
    if (is_cuda_ && launch.shared_bytes > function.shared_bytes) {
      driver.call("cuFuncSetAttribute", "", function.handle, kMostDynamicSharedBytes,
                  static_cast<int>(launch.shared_bytes));
      function.shared_bytes = launch.shared_bytes;
    }
    return function.handle;
  }

 private:
  struct Function {
    Handle handle = nullptr;
    int64_t shared_bytes = kUnaskedSharedBytes;
  };
  struct Loaded {
    Handle module = nullptr;
    std::map<size_t, Function> functions;
  };

  bool is_cuda_;
  std::string image_;
  std::string symbol_;
  mutable std::mutex mutex_;
  mutable std::map<int, Loaded> devices_;
};

class Stream final : public Device {
 public:
  Stream(const Driver& driver, const Module& module, int number)
      : driver_(driver), module_(module), number_(number), selection_(driver, number) {}

  uint64_t allocate(int64_t bytes) override {
    uint64_t buffer = 0;
    const int status = driver_.attempt("cuMemAllocFromPoolAsync", "hipMallocFromPoolAsync", &buffer,
                                       static_cast<size_t>(bytes), pool_on(driver_, number_), stream_);
    if (status == kOutOfMemory) return 0;
    driver_.check(status, "an allocation");
    return buffer;
  }

  void release(uint64_t buffer) noexcept override {
    driver_.attempt("cuMemFreeAsync", "hipFreeAsync", buffer, stream_);
  }

  void write(uint64_t buffer, const void* from, int64_t bytes) override {
    driver_.call("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", buffer, from, static_cast<size_t>(bytes), stream_);
    wait();
  }

  void read(uint64_t buffer, int64_t offset, void* to, int64_t bytes) override {
    driver_.call("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", to, buffer + offset, static_cast<size_t>(bytes),
                 stream_);
    wait();
  }

  void clear(uint64_t buffer, int64_t bytes) override {
    driver_.call("cuMemsetD8Async", "hipMemsetD8Async", buffer, uint8_t{0}, static_cast<size_t>(bytes), stream_);
  }

  void launch(const DeviceLaunch& launch) override {
    for (size_t axis = 0; axis < 3 && !driver_.is_cuda; ++axis) {
      if (const int64_t threads = launch.extents.at(axis) * launch.extents.at(axis + 3); threads > kMostHipThreadsAlong)
        throw Error(ErrorKind::Input,
                    fmt::format("a launch has {} threads along {}, and HIP allows {}", threads, "xyz"[axis],
                                kMostHipThreadsAlong),
                    {}, "give each thread more iterations, or bind part of the loop to another axis");
    }
    std::vector<DeviceLaunch::Argument> values = launch.arguments;
    std::vector<void*> pointers;
    for (DeviceLaunch::Argument& value : values) pointers.push_back(&value.bits);
    const auto extent = [&](size_t axis) { return static_cast<unsigned>(launch.extents.at(axis)); };
    driver_.call("cuLaunchKernel", "hipModuleLaunchKernel", module_.function_for(launch, number_), extent(0), extent(1),
                 extent(2), extent(3), extent(4), extent(5), static_cast<unsigned>(launch.shared_bytes), stream_,
                 pointers.data(), static_cast<void**>(nullptr));
  }

  void wait() override { driver_.call("cuStreamSynchronize", "hipStreamSynchronize", stream_); }

  double time(const std::function<void()>& work) override {
    const Event start(driver_);
    const Event end(driver_);
    driver_.call("cuEventRecord", "hipEventRecord", start.handle, stream_);
    work();
    driver_.call("cuEventRecord", "hipEventRecord", end.handle, stream_);
    wait();
    float milliseconds = 0;
    driver_.call("cuEventElapsedTime", "hipEventElapsedTime", &milliseconds, start.handle, end.handle);
    return milliseconds * 1e-3;
  }

 private:
  const Driver& driver_;
  const Module& module_;
  int number_;
  Selection selection_;
  Handle stream_ = current_stream;
};

std::unique_ptr<Device> Module::open(int32_t number) const {
  return std::make_unique<Stream>(driver_for(is_cuda_), *this, number);
}

}  // namespace

CudaDevice present_cuda_device() {
  const Driver& driver = driver_for(true);
  int device = 0;
  if (driver.attempt("cuCtxGetDevice", "", &device) != 0) driver.call("cuDeviceGet", "", &device, 0);
  const auto attribute = [&](int which) {
    int value = 0;
    driver.call("cuDeviceGetAttribute", "", &value, which, device);
    return value;
  };
  std::array<char, 256> model{};
  driver.call("cuDeviceGetName", "", model.data(), static_cast<int>(model.size()), device);
  return {model.data(), (10 * attribute(kMajorCapability)) + attribute(kMinorCapability),
          attribute(kMostSharedBytesOnRequest)};
}

std::unique_ptr<DeviceCode> cuda_code(std::string ptx, std::string symbol) {
  return std::make_unique<Module>(true, std::move(ptx), std::move(symbol));
}

std::unique_ptr<DeviceCode> hip_code(std::string hsaco, std::string symbol) {
  return std::make_unique<Module>(false, std::move(hsaco), std::move(symbol));
}

void set_device_stream(void* stream) { current_stream = stream; }

}  // namespace plait
