// Trials and winners in SQLite. Each is committed as it is added, and any number of processes may share the file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/algorithm.h"
#include "lang/elaborate.h"
#include "target/target.h"
#include "tune/trial.h"

struct sqlite3;

namespace plait {

// `declared` is as it is elaborated. `measured_at` gives the sizes that it leaves to run time; a winner's key has none.
Key key_of(const Algorithm& declared, const Target& target, const SizeValues& measured_at = {});

struct DamagedRecords : Error {
  using Error::Error;
};

// Every member throws an io error if the file cannot be read or written.
class Records {
 public:
  // The user's file, as PLAIT_RECORDS and XDG_DATA_HOME say; empty if records are off.
  static std::string user_path();
  // Makes the file if it is not there. ":memory:" keeps nothing.
  explicit Records(std::string path);

  // It replaces the same trial, or the key's winner.
  void add(const Record& record);
  // Those with this key, whichever compiler made them.
  [[nodiscard]] std::vector<Record> find(const Key& key, bool winners_only = false) const;
  // The latest trials that this compiler made on this target, for any other algorithm or sizes.
  [[nodiscard]] std::vector<Record> others(const Key& key, size_t most) const;

  [[nodiscard]] std::string export_text() const;
  // Adds all that the records lack, or throws an input error and adds nothing. Returns how many were new.
  int64_t import_text(const std::string& text, const std::string& origin = "<records>");
  // Returns how many went.
  int64_t clear();

 private:
  using Row = std::function<void(std::string_view)>;
  // Passes the first column of each row to `row`.
  void run(const std::string& sql, const std::vector<std::string>& values = {}, const Row& row = {}) const;
  [[nodiscard]] std::vector<Record> select(const std::string& where, const std::vector<std::string>& values) const;
  void insert(const Record& record, const char* on_conflict);

  std::string path_;
  std::shared_ptr<sqlite3> database_;
};

}  // namespace plait
