#include "backend/gpu/resources.h"

#include <algorithm>
#include <charconv>

#include "backend/llvm/device_code.h"
#include "backend/source/source_backend.h"
#include "ir/evaluate.h"
#include "runtime/device.h"
#include "support/files.h"
#include "support/temporary_folder.h"

namespace plait {
namespace {

constexpr const char* kSymbol = "plait_kernel";
constexpr size_t kLargestOutput = size_t{1} << 30;

// One of NVIDIA's multiprocessors, or one of AMD's workgroup processors. Each has four register files.
struct Processor {
  static constexpr int64_t kFiles = 4;
  int64_t registers;  // for each lane of a file
  int64_t register_step;
  int64_t shared_bytes;
  int64_t shared_overhead;  // for each block
  int64_t warps = 64;
  int64_t blocks = 32;
};

int64_t resident_warps(const GpuKernel& kernel, const Target& target, int64_t registers) {
  const Processor processor = target.gpu.driver == Gpu::Driver::Hip
                                  ? Processor{1536, 24, 128 << 10, 0, 64, 64}
                                  : Processor{512, 8, target.gpu.shared_bytes + 1024, 1024};
  const int64_t warps = ceil_div(kernel.threads().value_or(target.gpu.most_threads), kWarpLanes);
  const int64_t taken = ceil_div(std::max<int64_t>(registers, 1), processor.register_step) * processor.register_step;
  const int64_t shared = kernel.shared_bytes.integer().value_or(0) + processor.shared_overhead;
  return warps *
         std::min({processor.blocks, processor.warps / warps, processor.registers / taken * Processor::kFiles / warps,
                   processor.shared_bytes / std::max<int64_t>(shared, 1)});
}

// The number that follows the first `label` from `start` on.
int64_t number_after(const std::string& text, const std::string& label, size_t start) {
  const size_t place = text.find_first_of("0123456789", std::min(text.find(label, start), text.size()) + label.size());
  int64_t number = 0;
  if (place != std::string::npos) std::from_chars(text.data() + place, text.data() + text.size(), number);
  return number;
}

int64_t count_of(const std::string& text, const std::string& word) {
  int64_t count = 0;
  for (size_t place = text.find(word); place != std::string::npos; place = text.find(word, place + 1)) ++count;
  return count;
}

class Tally {
 public:
  void add(const std::string& name, int64_t value) { entry(name, 0) += value; }
  void keep_largest(const std::string& name, int64_t value) {
    entry(name, value) = std::max(entry(name, value), value);
  }
  void keep_smallest(const std::string& name, int64_t value) {
    entry(name, value) = std::min(entry(name, value), value);
  }

  NamedValues figures;

 private:
  int64_t& entry(const std::string& name, int64_t first) {
    const auto found = std::ranges::find(figures, name, &NamedValues::value_type::first);
    return (found != figures.end() ? *found : figures.emplace_back(name, first)).second;
  }
};

void add_from_ptxas(const GpuProgram& program, const Target& target, const std::string& ptx, Tally& tally) {
  const TemporaryFolder folder;
  write_file(folder / "kernel.ptx", {ptx});
  try {
    if (!run_tool({"ptxas", "-v", "-arch=" + target.cpu, folder / "kernel.ptx", "-o", folder / "cubin"}, folder))
      return;
  } catch (const Error&) {
    return;
  }
  const std::string log = read_file(folder / "log", kLargestOutput);
  for (size_t n = 0; n < program.kernels.size(); ++n) {
    const size_t start = log.find("Function properties for " + kernel_name(kSymbol, n) + "\n");
    const int64_t registers = number_after(log, "Used", start);
    tally.keep_largest("vector_registers", registers);
    tally.keep_largest("spills", number_after(log, "stack frame,", start) / 4);
    tally.keep_largest("private_bytes", number_after(log, "\n", start));
    tally.keep_smallest("resident_warps", resident_warps(program.kernels[n], target, registers));
  }
  tally.add("code_bytes", code_bytes_in(read_file(folder / "cubin", kLargestOutput)));
}

void add_from_amd_assembly(const GpuProgram& program, const Target& target, const std::string& text, Tally& tally) {
  for (size_t n = 0; n < program.kernels.size(); ++n) {
    const std::string name = kernel_name(kSymbol, n);
    tally.add("code_bytes", number_after(text, "; codeLenInByte", text.find("\n" + name + ":")));
    // In the notes for the loader, a kernel's fields are in the order of their names.
    const size_t notes = text.rfind(".name:", text.find(" " + name + ".kd\n"));
    const auto note = [&](const char* field) { return number_after(text, field, notes); };
    tally.keep_largest("scalar_registers", note(".sgpr_count:"));
    tally.keep_largest("vector_registers", note(".vgpr_count:"));
    tally.keep_largest("spills", note(".sgpr_spill_count:") + note(".vgpr_spill_count:"));
    tally.keep_largest("private_bytes", note(".private_segment_fixed_size:"));
    tally.keep_smallest("resident_warps", resident_warps(program.kernels[n], target, note(".vgpr_count:")));
  }
  tally.add("static_waits", count_of(text, "\ts_waitcnt"));
}

}  // namespace

NamedValues resources_of(const GpuProgram& program, const Target& target, PassTimes& times) {
  Tally tally;
  tally.add("kernels", std::ssize(program.kernels));
  for (const GpuKernel& kernel : program.kernels) {
    if (kernel.threads()) tally.keep_largest("block_threads", *kernel.threads());
    if (kernel.shared_bytes.is(Op::Const)) tally.keep_largest("shared_bytes", kernel.shared_bytes->value);
    tally.add("barriers", 0);
    walk(kernel.body, [&](const Stmt& stmt) {
      if (stmt.as<DeviceStep>() != nullptr && stmt.as<DeviceStep>()->kind == DeviceStep::Kind::Barrier)
        tally.add("barriers", 1);
    });
  }
  tally.add("conversions", 0);
  for (const LayoutNote& note : program.layouts) {
    if (!note.conversion) continue;
    tally.add("conversions", 1);
    tally.add("conversion_bytes", note.conversion->bytes);
    tally.add("conversion_instructions", note.conversion->instructions);
    tally.add("conversion_bank_conflicts", note.conversion->bank_conflicts);
  }
  if (target.cpu.empty()) return tally.figures;
  const std::string text = generate_device_code(program, target, kSymbol, CodeFormat::Assembly, times);
  if (target.gpu.driver == Gpu::Driver::Hip) {
    add_from_amd_assembly(program, target, text, tally);
  } else {
    tally.add("static_waits", count_of(text, "\tcp.async.wait_group"));
    times.measure("ptxas", [&] { add_from_ptxas(program, target, text, tally); });
  }
  return tally.figures;
}

}  // namespace plait
