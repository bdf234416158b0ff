// A report, and everything that can be said from it.
#include "fuzz/fuzz.h"
#include "report/report.h"

void plait::try_input(const std::string& bytes) {
  const Json report = parse_report(bytes);
  static const Json kFirst = report;
  report_text(report);
  suggestions_text(suggestions_for(report));
  comparison_text(compare_reports(kFirst, report, true));
  comparison_text(compare_reports(report, kFirst, false));
}
