#include "backend/source/opencl.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "backend/source/c_text.h"
#include "backend/source/c_writer.h"
#include "runtime/device.h"

namespace plait {
namespace {

// A runtime on a CPU keeps a whole block's private memory on one stack, and crashes if that overflows.
constexpr int64_t kMostBlockStackBytes = 4 << 20;
constexpr int64_t kMostThreads = Gpu().most_threads;

// The operations are written once, for C. This gives OpenCL the names that they use.
constexpr const char* kPrelude =
    R"(/* The device must keep subnormals. Where it can, build with -cl-fp32-correctly-rounded-divide-sqrt -D EXACT_DIVISION.
   Otherwise divisions and square roots go through f64, which gives the same bits. */
#ifdef EXACT_DIVISION
#define plait_divisible float
#else
#define plait_divisible double
#endif
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define int8_t char
#define int16_t short
#define int32_t int
#define int64_t long
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define INT64_MIN LONG_MIN
#define __builtin_signbit signbit
#define __builtin_nearbyint rint
#define __builtin_nearbyintf rint
#define __builtin_memcpy(to, from, n) for (int i = 0; i < (int)(n); ++i) ((char*)(to))[i] = ((char*)(from))[i]
)";

std::string unsigned_type(Scalar scalar) {
  static constexpr std::array kNames = {"uchar", "ushort", "uint", "ulong"};
  return kNames.at(std::countr_zero(static_cast<unsigned>(bytes_of(scalar))));
}

// What as_TYPE() and the vector types call it.
std::string native_type(Scalar scalar) {
  if (scalar == Scalar::F32 || scalar == Scalar::F64) return c_type(scalar);
  return unsigned_type(scalar).substr(is_signed(scalar) ? 1 : 0);
}

class OpenClWriter final : public CWriter {
 public:
  explicit OpenClWriter(const GpuProgram& program) : CWriter(program.host), program_(program) {}

  std::string source(const std::string& symbol) {
    std::string head = kPrelude;
    for (const char* name : {"fabs", "floor", "ceil", "sqrt", "fma"})
      head += fmt::format("#define __builtin_{0} {0}\n#define __builtin_{0}f {0}\n", name);
    head += "\n";
    for (const auto& [name, buffer] : nest_.buffers) {
      if (buffer.kind == BufferKind::Table) head += table(buffer);
    }
    const Scope outside = scope_;
    for (const GpuKernel& kernel : program_.kernels) {
      write_kernel(kernel, kernel_name(symbol, &kernel - program_.kernels.data()));
      scope_ = outside;
    }
    return head + operations_.definitions() + code_;
  }

 private:
  // OpenCL takes many plain words for itself, and none that ends in an underscore.
  std::string declare(const std::string& name) override {
    return scope_.names[name] = CWriter::declare(plain_name(name) + "_#" + name);
  }

  std::string compute(const Expr& e) override {
    if (e.scalar() != Scalar::F32 || (!e.is(Op::Div) && !e.is(Op::Sqrt))) return CWriter::compute(e);
    const std::string first = "(plait_divisible)" + value(e[0]);
    return e.is(Op::Div) ? fmt::format("((float)({} / {}))", first, value(e[1]))
                         : fmt::format("((float)sqrt({}))", first);
  }

  // Infinities and NaNs can be given only as bits.
  std::string table(const Buffer& buffer) {
    std::vector<std::string> cells;
    for (const int64_t bits : buffer.table)
      cells.push_back(
          fmt::format("{:#x}", static_cast<uint64_t>(bits) & (~uint64_t{0} >> (64 - bits_of(buffer.scalar)))));
    const std::string name = declare(buffer.name);
    scope_.names[buffer.name] = fmt::format("((__constant {}*){})", c_type(buffer.scalar), name);
    return fmt::format("__constant {} {}[] = {{{}}};\n\n", unsigned_type(buffer.scalar), name, fmt::join(cells, ", "));
  }

  void write_kernel(const GpuKernel& kernel, const std::string& name) {
    std::vector<std::string> parameters;
    std::vector<std::string> lines;
    for (const GpuKernel::Parameter& each : kernel.parameters) {
      if (each.is_buffer) {
        spaces_[each.name] = "__global";
        parameters.push_back(
            fmt::format("__global {}{}* {}", each.is_written ? "" : "const ", c_type(each.scalar), declare(each.name)));
        continue;
      }
      const std::string bits = declare(plain_name(each.name) + "_bits#");
      parameters.push_back("ulong " + bits);
      lines.push_back(fmt::format("const {0} {1} = as_{0}(({2}){3});", native_type(each.scalar), declare(each.name),
                                  unsigned_type(each.scalar), bits));
    }
    // A runtime need align local memory only for the parameter's type, and wide accesses take 16 bytes.
    for (const GpuKernel::SharedBuffer& tile : kernel.shared) {
      spaces_[tile.name] = "__local";
      const std::string start = declare(plain_name(tile.name) + "_start#");
      parameters.push_back("__local uint4* " + start);
      lines.push_back(
          fmt::format("__local {0}* {1} = (__local {0}*){2};", c_type(tile.scalar), declare(tile.name), start));
    }
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if (kernel.extents.at(axis) == 1) continue;
      lines.push_back(fmt::format("const long {} = get_{}_id({});", declare(axis_variable(axis)->name),
                                  axis < kThreadX ? "group" : "local", axis % kThreadX));
    }
    threads_ = kernel.threads().value_or(kMostThreads);
    code_ += fmt::format("__kernel void {}({}) {{\n", name, fmt::join(parameters, ", "));
    for (const std::string& each : lines) line(each);
    CWriter::write(kernel.body);
    code_ += "}\n\n";
  }

  void write(const Allocate& allocate) override {
    if (const int64_t bytes = allocate.elements->value * bytes_of(allocate.scalar);
        bytes * threads_ > kMostBlockStackBytes) {
      throw Error(ErrorKind::Limit,
                  fmt::format("{} takes {} private bytes in each thread, too many for OpenCL",
                              plain_name(allocate.name), bytes),
                  {}, "use a smaller tile, or store it in shared or on the heap");
    }
    const Scope outer = scope_;
    line("{");
    line(
        fmt::format("  {} {}[{}] = {{0}};", c_type(allocate.scalar), declare(allocate.name), allocate.elements->value));
    write_block(allocate.body);
    line("}");
    scope_ = outer;
  }

  std::string address(const Expr& cell) { return access(cell->name, cell[0], {}, boolean(true)).address; }

  // A cell narrower than a word is exchanged as a part of its word.
  void write_atomic(const Store& store) override {
    const Scalar scalar = store.value.scalar();
    const Expr target = plait::load(store.buffer, scalar, store.indices);
    const std::string& space = spaces_.at(store.buffer);
    if ((scalar == Scalar::I32 || scalar == Scalar::U32) && store.value.is(Op::Add) && store.value[0] == target) {
      const std::string cell = address(target);
      return line(fmt::format("atomic_add({}, {});", cell, bare(store.value[1])));
    }
    const bool is_long = bytes_of(scalar) == 8;
    const std::string word = is_long ? "ulong" : "uint";
    const std::string cell = address(target);
    line(fmt::format("for ({} plait_seen = 0;;) {{", word));
    ++depth_;
    line(fmt::format("{0} uchar* plait_cell = ({0} uchar*){1};", space, cell));
    line(fmt::format("const int plait_skipped = (size_t)plait_cell % sizeof({});", word));
    temporaries_[target] =
        fmt::format("as_{}(({})(plait_seen >> 8 * plait_skipped))", native_type(scalar), unsigned_type(scalar));
    line(fmt::format("const {} plait_new = {};", native_type(scalar), bare(store.value)));
    line(fmt::format("const {0} plait_change = ({0})({1})(as_{1}(plait_new) ^ as_{1}({2})) << 8 * plait_skipped;", word,
                     unsigned_type(scalar), temporaries_[target]));
    line(fmt::format(
        "const {0} plait_found = {1}(({2} {0}*)(plait_cell - plait_skipped), plait_seen, plait_seen ^ plait_change);",
        word, is_long ? "atom_cmpxchg" : "atomic_cmpxchg", space));
    line("if (plait_found == plait_seen) break;");
    line("plait_seen = plait_found;");
    --depth_;
    line("}");
  }

  void write(const DeviceStep& step) override {
    if (step.kind == DeviceStep::Kind::Barrier) return line("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
    const bool loads = step.kind == DeviceStep::Kind::LoadWide;
    if (!loads && step.kind != DeviceStep::Kind::StoreWide) internal_error("a step that OpenCL lacks");
    const Expr& first = loads ? step.operands[0] : step.results[0];
    const Exprs& lanes = loads ? step.results : step.operands;
    const std::string type = native_type(first.scalar()) + std::to_string(lanes.size());
    const std::string cells = fmt::format("*({} {}*){}", spaces_.at(first->name), type, address(first));
    const std::string wide = declare(fmt::format("t{}#", ++serial_));
    line(fmt::format("{} {}{};", type, wide, loads ? " = " + cells : ""));
    for (size_t i = 0; i < lanes.size(); ++i) {
      line(loads ? fmt::format("{} = {}.s{:x};", address(lanes[i]).substr(1), wide, i)
                 : fmt::format("{}.s{:x} = {};", wide, i, bare(lanes[i])));
    }
    if (!loads) line(fmt::format("{} = {};", cells, wide));
  }

  const GpuProgram& program_;
  std::map<std::string, std::string> spaces_;
  int64_t threads_ = 1;
};

}  // namespace

std::string generate_opencl(const GpuProgram& program, const std::string& symbol) {
  return OpenClWriter(program).source(symbol);
}

}  // namespace plait
