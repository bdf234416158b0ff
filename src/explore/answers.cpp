#include <sys/resource.h>

#include "api/build.h"
#include "backend/source/source_backend.h"
#include "cli/reply.h"
#include "compile/backend.h"
#include "compile/calls.h"
#include "explore/question.h"
#include "report/describe.h"
#include "report/remarks.h"
#include "report/report.h"
#include "report/timing.h"

namespace plait {
namespace {

constexpr double kMeasuringSeconds = 0.15;
constexpr size_t kMostSweptValues = 64;
constexpr int kBackgroundNiceness = 10;

Json model_for(const Subject& subject, const Nest& nest) {
  return describe_model(subject.algorithm, nest, subject.target, false, subject.scratchpad);
}

Json::Object view(Subject& subject) {
  Scheduled scheduled = subject.scheduled();
  if (!subject.is_description && subject.schedule != "naive") {
    for (const Remark& remark : remarks_on(scheduled.nests.back().second, subject.target))
      scheduled.notes.push_back(remark.text());
  }
  return {{"nest", nests_text(scheduled.nests)},
          {"directives", schedule_text(scheduled.variants, "edited", subject.algorithm)},
          {"notes", Json::list(scheduled.notes)},
          {"model", model_for(subject, scheduled.nests.back().second)}};
}

// The assembly, and what a report would say of it.
Json::Object code(Subject& subject) {
  const Target& target = subject.target;
  const Scheduled scheduled = subject.scheduled();
  const Nest& nest = scheduled.nests.back().second;
  const Json model = model_for(subject, nest);
  Json::Object fields;
  std::optional<Nest> lowered;
  if (!subject.is_description) {
    if (target.family != Family::Gpu) lowered = lower(scheduled.nests, target, {}, subject.times);
    const bool is_emulator = target.family == Family::Gpu && target.gpu.driver == Gpu::Driver::Emulator;
    const Backend& backend = backend_for(target);
    const std::string text = is_c(target) ? generate_c(*lowered, "kernel")
                                          : backend.show(scheduled.nests, target, is_emulator ? "host" : "asm",
                                                         subject.kernel, subject.times);
    fields = {{"assembly", text}, {"backend", Json::object(backend.figures(scheduled.nests, target, subject.times))}};
    if (target.family == Family::Cpu && !is_c(target))
      fields.emplace_back("static", describe_code(read_machine_code(text, target), {model}, false));
  }
  const ParamValues no_params;
  const Json instances = describe_instances(
      {subject.algorithm, scheduled.variants.back().directives, no_params, nest, lowered ? &*lowered : nullptr}, false);
  const Json remarks = describe_remarks(subject.is_description ? std::vector<Remark>() : remarks_on(nest, target));
  Json::Object described = fields;
  described.insert(
      described.end(),
      {{"facts", Json::object(target.facts())},
       {"nests", Json::List{Json::Object{{"instances", instances}, {"model", model}, {"remarks", remarks}}}}});
  fields.emplace_back("suggestions", suggestions_for(Json::Object{{"targets", Json::List{described}}}));
  return fields;
}

Json::Object sweep(Subject& subject, const Json& question) {
  Json::List points;
  for (const Json& value : question["values"].items()) {
    if (points.size() == kMostSweptValues) break;
    subject.bindings[question["param"].text()] = json_text(value);
    Json::Object point = {{"value", value}};
    try {
      point.emplace_back("params", Json::object(subject.bound().params));
      point.emplace_back("model", model_for(subject, subject.scheduled().nests.back().second));
    } catch (const Error& refusal) {
      point.emplace_back("refusal", refusal.message);
    }
    points.emplace_back(std::move(point));
  }
  return {{"points", std::move(points)}};
}

Json::Object measure(Subject& subject) {
  if (subject.is_description)
    throw Error(ErrorKind::Target, subject.target.name + " is a description, and nothing runs on it", {},
                "choose host");
  const auto executable = make_executable(subject.scheduled().nests, subject.target, {}, subject.times);
  const Arguments arguments = complete_arguments(subject.algorithm, {}, subject.sizes);
  if (subject.target.family != Family::Cpu) {
    PackedArguments(subject.algorithm.signature, arguments.clone()).call(*executable);
    if (const Figures counts = executable->emulated_counts(); !counts.empty())
      return {{"emulated", Json::object(counts)}};
  }
  const Samples samples =
      time_in_turns({executable.get()}, subject.algorithm, arguments, {.seconds = kMeasuringSeconds})[0];
  return {{"median_s", samples.median()}, {"spread", samples.spread()}, {"samples", std::ssize(samples.seconds)}};
}

}  // namespace

Json::Object answer(const std::string& file, const Json& question) {
  const std::string& ask = question["ask"].text();
  if (ask == "sweep" || ask == "visits") ::setpriority(PRIO_PROCESS, 0, kBackgroundNiceness);
  Json::Object catalog;
  Json::Object fields;
  try {
    Subject subject(file, question, catalog);
    fields = ask == "view"      ? view(subject)
             : ask == "code"    ? code(subject)
             : ask == "sweep"   ? sweep(subject, question)
             : ask == "measure" ? measure(subject)
             : ask == "visits"  ? visits(subject, question)
                                : throw Error(ErrorKind::Input, "there is no question called " + ask);
  } catch (const Error& error) {
    // A refusal is an answer too, and the page still needs its choices.
    fields = {{"error", error_json(error, to_string(error.kind))}, {"rendered", error.render()}};
  }
  fields.emplace_back("catalog", std::move(catalog));
  return fields;
}

}  // namespace plait
