// Random programs under random schedules.
//
//   plait_random code    runs a random schedule's lowered code on symbols, compiles it, and compares it with the
//                        interpreter, bit for bit
//   plait_random auto    does the same for the automatic schedule, and for that with other numbers
//   plait_random groups  does the same for a kernel that is cut into groups, each with one of those schedules
//   plait_random gpu     does the first two for simt, or for the target that PLAIT_RANDOM_TARGET names
//   plait_random proof   walks each nest by brute force and compares the verdict with the proof's
//
// PLAIT_RANDOM_SEED is the first seed and PLAIT_RANDOM_COUNT the number of programs. A trial that takes more than
// PLAIT_RANDOM_PATIENCE seconds counts as hung. Trials run in a child process, so that a crash is reported like any
// other fault: cut down, and printed as a file for tests/cases. With PLAIT_SYMBOLIC_ONLY, nothing is compiled or cut
// down.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "autoschedule/choose.h"
#include "random/operators.h"
#include "random/programs.h"
#include "random/schedules.h"
#include "random/trial.h"
#include "schedule/directives.h"
#include "symbolic/steering.h"

// Present only when coverage is measured.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] int __llvm_profile_write_file();

namespace plait {
namespace {

constexpr int64_t kUsualCount = 120;
constexpr int64_t kMostAutomaticCopies = 300;
constexpr int64_t kMostListedElements = 400;

// What the child is doing, in memory that outlives it.
struct Progress {
  Conditions conditions;
  std::array<char, 1 << 16> text;
  std::array<char, 1 << 12> fault;
  int64_t accepted;
  int64_t refused;
  int64_t too_large;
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

// Often one that fills vectors and tiles, or misses that by one.
int64_t draw_size(Dice& dice) {
  if (dice.percent(25)) return dice.between(1, 12);
  return dice.percent(50) ? dice.between(1, 300)
                          : dice.pick({8, 16, 16, 32, 32, 48, 64, 64, 96, 128, 256}) + dice.pick({0, 0, -1, 1, 3});
}

Conditions draw_conditions(Dice& dice, const std::string& mode, uint64_t seed) {
  const bool walks = mode == "proof";
  const char* gpu = std::getenv("PLAIT_RANDOM_TARGET");
  return {.walks = walks,
          .fixes_sizes = walks || dice.percent(55),
          .sanitizes = dice.percent(20),
          .is_automatic = (mode == "auto" && seed % 2 == 0) || (mode == "gpu" && seed % 4 == 0),
          .is_narrow = dice.percent(25),
          .is_compiled = std::getenv("PLAIT_SYMBOLIC_ONLY") == nullptr,
          .height = walks ? dice.between(dice.percent(90) ? 2 : 0, 4) : draw_size(dice),
          .width = walks ? dice.between(dice.percent(90) ? 3 : 0, 6) : draw_size(dice),
          .depth = walks ? 1 : draw_size(dice),
          .seed = seed,
          .gpu = mode != "gpu"    ? nullptr
                 : gpu != nullptr ? gpu
                                  : "simt"};
}

// The program with the schedule `drawn`. Each directive has a line, so that it can be cut out alone.
std::string with_schedule(const std::string& program, const std::vector<Variant>& variants, bool has_base = true) {
  const size_t base = program.rfind('{') + 1;
  std::string text = program;
  for (const Variant& variant : variants) {
    const bool is_last = &variant == &variants.back();
    const bool normalizes = !variant.directives.empty() && variant.directives[0].name == "normalize";
    text += fmt::format("schedule {} for subject {{\n {}\n", is_last ? "drawn" : "special",
                        has_base && !normalizes ? program.substr(base, program.rfind('}') - base) : "");
    if (is_last && variants.size() > 1) text += "  specialize(W < 8, special)\n";
    for (const Directive& directive : variant.directives) {
      if (directive.instance.empty()) text += fmt::format("  {}.{}\n", directive.stage, call_text(directive));
    }
    text += "}\n";
  }
  return text;
}

std::string description_of(const Conditions& conditions) {
  // This process must not start a GPU's driver, which its later children could then not use.
  return fmt::format("{} sizes, {}, {}{}", conditions.fixes_sizes ? "fixed" : "run-time",
                     conditions.gpu != nullptr ? conditions.gpu : conditions.target().name,
                     conditions.is_automatic ? "auto" : "drawn", conditions.sanitizes ? ", sanitized" : "");
}

// The header line of a case file, with the data that steers the kernel if there is little of it.
std::string call_header(const std::string& text, const Conditions& conditions) {
  PassTimes times;
  const Algorithm algorithm = checked_algorithm(parse_module(text), "", conditions.known(), {}, times);
  const Arguments arguments = arguments_for(algorithm, conditions.sizes(), conditions);
  std::string header = fmt::format("#! run H={} W={} K={}", conditions.height, conditions.width, conditions.depth);
  for (const std::string& name : symbolic::steering_names(algorithm)) {
    if (arguments.scalars.contains(name) && !conditions.sizes().contains(name))
      header += fmt::format(" {}={}", name, arguments.scalars.at(name));
    const auto array = arguments.arrays.find(name);
    if (array == arguments.arrays.end() || array->second.count() > kMostListedElements) continue;
    std::vector<std::string> elements;
    for (int64_t i = 0; i < array->second.count(); ++i)
      elements.push_back(format_element(array->second.scalar(), array->second.get(i)));
    header += fmt::format(" {}=[{}]", name, fmt::join(elements, ","));
  }
  return header;
}

void try_schedules(Dice& dice, const std::string& mode, const std::string& program, Progress& progress) {
  const Conditions& conditions = progress.conditions;
  PassTimes times;
  const Module module = parse_module(program);
  const Algorithm algorithm = checked_algorithm(module, "", conditions.known(), {}, times);
  const bool is_varied = mode == "auto" || mode == "groups" || (mode == "gpu" && conditions.seed % 4 == 1);
  // Each step of a growing schedule is a trial of the proof.
  const auto accepts = [&](const Directives& directives) {
    start_watch();
    keep(progress.text, with_schedule(program, {{.directives = directives}}, !is_varied));
    const bool is_accepted =
        accepted_nest(algorithm, directives, conditions, is_varied ? kMostAutomaticCopies : kMostCopies).has_value();
    ++(is_accepted ? progress.accepted : progress.refused);
    for (const Directive& directive : is_accepted ? directives : Directives()) {
      const auto table = directive_table();
      ++progress.uses.at(std::ranges::find(table, directive.name, &DirectiveInfo::name) - table.begin());
    }
    return is_accepted;
  };
  const auto draw_for_group = [&](const Algorithm& group, const Accepts& accepts_own) {
    return dice.percent(50) ? random_schedule(dice, group, {}, false, accepts_own)
                            : varied_automatic_schedule(dice, group, conditions.target(), accepts_own);
  };
  const auto draw = [&] {
    if (mode == "groups") return random_groups(dice, algorithm, accepts, draw_for_group);
    // What auto writes for sizes that it does not know is meant for large ones.
    if (is_varied)
      return varied_automatic_schedule(dice,
                                       dice.percent(50) ? algorithm : checked_algorithm(module, "", {}, {}, times),
                                       conditions.target(), accepts);
    return random_schedule(dice, algorithm, bind_schedule(module, algorithm, "base", {}, {}).variants[0].directives,
                           mode == "gpu", accepts);
  };
  std::vector<Variant> variants = {{.directives = draw()}};
  if (conditions.walks) return;
  if (!conditions.fixes_sizes && dice.percent(15)) variants.insert(variants.begin(), {lt(variable("W"), 8), draw()});
  keep(progress.text, with_schedule(program, variants, !is_varied));
  try {
    compare_with_interpreter(algorithm, prove_schedule(algorithm, variants, times), conditions);
  } catch (const Error& error) {
    // A schedule may ask for more code or work than the limits allow, and a variant's condition may change its nest.
    // Only lowering finds threads that would wait for each other inside a while.
    const bool is_refused =
        (variants.size() > 1 && (error.kind == ErrorKind::Illegal || error.kind == ErrorKind::Schedule)) ||
        (error.kind == ErrorKind::Schedule && error.hint.ends_with("may stop early"));
    if (error.kind != ErrorKind::Limit && !is_refused) throw;
    ++(is_refused ? progress.refused : progress.too_large);
  }
}

void try_program(const std::string& mode, uint64_t seed, Progress& progress) {
  Dice dice(seed);
  Conditions& conditions = progress.conditions = draw_conditions(dice, mode, seed);
  const bool has_constructs = seed % 5 == 0 && mode != "proof";
  const std::string program = has_constructs     ? random_operators(dice, true)
                              : conditions.walks ? random_program(dice, Flavour::Affine)
                              : dice.percent(mode == "code" || mode == "groups" ? 40 : 20)
                                  ? random_program(dice, Flavour::Mixed)
                                  : random_operators(dice);
  keep(progress.text, with_schedule(program, {{}}));
  if (!conditions.walks)
    limit_work(parse_module(program), conditions,
               mode == "gpu" ? 4000 : dice.pick({4000, 15000, 15000, 15000, 60000, 60000, 250000}));
  if (conditions.is_automatic) {
    if (!run_trial(program, conditions)) fmt::print("seed {}: auto fell back\n{}\n", seed, program);
    ++progress.accepted;
  } else {
    try_schedules(dice, mode, program, progress);
  }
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
    static_cast<void>(std::fflush(stdout));
    if (__llvm_profile_write_file != nullptr) __llvm_profile_write_file();
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) return "no child process can be run";
  if (WIFSIGNALED(status)) return fmt::format("crash: {}", strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? progress.fault.data() : "crash: a sanitizer stopped it";
}

// Drops lines, last first, and then lowers the sizes, for as long as the same kind of fault remains.
void cut_down(std::string& text, std::string& fault, Progress& progress) {
  constexpr size_t kSameKind = 22;
  const auto still_fails = [&](const std::string& shorter) {
    const std::string left = fault_in([&] { run_trial(shorter, progress.conditions); }, progress);
    const bool is_same = left.substr(0, kSameKind) == fault.substr(0, kSameKind);
    if (is_same) fault = left;
    return is_same;
  };
  for (size_t end = text.size(); end > 1;) {
    const size_t begin = text.rfind('\n', end - 2) + 1;
    const std::string shorter = text.substr(0, begin) + text.substr(end);
    const bool is_statement = text[begin] == ' ' && text[end - 2] != '{' && text.compare(end - 4, 3, "  }") != 0;
    end = begin;
    if (is_statement && still_fails(shorter)) text = shorter;
  }
  for (int64_t* size : {&progress.conditions.height, &progress.conditions.depth, &progress.conditions.width}) {
    for (const int64_t smaller : {1, 2, 3, 5, 8, 17, 33, 65}) {
      const int64_t before = std::exchange(*size, std::min(*size, smaller));
      if (before == *size || still_fails(text)) break;
      *size = before;
    }
  }
}

void report(std::string fault, Progress& progress) {
  std::string text = progress.text.data();
  if (progress.conditions.is_compiled && fault.find(strsignal(SIGPROF)) == std::string::npos)
    cut_down(text, fault, progress);
  const Conditions& conditions = progress.conditions;
  keep(progress.text, "#! run");
  fault_in([&] { keep(progress.text, call_header(text, conditions)); }, progress);
  fmt::print("FAULT seed {} ({}): {}\n{}\n{}\n", conditions.seed, description_of(conditions), fault,
             progress.text.data(), text);
}

// Whether every directive for CPUs stood in some accepted schedule. Groups have a mode of their own.
bool reaches_all(const Progress& progress) {
  const auto table = directive_table();
  for (size_t row = 0; table[row].name != "bind"; ++row) {
    if (progress.uses.at(row) > 0 || table[row].name == "group") continue;
    fmt::print("no accepted schedule has {}\n", table[row].name);
    return false;
  }
  return true;
}

int run(const std::string& mode) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return 1;
  Progress& progress = *new (shared) Progress();
  const uint64_t first = setting("PLAIT_RANDOM_SEED", 1);
  const uint64_t end = first + setting("PLAIT_RANDOM_COUNT", mode == "code" ? kUsualCount : mode == "auto" ? 60 : 30);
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
  fmt::print("seeds {} to {}: {} accepted, {} refused, {} past a limit, {} faults\n", first, end - 1, progress.accepted,
             progress.refused, progress.too_large, faults);
  for (size_t row = 0; mode != "auto" && mode != "proof" && row < directive_table().size(); ++row)
    fmt::print("{}={}{}", directive_table()[row].name, progress.uses.at(row),
               row + 1 < directive_table().size() ? " " : "\n");
  const bool is_usual_run = mode == "code" && first == 1 && end > kUsualCount;
  return faults == 0 && progress.accepted > 0 && (!is_usual_run || reaches_all(progress)) ? 0 : 1;
}

}  // namespace
}  // namespace plait

int main(int argc, char** argv) {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode == "code" || mode == "auto" || mode == "groups" || mode == "gpu" || mode == "proof") return plait::run(mode);
  fmt::print(stderr, "usage: plait_random code|auto|groups|gpu|proof\n");
  return 2;
}
