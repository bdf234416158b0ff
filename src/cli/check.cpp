// plait check --symbolic.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/job.h"
#include "compile/lowering_check.h"
#include "compile/samples.h"
#include "symbolic/steering.h"

namespace plait {
namespace {

// Some seconds of work, and some gigabytes at the very most.
constexpr int64_t kMostSymbolicSteps = 100000000;
constexpr int kValidSamples = 2;

}  // namespace

void add_symbolic_check(Job& job, const Algorithm& algorithm, ProvedNests nests, const Arguments& given, Reply& reply) {
  check_sizes(algorithm.signature, job.sizes);
  const LoweringCheck check(std::move(nests), job.target);
  std::vector<std::string> steering;
  const std::set<std::string> names = symbolic::steering_names(algorithm);
  std::ranges::copy_if(job.random_inputs, std::back_inserter(steering),
                       [&](const std::string& name) { return names.contains(name); });
  int valid = 0;
  std::string failure;
  for (int pattern = 0; pattern < (steering.empty() ? 1 : kSamplePatterns) && valid < kValidSamples; ++pattern) {
    const symbolic::Checker checker(algorithm, sample_arguments(algorithm, given, job.sizes, pattern),
                                    kMostSymbolicSteps);
    const std::string fault = job.times.measure("symbolic", [&] { return check.fault(checker); });
    if (!fault.empty()) internal_error(fmt::format("the code for {} is wrong: {}", job.kernel, fault));
    failure = checker.failure();
    valid += failure.empty() ? 1 : 0;
  }
  if (valid == 0) {
    throw Error(ErrorKind::Input, failure, {},
                steering.empty()
                    ? ""
                    : fmt::format("no sample of {} was valid; give yours with --in", fmt::join(steering, " and ")));
  }
  reply.text += fmt::format("Run on symbols{}, its {} computes the same terms and stays inside its arrays{}.\n",
                            job.sizes.empty() ? "" : " at " + sizes_text(job.sizes),
                            job.target.family == Family::Gpu ? "scheduled nest" : "lowered code",
                            steering.empty() ? "" : fmt::format(", for samples of {}", fmt::join(steering, " and ")));
  reply.fields.emplace_back(
      "symbolic", Json::Object{{"lowered", job.target.family != Family::Gpu}, {"sampled", Json::list(steering)}});
}

}  // namespace plait
