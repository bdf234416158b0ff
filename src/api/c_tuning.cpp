#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "api/boundary.h"
#include "compile/argument_files.h"
#include "tune/records.h"
#include "tune/worker.h"

struct plait_tuning {
  std::map<std::string, std::string> forms;
};

struct plait_worker {
  plait::Worker worker;
  std::string answer;
};

namespace plait {
namespace {

void add_input(const Algorithm& declared, const std::string& name, const std::string& path, TuneRequest& request) {
  const std::vector<Parameter>& parameters = declared.signature.parameters;
  const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
  const bool is_array = parameter != parameters.end() && parameter->kind == Parameter::Kind::Array;
  if (parameter == parameters.end() || parameter->kind == Parameter::Kind::Size ||
      (is_array && declared.buffers.at(name).kind == BufferKind::Output))
    throw Error(ErrorKind::Input, fmt::format("{} has no input called {}", declared.signature.name, name));
  const Array array = read_input(declared, *parameter, path, request.notes);
  if (is_array) {
    request.inputs.arrays.emplace(name, array);
  } else {
    const Array parts = array.parts();
    for (int64_t part = 0; part < parts.count(); ++part)
      request.inputs.scalars[part == 0 ? name : name + ".imag"] = parts.get(part);
  }
}

TuneRequest request_from(const Module& module, const plait_config& config) {
  TuneRequest request = config.search;
  request.kernel = config.request.kernel;
  if (!config.request.schedule.empty()) request.schedule = config.request.schedule;
  request.bindings = config.request.bindings;
  if (request.shapes.empty()) request.shapes.emplace_back();
  for (SizeValues& shape : request.shapes) shape.insert(config.request.sizes.begin(), config.request.sizes.end());
  const Algorithm declared = elaborate(module, module.kernel(request.kernel), {}, request.bindings);
  for (const auto& [name, path] : config.input_files) add_input(declared, name, path, request);
  return request;
}

TuneHooks hooks_from(const plait_hooks& given) {
  TuneHooks hooks;
  if (given.progress != nullptr) {
    hooks.progress = [given](double spent, int64_t trials, double speedup) {
      return given.progress(given.user, spent, trials, speedup) != 0;
    };
  }
  if (given.measure == nullptr) return hooks;
  hooks.batch = std::max<size_t>(given.batch, 1);
  hooks.measure = [given](const std::string& setup, const std::vector<std::string>& heats) {
    const char* answer = given.measure(given.user, setup.c_str(), fmt::format("{}", fmt::join(heats, "\n")).c_str());
    if (answer == nullptr) throw Error(ErrorKind::Target, "the caller's workers failed");
    std::istringstream text(answer);
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
  };
  return hooks;
}

}  // namespace
}  // namespace plait

using plait::at_boundary;
using plait::Error;
using plait::ErrorKind;
using plait::present;

plait_tuning* plait_tune(const plait_context* context, const plait_module* module, const plait_config* config,
                         const plait_hooks* hooks, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    if (present(context, "context")->targets.size() > 1)
      throw Error(ErrorKind::Target, "tuning measures one target, and this context has several");
    const plait::Module& held = present(module, "module")->module;
    const plait::Tuning tuning =
        plait::tune(held, plait::request_from(held, *present(config, "config")), context->targets[0],
                    plait::Records::user_path(), plait::hooks_from(hooks == nullptr ? plait_hooks() : *hooks));
    return new plait_tuning{{{"schedule", tuning.schedule},
                             {"summary", plait::summary_text(tuning)},
                             {"report", plait::json_text(plait::summary_fields(tuning))}}};
  });
}

const char* plait_tuning_emit(const plait_tuning* tuning, const char* form, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    if (!present(tuning, "tuning")->forms.contains(present(form, "form")))
      throw Error(ErrorKind::Input, fmt::format("a tuning has no form called {}", form), {},
                  "its forms are schedule, summary, report");
    return tuning->forms.at(form).c_str();
  });
}

void plait_tuning_free(plait_tuning* tuning) { delete tuning; }

plait_worker* plait_worker_create(const char* setup, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { return new plait_worker{plait::Worker(present(setup, "setup"))}; });
}

const char* plait_worker_run(plait_worker* worker, const char* request, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    std::string answer = present(worker, "worker")->worker.run(present(request, "request"));
    return (worker->answer = std::move(answer)).c_str();
  });
}

void plait_worker_free(plait_worker* worker) { delete worker; }
