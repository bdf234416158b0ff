#include "cli/report.h"

#include "report/report.h"

namespace plait {

Reply show_report(const Options& options) {
  const Json report = read_report(options.file);
  return {report_text(report), {{"report", report}}};
}

Reply suggest_from_report(const Options& options) {
  const Json suggestions = suggestions_for(read_report(options.file));
  return {suggestions_text(suggestions), {{"suggestions", suggestions}}};
}

Reply diff_reports(const Options& options) {
  const Json before = read_report(options.file);
  const Json comparison = compare_reports(before, read_report(options.other_report), options.force);
  return {comparison_text(comparison), comparison.fields()};
}

Evidence evidence_for(const Job& job, const Algorithm& algorithm, const std::string& schedule, Scheduled scheduled,
                      ReportRequest wanted) {
  const Build build(job.module,
                    {.schedule = schedule,
                     .symbol = "kernel",
                     .sizes = job.options.dynamic ? SizeValues() : job.sizes,
                     .bindings = job.bindings,
                     .portable = false},
                    algorithm, {job.target, std::move(scheduled)});
  PassTimes ignored;
  Evidence evidence{wanted.form = build.code_form()};
  wanted.artifact = evidence.artifact = build.code(ignored);
  evidence.report = build.report(wanted);
  return evidence;
}

std::string run_report(Job& job, const Figures& emulated) {
  const PassTimes times = job.times;
  const Algorithm algorithm = job.algorithm();
  const std::string name = job.schedule_name();
  Evidence evidence = evidence_for(job, algorithm, name, job.schedule(algorithm, name),
                                   {.detailed = job.options.report_detail, .times = &times, .emulated = emulated});
  // Describing the code is no part of compiling it.
  job.times = times;
  return std::move(evidence.report);
}

}  // namespace plait
