// Records and the workers' messages as lines of JSON. Reading throws an input error for text that is not sound.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/json.h"
#include "tune/measure.h"
#include "tune/trial.h"

namespace plait {

// Of the database and of exported text.
constexpr int kRecordsVersion = 1;

// A trial's choices and results.
Json::Object fields_of(const Trial& trial);

std::string to_line(const Record& record);
std::string to_line(const Setup& setup);
std::string to_line(const Heat& heat);
std::string to_line(const std::vector<Trial>& trials);

Record record_from(std::string_view line);
Setup setup_from(std::string_view line);
Heat heat_from(std::string_view line);
std::vector<Trial> trials_from(std::string_view line);

// Exported text is this heading and then a record on each line. `origin` names the text in errors.
std::string records_heading();
std::vector<Record> records_from(const std::string& text, const std::string& origin);

}  // namespace plait
