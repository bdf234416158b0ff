// Whole-file reading and writing.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "support/interrupts.h"

namespace plait {

// In any case of letters.
bool has_extension(const std::string& path, std::string_view extension);

// Throws an io error if the file cannot be read, and a limit error if it holds more than `most_bytes`.
std::string read_file(const std::string& path, size_t most_bytes);

// Writes the pieces end to end. Readers see the old file or the new one, never a part; on an io error the old stays.
void write_file(const std::string& path, const std::vector<std::string_view>& pieces);

// While one lives, write_file() on its thread only prepares each new file, and commit() puts them all in place. So a
// command that fails at its second output leaves the first as it was.
class FileBatch {
 public:
  FileBatch();
  ~FileBatch();
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;

  void commit();

 private:
  friend void write_file(const std::string& path, const std::vector<std::string_view>& pieces);
  struct Prepared {
    std::string temporary;
    std::string target;
  };

  InterruptScope removed_first_;
  std::vector<Prepared> prepared_;
  FileBatch* outer_;
};

}  // namespace plait
