// Numbers and tables for people.
#pragma once

#include <string>
#include <vector>

namespace plait {

using Rows = std::vector<std::vector<std::string>>;

// Columns of text; the first `flush_left` are set flush left, and the rest flush right.
std::string table(const Rows& rows, size_t flush_left = 1);
std::string duration_text(double seconds);
std::string bytes_text(double bytes);
// With a ? for each control character but the line break, so that text from a file cannot drive a terminal.
std::string printable(std::string text);

}  // namespace plait
