#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/build.h"
#include "backend/llvm/digest.h"
#include "backend/source/source_backend.h"
#include "compile/backend.h"
#include "ir/print.h"
#include "report/describe.h"
#include "report/remarks.h"
#include "report/report.h"

namespace plait {
namespace {

Json describe(const Parameter& parameter, const Buffers& buffers) {
  Json::Object fields = {{"name", parameter.name}, {"type", std::string(to_string(parameter.scalar))}};
  if (parameter.kind != Parameter::Kind::Array) {
    fields.emplace_back("role", parameter.kind == Parameter::Kind::Size ? "size" : "scalar");
    return fields;
  }
  const Buffer array = buffers.at(parameter.name).as_passed();
  fields.emplace_back("role", array.kind == BufferKind::Input    ? "input"
                              : array.kind == BufferKind::Output ? "output"
                                                                 : "inout");
  Json::List shape;
  for (const Expr& extent : array.extents) shape.emplace_back(to_string(extent));
  fields.emplace_back("shape", std::move(shape));
  return fields;
}

Json identity_of(const Build& build, const ParamValues& params, const ReportRequest& wanted) {
  Json::List files;
  std::string hashes;
  for (const auto& file : build.files) {
    const std::string hash = sha256_hex(file->text);
    files.emplace_back(Json::Object{{"path", file->path}, {"sha256", hash}});
    hashes += hash;
  }
  std::vector<std::string> targets;
  for (const Build::Version& version : build.versions) targets.push_back(version.target.name);
  const BuildRequest& request = build.request;
  Json::Object fields = {{"compiler", PLAIT_VERSION},
                         {"kernel", request.kernel},
                         {"schedule", request.schedule},
                         {"symbol", request.symbol},
                         {"source_sha256", sha256_hex(hashes)},
                         {"files", std::move(files)},
                         {"target", fmt::format("{}", fmt::join(targets, ","))},
                         {"numerics", build.algorithm.exact ? "exact" : "relaxed"},
                         {"sizes", Json::object(request.sizes)},
                         {"bindings", Json::object(request.bindings)},
                         {"params", Json::object(params)}};
  if (!wanted.form.empty()) {
    fields.emplace_back("artifact", Json::Object{{"form", wanted.form},
                                                 {"bytes", std::ssize(wanted.artifact)},
                                                 {"sha256", sha256_hex(wanted.artifact)}});
  }
  return fields;
}

// Adds each nest's model to `models`. `lowered` is all the variants together, if the target is lowered that way.
Json describe_nests(const Algorithm& algorithm, const Build::Version& version, const ParamValues& params,
                    const Nest* lowered, bool detailed, std::vector<Json>& models) {
  const auto& [target, scheduled] = version;
  Json::List nests;
  for (size_t i = 0; i < scheduled.nests.size(); ++i) {
    const auto& [condition, nest] = scheduled.nests[i];
    std::optional<Nest> alone;
    PassTimes ignored;
    if (lowered != nullptr && (scheduled.nests.size() > 1 || nest.calls))
      alone = lower({{boolean(true), nest}}, target, {}, ignored);
    Json::Object fields;
    if (!is_true(condition)) fields.emplace_back("condition", to_string(condition));
    const AppliedSchedule applied{algorithm, scheduled.variants[i].directives, params, nest, alone ? &*alone : lowered};
    fields.emplace_back("instances", describe_instances(applied, detailed));
    fields.emplace_back("model", models.emplace_back(describe_model(algorithm, nest, target, detailed)));
    // The other nests are for sizes that the model does not know.
    if (i + 1 == scheduled.nests.size()) fields.emplace_back("remarks", describe_remarks(remarks_on(nest, target)));
    nests.emplace_back(std::move(fields));
  }
  return nests;
}

}  // namespace

std::string Build::report(const ReportRequest& wanted) const {
  PassTimes ignored;
  const Target& first = versions[0].target;
  auto nests = first.family == Family::Gpu ? decltype(lowered(ignored))() : lowered(ignored);
  const bool is_llvms = first.family == Family::Cpu && !is_c(first);
  Target with_all = first;
  for (const auto& [target, nest] : nests) with_all.features.insert(target.features.begin(), target.features.end());
  const std::vector<MachineFunction> functions =
      is_llvms ? read_machine_code(machine_code(nests, CodeFormat::Assembly, ignored), with_all)
               : std::vector<MachineFunction>();

  // Code for the host may come with a version for processors that lack its features.
  if (nests.size() > versions.size()) nests.erase(nests.begin());
  Json::List targets;
  for (size_t i = 0; i < versions.size(); ++i) {
    const auto& [target, scheduled] = versions[i];
    std::map<std::string, int64_t> facts = target.facts();
    if (target.family == Family::Gpu) facts["shared_bytes"] = target.gpu.shared_bytes;
    if (target.registers > 0) facts["registers"] = target.registers;
    std::vector<Json> models;
    Json::Object fields = {{"name", target.name}};
    if (is_llvms) fields.emplace_back("cpu", nests[i].first.cpu);
    fields.insert(fields.end(),
                  {{"facts", Json::object(facts)},
                   {"schedule_text", schedule_text(scheduled.variants, "edited", algorithm)},
                   {"notes", Json::list(scheduled.notes)},
                   {"nests", describe_nests(algorithm, versions[i], params_[i],
                                            nests.empty() ? nullptr : &nests[i].second, wanted.detailed, models)}});
    // The levels in one library share the function that chooses between them.
    std::vector<MachineFunction> own = functions;
    for (const Version& other : versions) {
      std::erase_if(own, [&](const MachineFunction& function) {
        return other.target.name != target.name &&
               function.name.starts_with(request.symbol + "." + other.target.label());
      });
    }
    if (is_llvms) fields.emplace_back("static", describe_code(own, models, wanted.detailed));
    if (const Figures figures = backend_for(target).figures(scheduled.nests, target, ignored); !figures.empty())
      fields.emplace_back("backend", Json::object(figures));
    if (!wanted.emulated.empty()) fields.emplace_back("emulated", Json::object(wanted.emulated));
    targets.emplace_back(std::move(fields));
  }
  Json::List parameters;
  for (const Parameter& parameter : algorithm.signature.parameters)
    parameters.push_back(describe(parameter, algorithm.buffers));
  Json::Object fields = {{"format", kReportFormat},
                         {"version", kReportVersion},
                         {"detailed", wanted.detailed},
                         {"identity", identity_of(*this, params_.back(), wanted)},
                         {"parameters", std::move(parameters)},
                         {"libraries", Json::list(libraries())},
                         {"targets", std::move(targets)}};
  if (wanted.times != nullptr) fields.emplace_back("compiler", describe_compiler(*wanted.times, wanted.detailed));
  return json_text(std::move(fields), true) + "\n";
}

}  // namespace plait
