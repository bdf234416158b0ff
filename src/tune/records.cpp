#include "tune/records.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include <filesystem>

#include "backend/llvm/identity.h"
#include "compile/fingerprint.h"
#include "compile/home.h"
#include "tune/wire.h"

namespace plait {
namespace {

constexpr int kLongestWaitMs = 60000;

// `name` is a digest of a trial's schedule, or empty for the winner. `line` is the record as it is exported.
constexpr const char* kTable =
    "CREATE TABLE IF NOT EXISTS records (algorithm, sizes, types, layout, target, threads, numerics, compiler, name, "
    "outcome, line, UNIQUE (algorithm, sizes, types, layout, target, threads, numerics, name, compiler))";

std::vector<std::string> values_of(const Key& key) {
  std::vector<std::string> values;
  for (const auto& [name, part] : kKeyParts) values.push_back(key.*part);
  return values;
}

// The processor and the target's description: what workers must share for their times to count.
std::string machine_of(const Target& target) { return fingerprint_of(target) + " on " + host_processor(); }

}  // namespace

Key key_of(const Algorithm& declared, const Target& target, const SizeValues& measured_at) {
  std::vector<std::string> sizes;
  for (const Size& size : declared.signature.sizes) {
    if (const auto constant = size.value.integer()) {
      sizes.push_back(fmt::format("{}={}", size.name, *constant));
    } else if (measured_at.contains(size.name)) {
      sizes.push_back(fmt::format("{}~{}", size.name, measured_at.at(size.name)));
    }
  }
  std::vector<std::string_view> types;
  for (const Parameter& parameter : declared.signature.parameters) types.push_back(to_string(parameter.scalar));
  return {fmt::format("{}-{:.32}", declared.signature.name, fingerprint_of(declared)),
          fmt::format("{}", fmt::join(sizes, ",")),
          fmt::format("{}", fmt::join(types, ",")),
          "row-major",
          machine_of(target),
          std::to_string(target.threads),
          declared.exact ? "exact" : "relaxed",
          fmt::format("plait {}, LLVM {}", PLAIT_VERSION, loaded_llvm_version())};
}

std::string Records::user_path() {
  const std::string chosen = environment_variable("PLAIT_RECORDS");
  if (!chosen.empty()) return chosen == "off" ? "" : chosen;
  return data_folder().empty() ? "" : data_folder() + "/records.sqlite";
}

Records::Records(std::string path) : path_(std::move(path)) {
  make_private_folder(std::filesystem::path(path_).parent_path());
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  database_.reset(opened, sqlite3_close);
  if (status != SQLITE_OK)
    throw Error(ErrorKind::Io, fmt::format("cannot open the records in {}: {}", path_, sqlite3_errstr(status)), {},
                "set PLAIT_RECORDS to another file");
  sqlite3_busy_timeout(opened, kLongestWaitMs);
  std::string version;
  run("PRAGMA user_version", {}, [&](std::string_view value) { version = value; });
  if (version == "0") {
    run("SELECT name FROM sqlite_master WHERE tbl_name != 'records'", {}, [&](std::string_view /*name*/) {
      throw Error(ErrorKind::Io, path_ + " is another program's database", {}, "set PLAIT_RECORDS to another file");
    });
    run(kTable);
    run(fmt::format("PRAGMA user_version = {}", kRecordsVersion));
  } else if (version != std::to_string(kRecordsVersion)) {
    throw Error(ErrorKind::Io,
                fmt::format("the records in {} are of version {}, and this Plait reads version {}", path_, version,
                            kRecordsVersion),
                {}, "use a newer Plait, or set PLAIT_RECORDS to another file");
  }
}

void Records::run(const std::string& sql, const std::vector<std::string>& values, const Row& row) const {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  for (int i = 0; i < std::ssize(values) && status == SQLITE_OK; ++i)
    status = sqlite3_bind_text64(prepared, i + 1, values[i].data(), values[i].size(), SQLITE_STATIC, SQLITE_UTF8);
  while (status == SQLITE_OK || status == SQLITE_ROW) {
    status = sqlite3_step(prepared);
    const unsigned char* text = status == SQLITE_ROW && row ? sqlite3_column_text(prepared, 0) : nullptr;
    if (text != nullptr) row(reinterpret_cast<const char*>(text));
  }
  if (status == SQLITE_DONE) return;
  const std::string message = fmt::format("cannot use the records in {}: {}", path_, sqlite3_errmsg(database_.get()));
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
    throw DamagedRecords(ErrorKind::Io, message, {}, "plait records clear moves that file away");
  throw Error(ErrorKind::Io, message, {}, "move that file away, or set PLAIT_RECORDS to another");
}

void Records::insert(const Record& record, const char* on_conflict) {
  std::vector<std::string> values = values_of(record.key);
  values.insert(values.end(), {record.is_winner ? "" : blake3_hex(record.trial.schedule),
                               std::string(to_string(record.trial.outcome)), to_line(record)});
  run(fmt::format("INSERT OR {} INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", on_conflict), values);
}

void Records::add(const Record& record) { insert(record, "REPLACE"); }

std::vector<Record> Records::select(const std::string& where, const std::vector<std::string>& values) const {
  std::vector<Record> found;
  run("SELECT line FROM records WHERE " + where, values, [&](std::string_view line) {
    try {
      found.push_back(record_from(line));
    } catch (const Error&) {
      return;  // one damaged row need not cost the rest
    }
  });
  return found;
}

std::vector<Record> Records::find(const Key& key, bool winners_only) const {
  std::vector<std::string> values = values_of(key);
  values.pop_back();
  return select(fmt::format("(algorithm, sizes, types, layout, target, threads, numerics) = (?, ?, ?, ?, ?, ?, ?){} "
                            "ORDER BY rowid",
                            winners_only ? " AND name = ''" : ""),
                values);
}

std::vector<Record> Records::others(const Key& key, size_t most) const {
  return select(fmt::format("target = ? AND compiler = ? AND name != '' AND (algorithm, sizes, threads) != (?, ?, ?) "
                            "ORDER BY rowid DESC LIMIT {}",
                            most),
                {key.target, key.compiler, key.algorithm, key.sizes, key.threads});
}

std::string Records::export_text() const {
  std::string text = records_heading() + "\n";
  run("SELECT line FROM records ORDER BY rowid", {}, [&](std::string_view line) { text.append(line).append("\n"); });
  return text;
}

int64_t Records::import_text(const std::string& text, const std::string& origin) {
  const std::vector<Record> records = records_from(text, origin);
  const int64_t before = sqlite3_total_changes(database_.get());
  run("BEGIN IMMEDIATE");
  try {
    for (const Record& record : records) insert(record, "IGNORE");
    run("COMMIT");
  } catch (const Error&) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
  return sqlite3_total_changes(database_.get()) - before;
}

int64_t Records::clear() {
  run("DELETE FROM records");
  const int64_t removed = sqlite3_changes(database_.get());
  run("VACUUM");
  return removed;
}

}  // namespace plait
