#include "support/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace plait {
namespace {

constexpr size_t kDeepest = 32;
constexpr size_t kMostValues = 1000000;
constexpr size_t kLongestComplaint = 200;

template <typename T>
const T& held_or_empty(const Json& json) {
  static const T kEmpty;
  return json.is<T>() ? std::get<T>(json.value) : kEmpty;
}

nlohmann::ordered_json converted(const Json& json) {
  const auto convert = []<typename T>(const T& held) -> nlohmann::ordered_json {
    if constexpr (std::is_same_v<T, Json::List>) {
      nlohmann::ordered_json::array_t items;
      std::ranges::transform(held, std::back_inserter(items), converted);
      return items;
    } else if constexpr (std::is_same_v<T, Json::Object>) {
      nlohmann::ordered_json::object_t fields;
      for (const auto& [name, field] : held) fields.emplace(name, converted(field));
      return fields;
    } else {
      return held;
    }
  };
  return std::visit(convert, json.value);
}

// The library's own builder either sorts an object's fields or takes quadratic time over them, and has no limits.
class Builder final : public nlohmann::json::json_sax_t {
 public:
  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override {
    return add(value > INT64_MAX ? Json(static_cast<double>(value)) : Json(static_cast<int64_t>(value)));
  }
  // Some writers give a count as 3.0.
  bool number_float(double value, const std::string& /*text*/) override {
    return add(std::abs(value) < 0x1p53 && value == std::trunc(value) ? Json(static_cast<int64_t>(value))
                                                                      : Json(value));
  }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*count*/) override { return open(Json::Object()); }
  bool start_array(size_t /*count*/) override { return open(Json::List()); }
  bool key(std::string& name) override {
    std::get<Json::Object>(open_.back().value).emplace_back(std::move(name), nullptr);
    return true;
  }
  bool end_object() override {
    std::vector<std::string_view> names;
    for (const auto& [name, field] : open_.back().fields()) names.emplace_back(name);
    std::ranges::sort(names);
    if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
      throw Error(ErrorKind::Input,
                  "an object has two fields called " + json_text(std::string(twice->substr(0, kLongestComplaint))));
    return end_array();
  }
  bool end_array() override {
    Json finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    std::string message = error.what();
    message = message.substr(message.find("] ") + 2, kLongestComplaint);
    throw Error(ErrorKind::Input, "it is not JSON: " + message.substr(0, message.find("; last read")));
  }

  Json result;

 private:
  bool open(Json empty) {
    if (open_.size() == kDeepest)
      throw Error(ErrorKind::Limit, "it nests more than " + std::to_string(kDeepest) + " deep");
    open_.push_back(std::move(empty));
    return true;
  }

  bool add(Json value) {
    if (++values_ > kMostValues)
      throw Error(ErrorKind::Limit, "it holds more than " + std::to_string(kMostValues) + " values");
    if (open_.empty()) {
      result = std::move(value);
    } else if (auto* list = std::get_if<Json::List>(&open_.back().value)) {
      list->push_back(std::move(value));
    } else {
      std::get<Json::Object>(open_.back().value).back().second = std::move(value);
    }
    return true;
  }

  std::vector<Json> open_;
  size_t values_ = 0;
};

}  // namespace

const Json& Json::operator[](std::string_view name) const {
  static const Json kNull;
  const auto found = std::ranges::find(fields(), name, &Object::value_type::first);
  return found == fields().end() ? kNull : found->second;
}

double Json::number() const {
  return is<int64_t>() ? static_cast<double>(std::get<int64_t>(value)) : is<double>() ? std::get<double>(value) : 0;
}

const std::string& Json::text() const { return held_or_empty<std::string>(*this); }
const Json::List& Json::items() const { return held_or_empty<List>(*this); }
const Json::Object& Json::fields() const { return held_or_empty<Object>(*this); }

std::string json_text(const Json& json, bool indented) {
  return converted(json).dump(indented ? 2 : -1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  // The parser takes a zero byte for the end of the text.
  if (text.find('\0') != std::string_view::npos)
    throw Error(ErrorKind::Input, "it is not JSON: it holds a zero byte", {}, "if it is in UTF-16, save it as UTF-8");
  Builder builder;
  nlohmann::json::sax_parse(text, &builder);
  return std::move(builder.result);
}

}  // namespace plait
