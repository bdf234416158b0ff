#include "backend/riscv/generate.h"

#include <fmt/format.h>

#include "ir/print.h"

namespace plait::riscv {
namespace {

// The most operands that an instruction has.
constexpr int64_t kFewestRegisters = 4;

struct Step {
  const char* name;
  void (*run)(Program& p, int64_t registers);
};

constexpr std::array kSteps = std::to_array<Step>({
    {"scalars", [](Program& p, int64_t) { split_lanes(p.nest); }},
    {"legal", [](Program& p, int64_t) { legalise(p.nest); }},
    {"ssa", [](Program& p, int64_t) { p.function = build_ssa(p.nest); }},
    {"share", [](Program& p, int64_t) { share_values(p.function); }},
    {"pointers",
     [](Program& p, int64_t registers) {
       step_pointers(p.function, registers);
       remove_dead_code(p.function);
     }},
    {"select",
     [](Program& p, int64_t) {
       select_instructions(p.function);
       share_values(p.function);
     }},
    {"liveness", [](Program& p, int64_t) { p.liveness = find_liveness(p.function); }},
    {"schedule",
     [](Program& p, int64_t registers) {
       schedule_blocks(p.function, p.liveness, registers);
       p.unallocated = p.function;
     }},
    {"spill",
     [](Program& p, int64_t registers) {
       if (spill_values(p.function, p.liveness, registers)) p.liveness = find_liveness(p.function);
     }},
    {"allocate", [](Program& p, int64_t registers) { allocate_places(p.function, p.liveness, registers); }},
    {"copies",
     [](Program& p, int64_t registers) {
       eliminate_phis(p.function);
       check_allocation(p.unallocated, p.function, registers);
     }},
    {"frame", [](Program& p, int64_t) { build_frame(p.function); }},
    {"encode", [](Program& p, int64_t) { p.code = assemble(p.function); }},
});

}  // namespace

Program generate(Nest nest, int64_t registers, PassTimes& times, const std::string& stop_after) {
  if (registers != 0 && registers < kFewestRegisters)
    throw Error(ErrorKind::Target, fmt::format("{} registers are too few", registers), {},
                fmt::format("allow at least {} of each class", kFewestRegisters));
  Program program{std::move(nest)};
  for (const Step& step : kSteps) {
    times.measure(std::string("riscv ") + step.name, [&] { step.run(program, registers); });
    if (stop_after == step.name) break;
  }
  return program;
}

std::vector<std::string> step_names() {
  std::vector<std::string> names;
  for (const Step& step : kSteps) names.emplace_back(step.name);
  names.insert(names.end(), {"asm", "elf"});
  return names;
}

std::string show_step(Nest nest, int64_t registers, const std::string& step, const std::string& symbol,
                      PassTimes& times) {
  const Program program = generate(std::move(nest), registers, times, step);
  if (step == "elf") return write_elf(program.function, program.code, symbol).contents;
  if (!program.code.words.empty()) return disassembly(program.function, program.code, symbol, step == "encode");
  if (program.function.blocks.empty()) return plait::to_string(program.nest);
  return to_string(program.function, step == "liveness" ? &program.liveness : nullptr);
}

}  // namespace plait::riscv
