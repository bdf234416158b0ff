#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <random>
#include <set>

#include "cli/job.h"
#include "ir/index.h"
#include "ir/interpreter.h"

namespace plait {
namespace {

constexpr size_t kSizeSets = 16;
constexpr size_t kCompiledWithConstants = 2;
// The interpreter's time grows with the product of the sizes.
constexpr double kLargestProduct = 200000;
// One size may bound several loops, as in a factorisation.
constexpr double kMostIterations = 4e6;
constexpr int64_t kLargestBoundary = 600;

// Sizes on either side of each number in the schedules.
std::vector<int64_t> boundaries_of(const std::vector<Variant>& variants) {
  std::set<int64_t> values = {0, 1, 2, 3, 5, 8, 13, 21};
  for (const Variant& variant : variants) {
    for (const Directive& directive : variant.directives) {
      for (const auto& argument : directive.arguments) {
        const auto* n = std::get_if<int64_t>(&argument.value);
        if (n != nullptr && *n > 1 && *n < kLargestBoundary) values.insert({*n - 1, *n, *n + 1, (2 * *n) + 1});
      }
    }
  }
  return {values.begin(), values.end()};
}

// Of the statement with the most, were each loop always at its longest.
double iterations_at(const Algorithm& algorithm, const SizeValues& sizes) {
  double most = 0;
  for (const Statement& statement : algorithm.statements) {
    double iterations = 1;
    std::vector<Range> outer;
    for (const Range& loop : statement.loops) {
      if (!loop.lo) continue;
      if (const Expr longest = extreme_over(loop.hi - loop.lo, outer, Side::Highest); longest && is_affine(longest))
        iterations *= static_cast<double>(std::max<int64_t>(with_sizes(longest, sizes).integer().value_or(1), 1));
      outer.push_back(loop);
    }
    most = std::max(most, iterations);
  }
  return most;
}

std::vector<SizeValues> size_sets(const Algorithm& algorithm, const SizeValues& fixed,
                                  const std::vector<int64_t>& values) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  std::vector<SizeValues> sets;
  double most_iterations = std::numeric_limits<double>::infinity();
  for (size_t attempt = 0; attempt < 400 * kSizeSets && sets.size() < kSizeSets; ++attempt) {
    SizeValues sizes = fixed;
    double product = 1;
    for (const Size& size : algorithm.signature.sizes) {
      const int64_t value = attempt < 2 ? static_cast<int64_t>(attempt) : values[random() % values.size()];
      if (sizes.emplace(size.name, value).second) product *= static_cast<double>(std::max<int64_t>(value, 1));
    }
    const bool is_valid = is_true(with_sizes(algorithm.signature.preconditions(), sizes));
    if (!is_valid || product > kLargestProduct || std::ranges::count(sets, sizes) > 0) continue;
    const double iterations = iterations_at(algorithm, sizes);
    if (iterations > most_iterations) continue;
    sets.push_back(sizes);
    // The second set is the smallest that runs anything, and constant extents may make even that one long.
    if (sets.size() == 2) most_iterations = std::max(kMostIterations, 64 * iterations);
  }
  if (sets.empty())
    throw Error(ErrorKind::Input, "no small sizes meet the kernel's requirements", {}, "give some with --size");
  return sets;
}

// Random data may hold a bad index; then both must say so.
bool is_bad_input(const std::function<void()>& call) {
  try {
    call();
    return false;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Input) throw;
    return true;
  }
}

// Returns whether the random inputs were valid.
bool compare(const Algorithm& algorithm, const Executable& executable, const SizeValues& sizes,
             const std::string& schedule) {
  const Arguments got = complete_arguments(algorithm, {}, sizes, {.guarded = true});
  Arguments wanted = got.clone();
  const bool should_fail = is_bad_input([&] { interpret(algorithm, wanted); });
  const bool fails = is_bad_input([&] { PackedArguments(algorithm.signature, got).call(executable); });
  const std::string difference = fails && !should_fail   ? "it refuses valid data"
                                 : should_fail && !fails ? "it misses an index out of range"
                                 : fails                 ? ""
                                                         : describe_difference(algorithm, got, wanted);
  if (!difference.empty())
    report_difference(algorithm, fmt::format("the schedule {} disagrees with the interpreter at {}: {}", schedule,
                                             sizes_text(sizes), difference));
  return !fails;
}

}  // namespace

Reply test_command(Job& job) {
  const Algorithm general = job.algorithm();
  std::vector<std::string> names = job.schedule_names();
  if (job.options.schedules.empty()) names.insert(names.begin(), "naive");
  Reply reply{job.module.kernels.size() > 1 ? "The kernel " + job.kernel + ":\n" : ""};
  Json::List results;
  for (const std::string& name : names) {
    std::optional<Scheduled> scheduled = job.schedule_if_suited(general, name);
    if (!scheduled) continue;
    const std::vector<SizeValues> sets = size_sets(general, job.sizes, boundaries_of(scheduled->variants));
    const auto executable = make_executable(std::move(scheduled->nests), job.target, {}, job.times);
    int64_t valid = 0;
    for (size_t i = 0; i < sets.size(); ++i) {
      const SizeValues& sizes = sets[i];
      valid += compare(general, *executable, sizes, name) ? 1 : 0;
      if (job.options.dynamic || i + kCompiledWithConstants < sets.size()) continue;
      const Algorithm special = job.algorithm(sizes);
      compare(special, *job.compile(special, name), sizes, name);
    }
    const int64_t refused = std::ssize(sets) - valid;
    reply.text += fmt::format(
        "{}: agrees with the interpreter at {} sets of sizes{}\n", name, valid,
        refused == 0
            ? ""
            : fmt::format("; at {} more, the random data held a bad index (run --check takes yours)", refused));
    results.emplace_back(Json::Object{{"schedule", name}, {"agreed", valid}, {"bad_inputs", refused}});
  }
  reply.fields.emplace_back("results", results);
  job.add_skipped(reply);
  return reply;
}

}  // namespace plait
