// Reading compile reports, and what can be said from them alone.
#pragma once

#include <string>
#include <string_view>

#include "support/json.h"

namespace plait {

constexpr const char* kReportFormat = "plait-report";
constexpr int64_t kReportVersion = 1;

// Throws an input error that names the field at fault, or a limit error. Fields that it does not know are kept.
Json parse_report(std::string_view text);
// The same, with a limit on the file's size, and the path in its errors.
Json read_report(const std::string& path);

// Experiments that are worth trying, the surest first: each has kind, confidence, finding, experiment and evidence.
Json suggestions_for(const Json& report);

// Has mismatches, observational and deltas. Unless forced, throws an input error if there is a mismatch.
Json compare_reports(const Json& before, const Json& after, bool force);

// The same things for people. They hold no control characters but line breaks.
std::string report_text(const Json& report);
std::string suggestions_text(const Json& suggestions);
std::string comparison_text(const Json& comparison);
std::string model_text(const Json& model);
std::string compiler_text(const Json& compiler);

}  // namespace plait
