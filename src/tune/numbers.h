// Numbers as the command line and the C interface spell them.
#pragma once

#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace plait {

using Numbers = std::map<std::string, int64_t>;

// Nothing unless the whole text is one number.
template <typename Number>
std::optional<Number> number_from(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// "M=64,N=32", in which spaces do not count. Throws an input error.
Numbers numbers_in(std::string text);

}  // namespace plait
