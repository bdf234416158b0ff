// The commands that read reports, and what the others share to write them.
#pragma once

#include "api/build.h"
#include "cli/job.h"

namespace plait {

Reply show_report(const Options& options);
Reply suggest_from_report(const Options& options);
Reply diff_reports(const Options& options);

// The code that this process loads for a schedule, with its report.
struct Evidence {
  std::string form;
  std::string artifact;
  std::string report;
};
Evidence evidence_for(const Job& job, const Algorithm& algorithm, const std::string& schedule, Scheduled scheduled,
                      ReportRequest wanted);

// Of the code that run has called.
std::string run_report(Job& job, const Figures& emulated);

}  // namespace plait
