// OpenCL 1.2, on the first GPU that keeps subnormals, or else the first device of any kind that does.
#if PLAIT_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>

#include "runtime/device.h"
#include "runtime/driver_library.h"

namespace plait {
namespace {

constexpr cl_uint kMostListed = 16;
constexpr size_t kMostLogShown = 2000;
constexpr const char* kHint = "install an OpenCL runtime, such as pocl-opencl-icd, or use --target simt";

const DriverLibrary& library() {
  static const DriverLibrary kLibrary({"libOpenCL.so.1", "libOpenCL.so"}, "clGetPlatformIDs", kHint);
  return kLibrary;
}

// The function of this name, with the type that the header gives it.
#define PLAIT_CL(name) library().find<decltype(name)>(#name)

void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) throw Error(ErrorKind::Target, fmt::format("OpenCL cannot {} (error {})", action, status));
}

// A narrow cell is updated atomically as a part of its word, which must be there in full.
size_t in_whole_words(int64_t bytes) { return (bytes + 3) / 4 * 4; }

bool can(cl_device_id device, cl_device_fp_config ability) {
  cl_device_fp_config abilities = 0;
  PLAIT_CL(clGetDeviceInfo)(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof abilities, &abilities, nullptr);
  return (abilities & ability) != 0;
}

cl_device_id choose_device() {
  std::array<cl_platform_id, kMostListed> platforms{};
  cl_uint platform_count = 0;
  PLAIT_CL(clGetPlatformIDs)(kMostListed, platforms.data(), &platform_count);
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_uint p = 0; p < std::min(platform_count, kMostListed); ++p) {
      std::array<cl_device_id, kMostListed> devices{};
      cl_uint count = 0;
      PLAIT_CL(clGetDeviceIDs)(platforms.at(p), type, kMostListed, devices.data(), &count);
      for (cl_uint d = 0; d < std::min(count, kMostListed); ++d) {
        if (can(devices.at(d), CL_FP_DENORM)) return devices.at(d);
      }
    }
  }
  throw Error(ErrorKind::Target,
              platform_count == 0 ? "there is no OpenCL platform" : "no OpenCL device keeps subnormals", {}, kHint);
}

struct Context {
  Context() {
    cl_int status = CL_SUCCESS;
    context = PLAIT_CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status, "make a context");
  }

  cl_device_id device = choose_device();
  cl_context context = nullptr;
};

const Context& shared_context() {
  static const Context kContext;
  return kContext;
}

class Queue final : public Device {
 public:
  Queue(cl_program program, const std::string& symbol) : program_(program), symbol_(symbol) {
    cl_int status = CL_SUCCESS;
    queue_ = PLAIT_CL(clCreateCommandQueue)(shared_context().context, shared_context().device, 0, &status);
    check(status, "make a queue");
  }
  ~Queue() override {
    PLAIT_CL(clFinish)(queue_);
    PLAIT_CL(clReleaseCommandQueue)(queue_);
  }

  uint64_t allocate(int64_t bytes) override {
    return reinterpret_cast<uint64_t>(
        PLAIT_CL(clCreateBuffer)(shared_context().context, CL_MEM_READ_WRITE, in_whole_words(bytes), nullptr, nullptr));
  }

  // Not every runtime keeps a released buffer for the commands that still need it.
  void release(uint64_t buffer) noexcept override {
    PLAIT_CL(clFinish)(queue_);
    PLAIT_CL(clReleaseMemObject)(memory(buffer));
  }

  void write(uint64_t buffer, const void* from, int64_t bytes) override {
    check(PLAIT_CL(clEnqueueWriteBuffer)(queue_, memory(buffer), CL_TRUE, 0, bytes, from, 0, nullptr, nullptr),
          "copy to the device");
  }

  void read(uint64_t buffer, int64_t offset, void* to, int64_t bytes) override {
    check(PLAIT_CL(clEnqueueReadBuffer)(queue_, memory(buffer), CL_TRUE, offset, bytes, to, 0, nullptr, nullptr),
          "copy from the device");
  }

  void wait() override { check(PLAIT_CL(clFinish)(queue_), "finish its work"); }

  void launch(const DeviceLaunch& launch) override {
    cl_int status = CL_SUCCESS;
    const std::unique_ptr<_cl_kernel, decltype(&clReleaseKernel)> kernel(
        PLAIT_CL(clCreateKernel)(program_, kernel_name(symbol_, launch.kernel).c_str(), &status),
        PLAIT_CL(clReleaseKernel));
    check(status, "find a kernel");
    cl_uint position = 0;
    for (const DeviceLaunch::Argument& argument : launch.arguments)
      check(PLAIT_CL(clSetKernelArg)(kernel.get(), position++, sizeof argument.bits, &argument.bits),
            "pass an argument");
    for (const DeviceLaunch::Tile& tile : launch.tiles)
      check(PLAIT_CL(clSetKernelArg)(kernel.get(), position++, in_whole_words(tile.bytes), nullptr),
            "reserve local memory");
    std::array<size_t, 3> all{};
    std::array<size_t, 3> group{};
    for (size_t d = 0; d < all.size(); ++d) {
      group.at(d) = launch.extents.at(all.size() + d);
      all.at(d) = launch.extents.at(d) * group.at(d);
    }
    status = PLAIT_CL(clEnqueueNDRangeKernel)(queue_, kernel.get(), all.size(), nullptr, all.data(), group.data(), 0,
                                              nullptr, nullptr);
    check(status, fmt::format("launch blocks of {} threads with {} shared bytes on this device",
                              fmt::join(group, " by "), launch.shared_bytes)
                      .c_str());
  }

 private:
  static cl_mem memory(uint64_t buffer) { return reinterpret_cast<cl_mem>(buffer); }

  cl_program program_;
  const std::string& symbol_;
  cl_command_queue queue_ = nullptr;
};

class Program final : public DeviceCode {
 public:
  Program(std::string source, std::string symbol) : source_(std::move(source)), symbol_(std::move(symbol)) {}
  ~Program() override {
    if (program_ != nullptr) PLAIT_CL(clReleaseProgram)(program_);
  }

  [[nodiscard]] std::unique_ptr<Device> open(int32_t /*number*/) const override {
    const std::scoped_lock lock(mutex_);
    if (program_ == nullptr) program_ = built();
    return std::make_unique<Queue>(program_, symbol_);
  }

 private:
  [[nodiscard]] cl_program built() const {
    const Context& context = shared_context();
    const char* text = source_.c_str();
    cl_int status = CL_SUCCESS;
    cl_program program = PLAIT_CL(clCreateProgramWithSource)(context.context, 1, &text, nullptr, &status);
    check(status, "take a program");
    const char* flags = can(context.device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
                            ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -D EXACT_DIVISION"
                            : "-cl-std=CL1.2 -w";
    if (PLAIT_CL(clBuildProgram)(program, 1, &context.device, flags, nullptr, nullptr) == CL_SUCCESS) return program;
    size_t size = 0;
    PLAIT_CL(clGetProgramBuildInfo)(program, context.device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size, '\0');
    PLAIT_CL(clGetProgramBuildInfo)(program, context.device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    PLAIT_CL(clReleaseProgram)(program);
    throw Error(ErrorKind::Target,
                "the OpenCL compiler failed:\n" + log.substr(0, std::min(log.find('\0'), kMostLogShown)), {},
                "the device may lack f64 or 64-bit atomics");
  }

  std::string source_;
  std::string symbol_;
  mutable std::mutex mutex_;
  mutable cl_program program_ = nullptr;
};

}  // namespace

std::unique_ptr<DeviceCode> opencl_code(std::string source, std::string symbol) {
  return std::make_unique<Program>(std::move(source), std::move(symbol));
}

}  // namespace plait
#else
#include "runtime/device.h"
#include "support/error.h"

std::unique_ptr<plait::DeviceCode> plait::opencl_code(std::string /*source*/, std::string /*symbol*/) {
  throw Error(ErrorKind::Target, "this Plait was built without OpenCL", {},
              "install OpenCL's headers and build it again with PLAIT_OPENCL on, or use --target simt");
}
#endif
