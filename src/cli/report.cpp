#include "cli/report.h"

#include "report/report.h"
#include "support/files.h"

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

void write_run_report(Job& job, const Reply& reply) {
  const PassTimes times = job.times;
  ReportRequest wanted{.detailed = job.options.report_detail, .times = &times};
  const Json fields = reply.fields;
  for (const auto& [name, count] : fields["emulated"].fields())
    wanted.emulated.emplace_back(name, std::get<int64_t>(count.value));
  const Algorithm algorithm = job.algorithm();
  const std::string name = job.schedule_name();
  write_file(job.options.report, {evidence_for(job, algorithm, name, job.schedule(algorithm, name), wanted).report});
}

}  // namespace plait
