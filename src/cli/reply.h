// What a command has to say, as text and as JSON.
#pragma once

#include <string>

#include "report/lossy_sums.h"
#include "support/error.h"
#include "support/json.h"
#include "support/readable.h"

namespace plait {

struct Reply {
  std::string text;
  Json::Object fields;
};

// As lines of the text, and as the field "notes".
void add_notes(Reply& reply, const std::vector<std::string>& notes);

// Likewise, as the field "warnings".
void add_warnings(Reply& reply, const std::vector<LossySum>& sums);

Json error_json(const Error& error, std::string_view kind);
std::string success_json(const Reply& reply);
std::string failure_json(const Error& error, std::string_view kind);

// Whether to use colour on a file descriptor.
bool wants_colour(int descriptor);
// A nest or schedule with its keywords coloured.
std::string highlighted(const std::string& code);

}  // namespace plait
