// Compiled code on disk, named by code_key(). Trouble with the disk costs the cache, and never throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plait {

class CodeCache {
 public:
  struct Entry {
    std::string key;
    std::string label;
    int64_t bytes = 0;
    std::string fault;  // why it may not be loaded; empty if it may
  };
  struct Counts {
    int64_t hits = 0;
    int64_t misses = 0;
    int64_t set_aside = 0;
    int64_t bytes = 0;  // no fewer than the entries take
  };

  // The user's, as XDG_CACHE_HOME and PLAIT_CACHE_MB say. A bad value of the second is an input error.
  static CodeCache of_user();
  // The secret that authenticates entries lies in another folder, so that a copied or restored cache is not trusted.
  CodeCache(std::string folder, const std::string& secret_folder, int64_t most_bytes);

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] int64_t most_bytes() const { return most_bytes_; }
  // Empty if the cache is in use.
  [[nodiscard]] const std::string& why_off() const { return why_off_; }

  // An entry with a fault is set aside, and is a miss.
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const;
  // Beyond the cap, the entries that were used longest ago go. `label` is one line.
  void store(const std::string& key, const std::string& label, const std::string& code) const;

  // The most recently used first.
  [[nodiscard]] std::vector<Entry> list() const;
  // The same, and sets aside those with faults.
  [[nodiscard]] std::vector<Entry> verify() const;
  [[nodiscard]] Counts counts() const { return add_to_counts({}); }
  // Returns how many entries went, even if the cache is off. Throws an io error if one has to stay.
  [[nodiscard]] int64_t clear() const;

 private:
  std::string open(const std::string& secret_folder);
  [[nodiscard]] std::string path_of(const std::string& key) const;
  [[nodiscard]] Entry read(const std::string& key, std::string& code) const;
  void set_aside(const std::string& key) const;
  Counts add_to_counts(const Counts& more) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] int64_t shrink_to(int64_t bytes) const;

  std::string folder_;
  int64_t most_bytes_;
  std::string secret_;
  std::string why_off_;
};

}  // namespace plait
