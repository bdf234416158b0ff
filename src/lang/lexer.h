// Text to tokens.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace plait {

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Symbol, End };
  Kind kind = Kind::End;
  std::string_view text;  // points into the file
  size_t begin = 0;
  bool starts_line = false;
};

// For a // that was meant to start a comment.
Error slashes_error(const Span& slashes);

// The last token is End. Comments and semicolons are dropped.
std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file);

}  // namespace plait
