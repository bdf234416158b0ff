// The handles that a compilation reads: contexts, modules and configurations.
#include <fmt/format.h>

#include <cmath>

#include "api/boundary.h"
#include "lang/module.h"

using plait::at_boundary;
using plait::Error;
using plait::ErrorKind;
using plait::present;

namespace {

constexpr int kMostThreads = 4096;
constexpr size_t kMostShapes = 64;
constexpr const char* kNameOfText = "<text>";

std::string& binding(plait_config* config, const char* name) {
  return present(config, "config")->request.bindings[present(name, "name")];
}

}  // namespace

const char* plait_version() { return PLAIT_VERSION; }

plait_context* plait_context_create(const char* target, int threads, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    if (threads < 0 || threads > kMostThreads)
      throw Error(ErrorKind::Input, fmt::format("threads is {}, outside 0..{}", threads, kMostThreads), {},
                  "0 takes the default");
    return new plait_context{plait::targets_named(present(target, "target"), threads), threads};
  });
}

void plait_context_free(plait_context* context) { delete context; }

plait_module* plait_module_load(const char* path, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { return new plait_module{plait::load_module(present(path, "path"))}; });
}

plait_module* plait_module_parse(const char* text, const char* path, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    return new plait_module{plait::parse_module(present(text, "text"), path == nullptr ? kNameOfText : path)};
  });
}

plait_module* plait_module_clone(const plait_module* module, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { return new plait_module(*present(module, "module")); });
}

int plait_module_add(plait_module* module, const char* text, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    plait::Module& held = present(module, "module")->module;
    held = plait::extend_module(held, present(text, "text"), kNameOfText);
  });
}

const char* plait_module_kernel(const plait_module* module, size_t index) {
  return module != nullptr && index < module->module.kernels.size() ? module->module.kernels[index].name.c_str()
                                                                    : nullptr;
}

void plait_module_free(plait_module* module) { delete module; }

plait_config* plait_config_create(plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [] { return new plait_config; });
}

int plait_config_set(plait_config* config, const char* option, const char* value, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    plait::BuildRequest& request = present(config, "config")->request;
    const std::string name = present(option, "option");
    const std::string text = present(value, "value");
    if (name == "kernel" || name == "schedule" || name == "symbol") {
      (name == "kernel" ? request.kernel : name == "schedule" ? request.schedule : request.symbol) = text;
    } else if (name == "specialize") {
      const auto count = plait::number_from<size_t>(text);
      if (!count || *count > kMostShapes)
        throw Error(ErrorKind::Input,
                    fmt::format("specialize is a number of shapes from 0 to {}, not {}", kMostShapes, text));
      config->most_shapes = *count;
    } else if (name == "shape") {
      config->search.shapes.push_back(plait::numbers_in(text));
    } else if (name == "dynamic") {
      if (text != "true" && text != "false") throw Error(ErrorKind::Input, "dynamic is true or false, not " + text);
      config->search.dynamic = text == "true";
    } else if (name == "input") {
      const size_t equals = text.find('=');
      if (equals == std::string::npos) throw Error(ErrorKind::Input, "an input is NAME=FILE.npy, not " + text);
      config->input_files[text.substr(0, equals)] = text.substr(equals + 1);
    } else if (!config->search.set(name, text)) {
      throw Error(ErrorKind::Input, "there is no option called " + name, {},
                  "the options are kernel, schedule, symbol, specialize and, for tuning, budget, strategy, seed, "
                  "shape, dynamic, input, at_most, at_least");
    }
  });
}

int plait_config_size(plait_config* config, const char* name, int64_t value, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { present(config, "config")->request.sizes[present(name, "name")] = value; });
}

int plait_config_bind_int(plait_config* config, const char* name, int64_t value, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { binding(config, name) = std::to_string(value); });
}

int plait_config_bind_float(plait_config* config, const char* name, double value, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] {
    if (std::isnan(value))
      throw Error(ErrorKind::Input, fmt::format("{} cannot be bound to NaN", present(name, "name")));
    // The exponent keeps a whole number a float.
    binding(config, name) = fmt::format("{:.16e}", value);
  });
}

int plait_config_bind_bool(plait_config* config, const char* name, int value, plait_diagnostic** diagnostic) {
  return at_boundary(diagnostic, [&] { binding(config, name) = value != 0 ? "true" : "false"; });
}

void plait_config_free(plait_config* config) { delete config; }
