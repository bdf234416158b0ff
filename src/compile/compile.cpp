#include "compile/compile.h"

#include <fmt/format.h>

#include "compile/backend.h"
#include "compile/counterexamples.h"
#include "normalize/normalize.h"
#include "poly/check_algorithm.h"
#include "schedule/groups.h"
#include "schedule/judge.h"

namespace plait {

namespace {

bool is_written_by_plain_indices(const Algorithm& algorithm) {
  const auto plain = with_plain_indices(algorithm);
  try {
    if (plain) prove_written(*plain);
    return plain.has_value();
  } catch (const Error& refusal) {
    if (refusal.kind == ErrorKind::Internal) throw;
    return false;
  }
}

Nest proved_or_blamed(const Algorithm& algorithm, const Directives& directives, PassTimes& times) {
  if (has_groups(directives)) return nest_by_groups(algorithm, directives, times, proved_or_blamed);
  try {
    return proved_nest(algorithm, directives, times);
  } catch (const Error& refusal) {
    throw blame(tried_refusal(refusal, algorithm, directives), algorithm, directives);
  }
}

}  // namespace

Algorithm checked_algorithm(const Module& module, const std::string& kernel, const SizeValues& known,
                            const Bindings& bindings, PassTimes& times) {
  Algorithm algorithm =
      times.measure("elaborate", [&] { return elaborate(module, module.kernel(kernel), known, bindings); });
  times.measure("check", [&] {
    prove_in_bounds(algorithm);
    try {
      prove_written(algorithm);
    } catch (const Error& refusal) {
      if (!is_written_by_plain_indices(algorithm)) throw tried_unwritten(refusal, algorithm);
    }
  });
  algorithm.with_sizes = [held = std::make_shared<Module>(module), kernel, known, bindings](SizeValues more) {
    PassTimes ignored;
    more.insert(known.begin(), known.end());
    return checked_algorithm(*held, kernel, more, bindings, ignored);
  };
  return algorithm;
}

ProvedNests prove_schedule(const Algorithm& algorithm, const std::vector<Variant>& variants, PassTimes& times,
                           bool blames) {
  ProvedNests nests;
  Algorithm narrowed = algorithm;
  std::vector<Requirement>& known = narrowed.signature.requirements;
  for (const Variant& variant : variants) {
    // A variant may rely on its own condition, and on the failure of those before it.
    known.push_back({variant.condition});
    nests.emplace_back(variant.condition,
                       (blames ? proved_or_blamed : proved_nest)(narrowed, variant.directives, times));
    known.back().condition = negate(variant.condition);
  }
  return nests;
}

std::unique_ptr<Executable> make_executable(ProvedNests nests, const Target& target, const LowerOptions& options,
                                            PassTimes& times) {
  return backend_for(target).load(std::move(nests), target, options, times);
}

PackedArguments::PackedArguments(const Signature& signature, Arguments arguments) : arguments_(std::move(arguments)) {
  views_.reserve(signature.parameters.size());
  for (const Parameter& parameter : signature.parameters) {
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    pointers_.push_back(is_array ? static_cast<void*>(&views_.emplace_back(arguments_.arrays.at(parameter.name).view()))
                                 : &arguments_.scalars.at(parameter.name));
  }
}

void PackedArguments::call(const Executable& executable) const {
  plait_error error{};
  if (const int status = executable.call(pointers_.data(), &error); status != PLAIT_OK)
    throw kernel_error(status, error);
}

Error kernel_error(int status, const plait_error& error) {
  const bool is_range = std::string_view(error.message).find("out of range") != std::string_view::npos;
  const char* side = error.found < error.expected ? "at least " : "no more than ";
  const std::string values = error.has_values == 0 ? ""
                                                   : fmt::format(" (found {}, expected {}{})", error.found,
                                                                 is_range ? side : "", error.expected);
  const bool is_our_fault = std::string_view(error.message).starts_with("sanitizer");
  return {status == PLAIT_OUT_OF_MEMORY ? ErrorKind::Limit
          : is_our_fault                ? ErrorKind::Internal
                                        : ErrorKind::Input,
          error.message + values};
}

}  // namespace plait
