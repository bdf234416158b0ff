// JSON without the library's header, which is slow to compile.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace plait {

struct Json {
  using List = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  template <typename T>
    requires(!std::same_as<T, Json>)
  Json(T held) : value(std::move(held)) {}  // NOLINT(google-explicit-constructor)

  template <typename T>
  static Json list(const std::vector<T>& items) {
    return List(items.begin(), items.end());
  }
  template <typename Pairs>
  static Json object(const Pairs& pairs) {
    return Object(pairs.begin(), pairs.end());
  }

  template <typename T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(value);
  }
  [[nodiscard]] bool is_null() const { return is<std::nullptr_t>(); }
  [[nodiscard]] bool is_number() const { return is<int64_t>() || is<double>(); }
  [[nodiscard]] bool has(std::string_view name) const { return !(*this)[name].is_null(); }
  // What is missing, or of another type, reads as null, 0, false or empty.
  const Json& operator[](std::string_view name) const;
  [[nodiscard]] double number() const;
  [[nodiscard]] bool truth() const { return is<bool>() && std::get<bool>(value); }
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const List& items() const;
  [[nodiscard]] const Object& fields() const;

  std::variant<std::nullptr_t, bool, int64_t, double, std::string, List, Object> value;
};

// Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json, bool indented = false);

// Throws an input error for text that is not JSON or repeats a name, and a limit error past 32 levels or a million
// values.
Json parse_json(std::string_view text);

}  // namespace plait
