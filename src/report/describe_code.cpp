#include <algorithm>
#include <tuple>

#include "report/describe.h"

namespace plait {
namespace {

constexpr size_t kMostHotLoops = 6;
constexpr double kLeastHotShare = 0.05;

Json::Object counted(Json::Object fields, const CodeCounts& counts) {
  fields.insert(fields.end(), {{"code_bytes", counts.bytes},
                               {"instructions", counts.instructions},
                               {"vector_registers", std::ssize(counts.vector_registers)},
                               {"general_registers", std::ssize(counts.general_registers)},
                               {"spills", counts.spills},
                               {"reloads", counts.reloads},
                               {"vector_spills", counts.vector_spills},
                               {"vector_reloads", counts.vector_reloads},
                               {"mix", Json::object(counts.mix)}});
  return fields;
}

struct RankedLoop {
  const MachineFunction* function = nullptr;
  const MachineLoop* loop = nullptr;
  std::string name;
  double share = 0;  // of the modelled work, for all the loops of this name

  // Of one loop's versions, the steady one does the most arithmetic in the fewest instructions.
  [[nodiscard]] auto heat() const {
    const auto count = [&](const char* kind) {
      return loop->counts.mix.contains(kind) ? loop->counts.mix.at(kind) : 0;
    };
    const int64_t arithmetic = count("fma") + count("vector") + count("divide");
    return std::tuple(share, count("masked") == 0, count("branch") <= 1, arithmetic, -loop->counts.instructions);
  }

  [[nodiscard]] Json json() const {
    return counted({{"loop", name}, {"function", function->name}, {"label", loop->label}}, loop->counts);
  }
};

std::vector<RankedLoop> ranked_loops(const std::vector<MachineFunction>& functions, const std::vector<Json>& models) {
  std::map<std::string, double> shares;
  for (const Json& model : models) {
    for (const Json& stage : model["stages"].items()) {
      if (stage.has("loop")) shares[stage["loop"].text()] += stage["share"].number();
    }
  }
  std::vector<RankedLoop> loops;
  for (const MachineFunction& function : functions) {
    for (const MachineLoop& loop : function.loops) {
      std::string name = loop.name;
      while (!name.empty() && !shares.contains(name) && std::isdigit(static_cast<unsigned char>(name.back())) != 0)
        name.pop_back();
      const bool is_known = shares.contains(name);
      loops.push_back({&function, &loop, is_known ? name : loop.name, is_known ? shares.at(name) : 0});
    }
  }
  std::ranges::stable_sort(loops, std::greater(), &RankedLoop::heat);
  return loops;
}

}  // namespace

Json describe_code(const std::vector<MachineFunction>& functions, const std::vector<Json>& models, bool detailed) {
  CodeCounts all;
  Json::List each;
  for (const MachineFunction& function : functions) {
    all.add(function.counts);
    each.emplace_back(counted({{"function", function.name}}, function.counts));
  }
  Json::List hot;
  Json::List others;
  for (const RankedLoop& loop : ranked_loops(functions, models)) {
    const bool is_hot = hot.size() < kMostHotLoops && loop.share >= kLeastHotShare;
    if (is_hot || detailed) (is_hot ? hot : others).push_back(loop.json());
  }
  Json::Object fields = counted({}, all);
  fields.emplace_back("hot_loops", std::move(hot));
  if (detailed) fields.insert(fields.end(), {{"other_loops", std::move(others)}, {"functions", std::move(each)}});
  return fields;
}

}  // namespace plait
