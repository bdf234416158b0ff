#include "compile/lowering_check.h"

#include <algorithm>

#include "compile/calls.h"
#include "compile/native.h"

namespace plait {
namespace {

std::string fault_in_any_placement(const symbolic::Checker& checker, const Nest& nest) {
  std::string fault = checker.fault_in(nest);
  if (!fault.empty() || nest.phase < Phase::Flat) return fault;
  const std::string apart = checker.fault_in(nest, {.row_gap = 3, .misalignment = 1});
  return apart.empty() ? "" : apart + ", when arrays are not aligned and have gaps between their rows";
}

}  // namespace

LoweringCheck::LoweringCheck(ProvedNests nests, Target target, LowerOptions options)
    : nests_(std::move(nests)), target_(std::move(target)), options_(std::move(options)) {
  PassTimes ignored;
  options_.keeps_groups = is_llvm_cpu(target_);
  if (target_.family != Family::Gpu) lowered_ = lower(nests_, target_, options_, ignored);
}

std::string LoweringCheck::fault(const symbolic::Checker& checker) const {
  if (target_.family == Family::Gpu) return fault_after_any_pass(checker);
  const std::string last = fault_in_any_placement(checker, lowered_);
  const std::string first = last.empty() ? "" : fault_after_any_pass(checker);
  return first.empty() ? last : first;
}

std::string LoweringCheck::fault_after_any_pass(const symbolic::Checker& checker) const {
  const auto runs = [&](const auto& variant) { return !is_false(with_sizes(variant.first, checker.sizes())); };
  const Nest& scheduled = std::ranges::find_if(nests_, runs)->second;
  std::string first;
  const auto watch = [&](const Nest& nest, const std::string& pass) {
    const std::string fault = first.empty() ? fault_in_any_placement(checker, nest) : "";
    if (!fault.empty()) first = (pass.empty() ? "as it is scheduled" : "after the pass " + pass) + ", " + fault;
  };
  watch(scheduled, "");
  LowerOptions options = options_;
  options.watch = watch;
  PassTimes ignored;
  if (target_.family != Family::Gpu) lower({{boolean(true), scheduled}}, target_, options, ignored);
  return first;
}

}  // namespace plait
