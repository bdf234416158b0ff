#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "api/build.h"
#include "cli/job.h"
#include "support/files.h"

namespace plait {
namespace {

// A colon is left as it is: Make wants it escaped, but CMake would then read another path.
std::string escaped_for_make(const std::string& path) {
  std::string text;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == '$') text += c == '$' ? '$' : '\\';
    text += c;
  }
  return text;
}

std::string make_rule(const std::string& output, const Module& module) {
  std::string rule = escaped_for_make(output) + ":";
  for (const auto& file : module.files) rule += " " + escaped_for_make(file->path);
  return rule + "\n";
}

// The user names only the code, so a header of their own could be lost unasked.
void refuse_own_header(const std::string& path) {
  constexpr size_t kLargestHeader = size_t{1} << 28;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  const std::string text = read_file(path, kLargestHeader);
  if (!text.empty() && text.find("PLAIT_GENERATED_") == std::string::npos)
    throw Error(ErrorKind::Io, "the header would replace " + path + ", which Plait did not write", {},
                "give -o another name, or remove that file");
}

}  // namespace

Reply compile_command(Job& job) {
  const Options& options = job.options;
  std::filesystem::path path = options.output;
  const std::string extension = path.extension().string();
  static const std::vector<std::string> kExtensions = {".o", ".a", ".so", ".c", ".ptx", ".hsaco", ".cl"};
  if (std::ranges::count(kExtensions, extension) == 0)
    throw UsageError{
        fmt::format("-o takes a file that ends in .o, .a, .so, .c, .ptx, .hsaco or .cl, not '{}'", options.output)};
  const std::string targets = !options.targets.empty() ? options.targets : extension == ".c" ? "c" : "host";
  std::vector<Target> chosen = targets_named(targets, options.threads);
  for (Target& target : chosen) target.registers = options.registers;
  // A stored winner is taken only when it is asked for, so that a build does not depend on the home folder.
  Wanted wanted = job.wanted(job.module, job.schedule_name());
  wanted.target = chosen.back();
  std::optional<Build> made;
  choose_schedule(wanted, job.times, [&](const Module& module, const std::string& name) {
    made.emplace(module, BuildRequest{job.kernel, name, options.symbol, wanted.sizes, job.bindings}, chosen, job.times);
  });
  Build& build = *made;
  build.request.schedule = job.schedule_name();
  build.files = job.module.files;

  // Nothing is written until everything has been made.
  std::vector<std::pair<std::string, std::string>> files = {
      {options.output, build.emit(extension.substr(1), job.times)}};
  // A GPU's code holds no C function to declare.
  if (chosen.back().family != Family::Gpu) {
    refuse_own_header(path.replace_extension(".h"));
    files.emplace_back(path, build.emit("h", job.times));
  }
  if (!options.report.empty()) {
    std::string report = build.report({options.report_detail, extension.substr(1), files[0].second, &job.times});
    files.emplace_back(options.report, std::move(report));
  }
  if (!options.depfile.empty()) files.emplace_back(options.depfile, make_rule(options.output, job.module));
  std::vector<std::string> paths;
  for (const auto& [file, contents] : files) paths.push_back(file);
  job.check_destinations(paths);
  FileBatch batch;
  for (const auto& [file, contents] : files) write_file(file, {contents});
  batch.commit();
  return {fmt::format("{} under {} for {}: wrote {}\n{}", job.kernel, job.schedule_name(), targets,
                      fmt::join(paths, ", "), job.note_on_schedules()),
          {{"schedule", job.schedule_name()}, {"files", Json::list(paths)}}};
}

}  // namespace plait
