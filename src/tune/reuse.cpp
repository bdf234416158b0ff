#include "tune/reuse.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "compile/code_cache.h"
#include "compile/fingerprint.h"
#include "compile/native.h"
#include "lang/schedule_text.h"
#include "tune/records.h"
#include "tune/schedule_source.h"

namespace plait {
namespace {

Algorithm declared_of(const Wanted& wanted) {
  return elaborate(wanted.module, wanted.module.kernel(wanted.kernel), wanted.sizes, wanted.bindings);
}

bool defines_tuned(const Wanted& wanted) {
  return std::ranges::count(wanted.module.schedules_of(wanted.module.kernel(wanted.kernel).name), kTuned) > 0;
}

std::optional<Trial> stored_winner(const Wanted& wanted, std::vector<std::string>& notes) {
  const std::string path = Records::user_path();
  if (::access(path.c_str(), F_OK) != 0) return std::nullopt;
  const Key key = key_of(declared_of(wanted), wanted.target);
  std::vector<Record> winners;
  try {
    winners = Records(path).find(key, true);
  } catch (const Error& error) {
    notes.push_back(error.message);
  }
  for (const Record& winner : winners) {
    if (winner.key.compiler == key.compiler) return winner.trial;
  }
  if (!winners.empty())
    notes.emplace_back(
        "the stored winner is from another compiler, and is not used until plait tune measures it again");
  return std::nullopt;
}

// Bindings for the params of the module's own schedules must stay valid when those give way to the winner.
Module holding(const Module& module, const Trial& winner) {
  Module result = with_schedules(module, winner.schedule);
  for (syntax::Schedule own : module.schedules) {
    own.kernel.clear();
    result.schedules.push_back(std::move(own));
  }
  return result;
}

}  // namespace

Chosen choose_schedule(const Wanted& wanted, PassTimes& times, const ScheduleUser& use) {
  Chosen chosen{wanted.schedule.empty() ? "auto" : wanted.schedule};
  if (wanted.schedule.empty() || (wanted.schedule == kTuned && !defines_tuned(wanted))) {
    check_bindings(wanted.module, wanted.bindings);
    const auto winner = times.measure("records", [&] { return stored_winner(wanted, chosen.notes); });
    if (!winner && !wanted.schedule.empty()) {
      Error missing(ErrorKind::Schedule, "there is no schedule called tuned, in the file or in the records", {},
                    "plait tune stores one, for the same sizes, target and threads");
      missing.notes = chosen.notes;
      throw std::move(missing);
    }
    try {
      if (winner) {
        use(holding(wanted.module, *winner), kTuned);
        return {
            kTuned,
            {fmt::format("this is the winner that plait tune stored, {:.2f}x the speed of auto", winner->speedup())}};
      }
    } catch (const Error& error) {
      if (!wanted.schedule.empty()) throw;
      chosen.notes.push_back(fmt::format("the stored winner was refused ({}), so auto is used", error.message));
    }
  }
  use(wanted.module, chosen.schedule);
  return chosen;
}

bool has_stored_winner(const Wanted& wanted) {
  std::vector<std::string> ignored;
  return !defines_tuned(wanted) && stored_winner(wanted, ignored);
}

Loaded load_cached(const Wanted& wanted, const LowerOptions& options, PassTimes& times,
                   const std::function<ProvedNests()>& prove) {
  const Target& target = wanted.target;
  Loaded loaded{times.measure("elaborate", [&] { return declared_of(wanted); })};
  // Whoever asks for the passes' times wants them to run.
  if (!is_native(target) || options.measure != Measure::Nothing || times.detailed) {
    loaded.executable = make_executable(prove(), target, options, times);
    return loaded;
  }
  check_bindings(wanted.module, wanted.bindings);
  std::optional<BoundSchedule> bound;
  if (wanted.schedule != "auto")
    bound = bind_schedule(wanted.module, loaded.declared, wanted.schedule, wanted.bindings, target.facts());
  const std::string key = code_key(loaded.declared, bound ? &bound->variants : nullptr, target, options);
  const CodeCache cache = CodeCache::of_user();
  std::optional<std::string> object = times.measure("cache", [&] { return cache.find(key); });
  loaded.was_cached = object.has_value();
  ++times.counts[object ? "cache_hits" : "cache_misses"];
  if (!object) {
    object = native_object(prove(), target, options, times, &cache);
    const std::string sizes = key_of(loaded.declared, target).sizes;
    cache.store(key,
                fmt::format("{} under {} for {} at {}", loaded.declared.signature.name, wanted.schedule, target.name,
                            sizes.empty() ? "any size" : sizes),
                *object);
  }
  loaded.executable = load_native(*object, times);
  return loaded;
}

}  // namespace plait
