#include "tune/tuner.h"

#include <fmt/format.h>

#include <algorithm>

#include "autoschedule/auto.h"
#include "compile/calls.h"
#include "tune/contest.h"
#include "tune/schedule_source.h"

namespace plait {
namespace {

std::vector<SizeValues> checked_shapes(const Algorithm& declared, const TuneRequest& request) {
  std::vector<SizeValues> shapes;
  for (SizeValues sizes : request.shapes.empty() ? std::vector<SizeValues>(1) : request.shapes) {
    for (const auto& [name, size] : sizes) declared.signature.require_size(name);
    infer_sizes(declared, request.inputs, sizes);
    check_sizes(declared.signature, sizes);
    if (std::ranges::count(shapes, sizes) == 0) shapes.push_back(std::move(sizes));
  }
  return shapes;
}

// Each shape's winner under a test for its sizes, and auto for all other calls.
std::string combined(const Venue& venue) {
  PassTimes times;
  const TuneRequest& request = venue.request;
  const Algorithm general = checked_algorithm(venue.module, request.kernel, {}, request.bindings, times);
  std::vector<Variant> variants;
  for (const TunedShape& shape : venue.tuning.shapes) {
    Exprs tests;
    for (const auto& [name, size] : shape.sizes) tests.push_back(eq(variable(name), size));
    const Module holder = with_schedules(venue.module, shape.winner.schedule);
    for (const Variant& variant : bind_schedule(holder, general, kTuned, {}, venue.target.facts()).variants) {
      if (!is_true(with_sizes(variant.condition, shape.sizes))) continue;
      variants.push_back({all_of(tests), variant.directives});
      break;
    }
  }
  std::ranges::copy(schedule_automatically(general, venue.target, times).variants, std::back_inserter(variants));
  try {
    prove_schedule(general, variants, times, false);
  } catch (const Error&) {
    venue.tuning.notes.emplace_back(
        "this schedule needs its sizes as constants; tune with --dynamic for one that does not");
  }
  return schedule_text(variants, kTuned, general);
}

}  // namespace

Tuning tune(const Module& module, const TuneRequest& request, const Target& target, const std::string& records_path,
            const TuneHooks& hooks) {
  if (!target.runs_here())
    throw Error(ErrorKind::Target, fmt::format("this machine cannot run, and so cannot tune, code for {}", target.name),
                {}, "tune on such a machine, and paste the schedule that it prints");
  const InterruptScope interruptible;
  check_bindings(module, request.bindings);
  const syntax::Kernel& kernel = module.kernel(request.kernel);
  const Algorithm declared = elaborate(module, kernel, {}, request.bindings);
  const std::vector<SizeValues> shapes = checked_shapes(declared, request);
  Tuning tuning{.kernel = kernel.name, .space = request.schedule, .notes = request.notes};
  Venue venue{module, request, target, hooks, tuning, records_path};
  if (request.strategy == Strategy::Ranked && !Ranker::can_learn())
    tuning.notes.emplace_back(
        "libxgboost is not installed, so only the analytical model ranked the candidates; install the package xgboost "
        "or libxgboost0");
  const auto store = [&](const SizeValues& constants, const Trial& winner) {
    const Key key = key_of(elaborate(module, kernel, constants, request.bindings), target);
    venue.with_records([&](Records& records) { records.add({key, true, winner}); });
  };
  for (const SizeValues& sizes : shapes) {
    // What one shape leaves of its share goes to the next.
    const auto left = static_cast<int64_t>(shapes.size() - tuning.shapes.size());
    const double now = venue.watch.seconds();
    const Budget until{now + ((request.budget.seconds - now) / static_cast<double>(left)),
                       venue.trials + ((request.budget.trials - venue.trials + left - 1) / left)};
    try {
      tuning.shapes.push_back(Contest(venue, sizes).run(until));
    } catch (const Interrupted&) {
      if (tuning.shapes.empty()) throw;
      venue.stop_at_once();
      break;
    }
    if (!request.dynamic) store(sizes, tuning.shapes.back().winner);
    if (venue.is_interrupted) break;
  }
  Trial winner = tuning.shapes[0].winner;
  if (tuning.shapes.size() > 1) {
    winner = {.schedule = combined(venue)};
    for (const TunedShape& shape : tuning.shapes) {
      winner.seconds += shape.winner.seconds;
      winner.auto_seconds += shape.winner.auto_seconds;
    }
  }
  if (request.dynamic) store({}, winner);
  tuning.schedule = winner.schedule;
  tuning.is_stored = !venue.records_path.empty();
  return tuning;
}

}  // namespace plait
