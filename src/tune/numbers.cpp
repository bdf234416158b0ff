#include "tune/numbers.h"

#include <fmt/format.h>

#include "support/error.h"

namespace plait {

Numbers numbers_in(std::string text) {
  std::erase(text, ' ');
  Numbers numbers;
  for (size_t begin = 0; begin < text.size();) {
    const std::string pair = text.substr(begin, text.find(',', begin) - begin);
    const size_t equals = pair.find('=');
    const auto number = number_from<int64_t>(pair.substr(equals + 1));
    if (!number || equals == 0 || equals == std::string::npos)
      throw Error(ErrorKind::Input, fmt::format("'{}' is not a name, = and a whole number", pair));
    numbers[pair.substr(0, equals)] = *number;
    begin += pair.size() + 1;
  }
  return numbers;
}

}  // namespace plait
