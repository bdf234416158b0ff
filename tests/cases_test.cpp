// Runs the files under tests/cases. The last kernel of each is the one under test, and header lines say how:
//
//   #! run N=7 a=[1,2,3]        a call, with sizes and any inputs that matter; the others are random
//   #! fails N=3 i=[0,9,1]      a call that ends in an input error
//   #! rejected bounds TEXT     the kernel is rejected with this kind of error, which says TEXT
//   #! normal TEXT              the loops of the normal form hold TEXT, whatever the spacing
//   #! target x86-64-v3         the target, in place of the host, if this processor can run it
//   #! cause SCHEDULE TEXT      what the refusal of a schedule says; with `fails` for SCHEDULE, what those calls say
//
// A schedule named refused_* is illegal, and one named invalid_* cannot be applied. All others, with naive and auto,
// must give the interpreter's bits, with sizes fixed and with sizes left to run time, and their lowered code must
// pass the symbolic checker.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <regex>
#include <sstream>

#include "autoschedule/choose.h"
#include "compile/calls.h"
#include "compile/lowering_check.h"
#include "ir/interpreter.h"
#include "ir/print.h"
#include "schedule/build_nest.h"
#include "support/files.h"
#include "testing/arrays.h"
#include "testing/errors.h"
#include "testing/kernels.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr int64_t kMostSymbolicSteps = 400000000;
const fs::path kFolder = PLAIT_SOURCE_DIR "/tests/cases";

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(kFolder)) {
    if (entry.path().extension() == ".plait") names.push_back(entry.path().lexically_relative(kFolder));
  }
  std::ranges::sort(names);
  return names;
}

Numbers numbers_in(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  Numbers numbers;
  std::istringstream words(text);
  for (std::string word; words >> word;) numbers.push_back(std::stod(word));
  return numbers;
}

class Case : public testing::TestWithParam<std::string> {
 protected:
  // The rest of each header line that starts with `words`.
  [[nodiscard]] std::vector<std::string> headers(const std::string& words) const {
    std::vector<std::string> found;
    std::istringstream lines(text_);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("#! " + words + " ")) found.push_back(line.substr(words.size() + 4));
    }
    return found;
  }

  Algorithm algorithm(const SizeValues& known) { return checked_algorithm(module_, "", known, {}, times_); }

  ProvedNests prove(const Algorithm& algorithm, const std::string& schedule) {
    return schedule_kernel(module_, algorithm, schedule, {}, target_, times_).nests;
  }

  void expect_refusal(const std::string& schedule, ErrorKind kind) {
    const std::vector<std::string> causes = headers("cause " + schedule);
    ASSERT_EQ(causes.size(), 1) << "it needs a cause";
    try {
      prove(algorithm({}), schedule);
      ADD_FAILURE() << "it is accepted";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind, kind) << error.render();
      EXPECT_THAT(explanation_of(error), HasSubstr(causes[0]));
      EXPECT_NE(error.where.file, nullptr);
    }
  }

  void expect_call(const std::string& schedule, const Executable* general, const LoweringCheck& general_check,
                   const std::string& header, bool fails) {
    SCOPED_TRACE(header);
    const Algorithm any_sizes = algorithm({});
    std::map<std::string, Numbers> inputs;
    SizeValues sizes;
    std::istringstream words(header);
    for (std::string word; words >> word;) {
      const std::string name = word.substr(0, word.find('='));
      const Numbers numbers = numbers_in(word.substr(name.size() + 1));
      if (std::ranges::count(any_sizes.signature.sizes, name, &Size::name) > 0) {
        sizes[name] = static_cast<int64_t>(numbers.at(0));
      } else {
        inputs[name] = numbers;
      }
    }
    const auto fresh_arguments = [&] {
      Arguments arguments = complete_arguments(any_sizes, {}, sizes, {.guarded = true});
      for (const auto& [name, numbers] : inputs) {
        const auto scalar = std::ranges::find(any_sizes.signature.parameters, name, &Parameter::name)->scalar;
        if (!arguments.arrays.contains(name)) {
          arguments.scalars[name] = array_of(scalar, {}, numbers).get(0);
          continue;
        }
        const Array& place = arguments.arrays.at(name);
        std::copy_n(array_of(scalar, place.shape(), numbers).data(), place.bytes(), place.data());
      }
      return arguments;
    };
    const auto interpreted = [&] {
      Arguments arguments = fresh_arguments();
      interpret(any_sizes, arguments);
      return arguments;
    };
    const auto called = [&](const Executable& executable) {
      const Arguments arguments = fresh_arguments();
      PackedArguments(any_sizes.signature, arguments).call(executable);
      return arguments;
    };
    const auto with_any_sizes = [&] { return called(*general); };
    const auto with_fixed_sizes = [&] {
      return called(*make_executable(prove(algorithm(sizes), schedule), target_, {}, times_));
    };
    if (is_true(with_sizes(any_sizes.signature.preconditions(), sizes))) {
      const Algorithm fixed = algorithm(sizes);
      const LoweringCheck check(prove(fixed, schedule), target_);
      EXPECT_EQ(check.fault_after_any_pass({fixed, fresh_arguments(), kMostSymbolicSteps}), "");
      EXPECT_EQ(general_check.fault({any_sizes, fresh_arguments(), kMostSymbolicSteps}), "");
    }
    if (general == nullptr) return;
    if (fails) {
      EXPECT_THAT(interpreted, fails_with(ErrorKind::Input, ""));
      EXPECT_THAT(with_any_sizes, fails_with(ErrorKind::Input, headers("cause fails").at(0)));
      EXPECT_THAT(with_fixed_sizes, fails_with(ErrorKind::Input, headers("cause fails").at(0)));
    } else {
      const Arguments wanted = interpreted();
      EXPECT_EQ(describe_difference(any_sizes, with_any_sizes(), wanted), "");
      EXPECT_EQ(describe_difference(any_sizes, with_fixed_sizes(), wanted), "");
    }
  }

  void expect_agreement(const std::string& schedule) {
    const ProvedNests nests = prove(algorithm({}), schedule);
    // Planted faults are left to the proof and the checker.
    const auto general =
        std::getenv("PLAIT_SYMBOLIC_ONLY") != nullptr ? nullptr : make_executable(nests, target_, {}, times_);
    const LoweringCheck check(nests, target_);
    ASSERT_FALSE(headers("run").empty());
    for (const std::string& header : headers("run")) expect_call(schedule, general.get(), check, header, false);
    for (const std::string& header : headers("fails")) expect_call(schedule, general.get(), check, header, true);
  }

  std::string path_ = kFolder / GetParam();
  std::string text_ = read_file(path_, 1 << 20);
  Target target_ = target_named("host");
  Module module_;
  PassTimes times_;
};

TEST_P(Case, BehavesAsItsHeadersSay) {
  if (const auto rejected = headers("rejected"); !rejected.empty()) {
    const Error error = error_of(text_);
    const size_t space = rejected[0].find(' ');
    EXPECT_EQ(to_string(error.kind), rejected[0].substr(0, space));
    EXPECT_THAT(explanation_of(error), HasSubstr(rejected[0].substr(space + 1)));
    return;
  }
  for (const std::string& name : headers("target"))
    target_ = target_named(name).runs_here() ? target_named(name) : target_;
  module_ = load_module(path_);
  for (const std::string& text : headers("normal")) {
    const Nest nest = build_nest(algorithm({}), {{.stage = module_.kernel("").name, .name = "normalize"}});
    EXPECT_THAT(std::regex_replace(to_string(nest), std::regex("\\s+"), " "), HasSubstr(text));
  }
  std::vector<std::string> schedules = module_.schedules_of(module_.kernel("").name);
  schedules.insert(schedules.end(), {"naive", "auto"});
  for (const std::string& schedule : schedules) {
    SCOPED_TRACE(schedule);
    if (schedule.starts_with("refused_")) {
      expect_refusal(schedule, ErrorKind::Illegal);
    } else if (schedule.starts_with("invalid_")) {
      expect_refusal(schedule, ErrorKind::Schedule);
    } else {
      expect_agreement(schedule);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Files, Case, testing::ValuesIn(case_names()), [](const auto& file) {
  std::string name = fs::path(file.param).replace_extension();
  std::ranges::replace(name, '/', '_');
  return name;
});

}  // namespace
}  // namespace plait
