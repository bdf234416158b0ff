#include "report/resources.h"

#include "backend/source/source_backend.h"
#include "compile/backend.h"
#include "report/machine_code.h"

namespace plait {

Figures resources_of(const ProvedNests& nests, const Target& target, PassTimes& times) {
  const Backend& backend = backend_for(target);
  if (target.family != Family::Cpu || is_c(target)) return backend.figures(nests, target, times);
  CodeCounts all;
  int64_t hot_spills = 0;
  for (const MachineFunction& function :
       read_machine_code(backend.show(nests, target, "asm", "kernel", times), target)) {
    all.add(function.counts);
    for (const MachineLoop& loop : function.loops) hot_spills += loop.counts.spills + loop.counts.reloads;
  }
  return {{"code_bytes", all.bytes},
          {"registers", std::ssize(all.vector_registers)},
          {"spills", all.spills},
          {"reloads", all.reloads},
          {"hot_spills", hot_spills}};
}

}  // namespace plait
