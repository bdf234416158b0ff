// Random programs under random schedules.
//
//   plait_random code    compiles each accepted schedule and compares it with the interpreter, bit for bit
//   plait_random auto    does the same for the automatic schedule
//   plait_random gpu     does both for simt, or for the target that PLAIT_RANDOM_TARGET names
//   plait_random proof   walks each nest by brute force and compares the verdict with the proof's
//
// PLAIT_RANDOM_SEED is the first seed and PLAIT_RANDOM_COUNT the number of programs. A trial that takes more than
// PLAIT_RANDOM_PATIENCE seconds counts as hung. Trials run in a child process, so that a crash is reported like any
// other fault: cut down, and printed as a file for tests/cases.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "autoschedule/choose.h"
#include "random/programs.h"
#include "random/schedules.h"
#include "random/trial.h"
#include "schedule/directives.h"

namespace plait {
namespace {

constexpr int64_t kUsualCount = 30;

// What the child is doing, in memory that outlives it.
struct Progress {
  Conditions conditions;
  std::array<char, 1 << 16> text;
  std::array<char, 1 << 12> fault;
  int64_t accepted;
  int64_t refused;
  std::array<int64_t, 64> uses;  // of each row of the directive table, in accepted schedules
};

template <size_t N>
void keep(std::array<char, N>& place, const std::string& text) {
  *fmt::format_to_n(place.data(), N - 1, "{}", text).out = '\0';
}

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoll(text);
}

// Gives the next trial its own allowance of processor time. Past that, a signal ends the process.
void start_watch() {
  const itimerval allowance{.it_value = {.tv_sec = setting("PLAIT_RANDOM_PATIENCE", 120)}};
  setitimer(ITIMER_PROF, &allowance, nullptr);
}

Conditions draw_conditions(Dice& dice, const std::string& mode, uint64_t seed) {
  const bool walks = mode == "proof";
  const char* gpu = std::getenv("PLAIT_RANDOM_TARGET");
  return {.walks = walks,
          .fixes_sizes = walks || dice.percent(55),
          .sanitizes = dice.percent(20),
          .is_automatic = mode == "auto" || (mode == "gpu" && seed % 4 == 0),
          .is_narrow = dice.percent(25),
          .height = dice.between(dice.percent(90) ? 2 : 0, walks ? 4 : 9),
          .width = dice.between(dice.percent(90) ? 3 : 0, walks ? 6 : 20),
          .seed = seed,
          .gpu = mode != "gpu"    ? nullptr
                 : gpu != nullptr ? gpu
                                  : "simt"};
}

// The program with the schedule `drawn`. Each directive has a line, so that it can be cut out alone.
std::string with_schedule(const std::string& program, const std::vector<Variant>& variants) {
  const size_t base = program.rfind('{') + 1;
  std::string text = program;
  for (const Variant& variant : variants) {
    const bool is_last = &variant == &variants.back();
    text += fmt::format("schedule {} for subject {{\n {}\n", is_last ? "drawn" : "special",
                        program.substr(base, program.rfind('}') - base));
    if (is_last && variants.size() > 1) text += "  specialize(W < 8, special)\n";
    for (const Directive& directive : variant.directives) {
      if (directive.instance.empty()) text += fmt::format("  {}.{}\n", directive.stage, call_text(directive));
    }
    text += "}\n";
  }
  return text;
}

void try_program(const std::string& mode, uint64_t seed, Progress& progress) {
  Dice dice(seed);
  const Conditions& conditions = progress.conditions = draw_conditions(dice, mode, seed);
  const std::string program = random_program(dice, conditions.walks ? Flavour::Affine : Flavour::Mixed);
  keep(progress.text, with_schedule(program, {{}}));
  if (conditions.is_automatic) {
    run_trial(program, conditions);
    ++progress.accepted;
    return;
  }
  PassTimes times;
  const Module module = parse_module(program);
  const Algorithm algorithm = checked_algorithm(module, "", conditions.known(), {}, times);
  const Directives base = bind_schedule(module, algorithm, "base", {}, {}).variants[0].directives;
  // Each step of a growing schedule is a trial of its own.
  const auto accepts = [&](const Directives& directives) {
    start_watch();
    keep(progress.text, with_schedule(program, {{.directives = directives}}));
    std::optional<Nest> nest = accepted_nest(algorithm, directives, conditions);
    if (!nest) {
      ++progress.refused;
      return false;
    }
    if (!conditions.walks) compare_with_interpreter(algorithm, {{boolean(true), *std::move(nest)}}, conditions);
    ++progress.accepted;
    for (const Directive& directive : directives) {
      const auto table = directive_table();
      ++progress.uses.at(std::ranges::find(table, directive.name, &DirectiveInfo::name) - table.begin());
    }
    return true;
  };
  std::vector<Variant> variants = {
      {lt(variable("W"), 8), random_schedule(dice, algorithm, base, mode == "gpu", accepts)}};
  if (conditions.fixes_sizes || !dice.percent(15)) return;
  variants.push_back({.directives = random_schedule(dice, algorithm, base, mode == "gpu", accepts)});
  keep(progress.text, with_schedule(program, variants));
  compare_with_interpreter(algorithm, prove_schedule(algorithm, variants, times), conditions);
}

// How `work` fails in a process of its own, or nothing.
std::string fault_in(const std::function<void()>& work, Progress& progress) {
  keep(progress.fault, "");
  static_cast<void>(std::fflush(stdout));
  const pid_t child = fork();
  if (child == 0) {
    try {
      start_watch();
      work();
    } catch (const Error& error) {
      keep(progress.fault, fmt::format("{}: {}", to_string(error.kind), error.message));
    } catch (const std::exception& error) {
      keep(progress.fault, fmt::format("exception: {}", error.what()));
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return "no child process can be run";
  if (WIFSIGNALED(status)) return fmt::format("crash: {}", strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? progress.fault.data() : "crash: a sanitizer stopped it";
}

// Drops lines, last first, for as long as the same kind of fault remains.
void cut_down(std::string& text, std::string& fault, Progress& progress) {
  constexpr size_t kSameKind = 22;
  for (size_t end = text.size(); end > 1;) {
    const size_t begin = text.rfind('\n', end - 2) + 1;
    const std::string shorter = text.substr(0, begin) + text.substr(end);
    const bool is_statement = text[begin] == ' ' && text[end - 2] != '{' && text[end - 2] != '}';
    end = begin;
    if (!is_statement) continue;
    const std::string left = fault_in([&] { run_trial(shorter, progress.conditions); }, progress);
    if (left.substr(0, kSameKind) != fault.substr(0, kSameKind)) continue;
    text = shorter;
    fault = left;
  }
}

void report(std::string fault, Progress& progress) {
  std::string text = progress.text.data();
  if (fault.find(strsignal(SIGPROF)) == std::string::npos) cut_down(text, fault, progress);
  // This process must not start a GPU's driver, which its later children could then not use.
  const Conditions& conditions = progress.conditions;
  fmt::print("FAULT seed {} ({} sizes, {}{}): {}\n#! run H={} W={}\n{}\n", conditions.seed,
             conditions.fixes_sizes ? "fixed" : "run-time",
             conditions.gpu != nullptr ? conditions.gpu : conditions.target().name,
             conditions.sanitizes ? ", sanitized" : "", fault, conditions.height, conditions.width, text);
}

// Whether every directive for CPUs stood in some accepted schedule.
bool reaches_all(const Progress& progress) {
  const auto table = directive_table();
  const size_t for_cpus = std::ranges::find(table, "bind", &DirectiveInfo::name) - table.begin();
  const auto unused = static_cast<size_t>(std::ranges::find(progress.uses, 0) - progress.uses.begin());
  if (unused < for_cpus) fmt::print("no accepted schedule has {}\n", table[unused].name);
  return unused >= for_cpus;
}

int run(const std::string& mode) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return 1;
  Progress& progress = *new (shared) Progress();
  const uint64_t first = setting("PLAIT_RANDOM_SEED", 1);
  const uint64_t end = first + setting("PLAIT_RANDOM_COUNT", mode == "auto" ? 12 : kUsualCount);
  int faults = 0;
  for (uint64_t next = first; next < end; next = progress.conditions.seed + 1) {
    const auto work = [&] {
      for (uint64_t seed = next; seed < end; ++seed) {
        start_watch();
        try_program(mode, seed, progress);
      }
    };
    const std::string fault = fault_in(work, progress);
    if (fault.empty()) break;
    report(fault, progress);
    ++faults;
  }
  fmt::print("seeds {} to {}: {} accepted, {} refused, {} faults\n", first, end - 1, progress.accepted,
             progress.refused, faults);
  for (size_t row = 0; (mode == "code" || mode == "gpu") && row < directive_table().size(); ++row)
    fmt::print("{}={}{}", directive_table()[row].name, progress.uses.at(row),
               row + 1 < directive_table().size() ? " " : "\n");
  const bool is_usual_run = mode == "code" && first == 1 && end > kUsualCount;
  return faults == 0 && progress.accepted > 0 && (!is_usual_run || reaches_all(progress)) ? 0 : 1;
}

}  // namespace
}  // namespace plait

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode == "code" || mode == "auto" || mode == "gpu" || mode == "proof") return plait::run(mode);
  fmt::print(stderr, "usage: plait_random code|auto|gpu|proof\n");
  return 2;
}
