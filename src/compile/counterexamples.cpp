#include "compile/counterexamples.h"

#include <fmt/format.h>

#include <functional>

#include "compile/samples.h"
#include "poly/witness.h"
#include "schedule/build_nest.h"
#include "symbolic/checker.h"
#include "symbolic/steering.h"

namespace plait {
namespace {

constexpr int64_t kCounterexampleSteps = 400000;
constexpr int kRounds = 8;

enum class Outcome : uint8_t { Shown, NotShown, TooLong };

// Runs the algorithm at `sizes` on each kind of sample data, until `shows` is content.
Outcome try_samples(const Algorithm& algorithm, const NamedValues& sizes,
                    const std::function<bool(const symbolic::Checker&)>& shows) {
  const SizeValues values(sizes.begin(), sizes.end());
  try {
    for (const auto& [name, buffer] : algorithm.buffers) {
      double cells = buffer.is_argument() ? 1 : 0;
      for (const Expr& extent : buffer.extents)
        cells *= static_cast<double>(with_sizes(extent, values).integer().value_or(1));
      if (cells > kCounterexampleSteps) return Outcome::TooLong;
    }
    for (int pattern = 0; pattern < (symbolic::steering_names(algorithm).empty() ? 1 : kRounds * kSamplePatterns);
         ++pattern) {
      const symbolic::Checker checker(algorithm, sample_arguments(algorithm, {}, values, pattern),
                                      kCounterexampleSteps);
      if (checker.failure().empty() && shows(checker)) return Outcome::Shown;
    }
  } catch (const Error& error) {
    // The solver's sizes may break a requirement on a product.
    if (error.kind != ErrorKind::Input) return Outcome::TooLong;
  }
  return Outcome::NotShown;
}

// The solver's are the smallest, at which data has little room to go wrong.
NamedValues enlarged(NamedValues sizes, const Signature& signature) {
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i].second += signature.sizes[i].value.is(Op::Var) ? 3 : 0;
  return sizes;
}

std::string undecided(const Witness& witness, Outcome outcome) {
  return fmt::format(
      "The solver could not tell: an index, a bound or a test of {} depends on data or on a product of sizes. The case "
      "that it suspects{} {}.",
      witness.array, describe_sizes(witness),
      outcome == Outcome::TooLong ? "is too large to run" : "showed no fault on sample data");
}

}  // namespace

Error tried_refusal(Error refusal, const Algorithm& algorithm, const Directives& directives) {
  if (refusal.kind != ErrorKind::Illegal || !refusal.witness || refusal.where.file ||
      !refusal.message.starts_with("would "))
    return refusal;
  Witness& witness = *refusal.witness;
  const Nest nest = build_nest(algorithm, directives);
  // Lanes may share the cell of a reduction, unless that is what the proof objects to.
  const bool is_race = refusal.message.starts_with("would make");
  std::string fault;
  const auto goes_wrong = [&](const symbolic::Checker& checker) {
    const std::string found = checker.fault_in(nest, {}, is_race ? &witness : nullptr);
    if (fault.empty()) fault = found;
    return !found.empty();
  };
  const Outcome outcome = try_samples(algorithm, witness.sizes, [&](const symbolic::Checker& checker) {
    return goes_wrong(checker) &&
           (witness.is_exact || witness.iterations.size() < 2 || checker.meet_at_cell(nest, witness));
  });
  if (outcome == Outcome::Shown || (witness.is_exact && outcome == Outcome::TooLong)) return refusal;
  const std::string doubt = "cannot be proved: it might" + refusal.message.substr(std::string_view("would").size());
  if (witness.is_exact) {
    refusal.message = doubt;
    refusal.notes.emplace_back(
        "A run at these sizes happened to give the right result, but the proof cannot rely on that.");
    return refusal;
  }
  Witness found{.sizes = fault.empty() ? enlarged(witness.sizes, algorithm.signature) : witness.sizes,
                .array = witness.array};
  if (!fault.empty() || try_samples(algorithm, found.sizes, goes_wrong) == Outcome::Shown) {
    refusal.notes = {fmt::format("In a run on sample data{}, {}.", describe_sizes(found), fault)};
    refusal.witness = std::move(found);
    return refusal;
  }
  refusal.message = doubt;
  refusal.notes = {undecided(witness, outcome)};
  refusal.witness.reset();
  return refusal;
}

Error tried_unwritten(Error refusal, const Algorithm& algorithm) {
  if (refusal.kind != ErrorKind::Bounds || !refusal.witness || refusal.witness->is_exact) return refusal;
  const Witness& witness = *refusal.witness;
  const auto shows = [&](const symbolic::Checker& checker) { return checker.shows_unwritten(witness); };
  const Outcome outcome = try_samples(algorithm, witness.sizes, shows);
  if (outcome == Outcome::Shown) return refusal;
  if (Witness found{.sizes = enlarged(witness.sizes, algorithm.signature), .array = witness.array};
      try_samples(algorithm, found.sizes, shows) == Outcome::Shown) {
    refusal.notes = {
        fmt::format("In a run on sample data{}, a result holds a value that nothing wrote.", describe_sizes(found))};
    refusal.witness = std::move(found);
    return refusal;
  }
  refusal.message = witness.iterations.empty()
                        ? fmt::format("the output {} cannot be proved to be written in full", witness.array)
                        : fmt::format("{} cannot be proved to be written before it is read", witness.array);
  refusal.notes = {undecided(witness, outcome)};
  refusal.witness.reset();
  return refusal;
}

}  // namespace plait
