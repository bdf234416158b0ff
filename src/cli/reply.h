// What a command has to say, as text and as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "support/error.h"

namespace plait {

// JSON without the library's header, which is slow to compile.
struct Json {
  using List = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  template <typename T>
    requires(!std::same_as<T, Json>)
  Json(T held) : value(std::move(held)) {}  // NOLINT(google-explicit-constructor)

  template <typename T>
  static Json list(const std::vector<T>& items) {
    return List(items.begin(), items.end());
  }

  std::variant<std::nullptr_t, bool, int64_t, double, std::string, List, Object> value;
};

struct Reply {
  std::string text;
  Json::Object fields;
};

std::string success_json(const Reply& reply);
std::string failure_json(const Error& error, std::string_view kind);

// Whether to use colour on a file descriptor.
bool wants_colour(int descriptor);
// Columns of text; all but the first are set flush right.
std::string table(const std::vector<std::vector<std::string>>& rows);
std::string duration_text(double seconds);
std::string bytes_text(double bytes);
// A nest or schedule with its keywords coloured.
std::string highlighted(const std::string& code);

}  // namespace plait
