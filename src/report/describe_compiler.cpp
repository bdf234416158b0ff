#include "report/describe.h"
#include "support/memory.h"

namespace plait {

Json describe_compiler(const PassTimes& times, bool detailed) {
  std::map<std::string, double> parts;
  Json::List passes;
  double total = 0;
  for (const PassTimes::Entry& entry : times.entries()) {
    const bool is_apart = entry.pass == "isl" || entry.pass == "c compiler";
    parts[is_apart ? entry.pass : entry.pass.starts_with("llvm") ? "llvm" : "plait"] += entry.seconds;
    total += entry.seconds;
    Json::Object fields = {{"pass", entry.pass}, {"time_s", entry.seconds}};
    if (times.detailed) fields.emplace_back("peak_growth_bytes", entry.peak_growth);
    if (entry.size) fields.emplace_back("ir_size", *entry.size);
    passes.emplace_back(std::move(fields));
  }
  Json::Object fields = {{"time_s", total},
                         {"parts_s", Json::object(parts)},
                         {"peak_bytes", peak_memory()},
                         {"counts", Json::object(times.counts)}};
  if (detailed) fields.emplace_back("passes", std::move(passes));
  return fields;
}

}  // namespace plait
