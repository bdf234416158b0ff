// The commands on what Plait keeps between runs: cache and records.
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/tuning.h"
#include "compile/code_cache.h"
#include "support/files.h"
#include "tune/records.h"

namespace plait {
namespace {

constexpr size_t kLargestExport = size_t{1} << 30;

// A damaged file is kept under another name, for it may be one that PLAIT_RECORDS names by mistake.
Reply clear_records(const std::string& path) {
  try {
    const int64_t removed = Records(path).clear();
    return {fmt::format("Removed {} records from {}.\n", removed, path), {{"removed", removed}}};
  } catch (const DamagedRecords&) {
    std::string aside = path + ".damaged";
    std::error_code failure;
    for (int n = 2; std::filesystem::exists(aside, failure); ++n) aside = fmt::format("{}.damaged{}", path, n);
    std::filesystem::rename(path, aside, failure);
    if (failure) throw Error(ErrorKind::Io, fmt::format("cannot move {} away: {}", path, failure.message()));
    std::filesystem::rename(path + "-journal", aside + "-journal", failure);
    return {fmt::format("{} was damaged, and is now {}. There are no records.\n", path, aside),
            {{"removed", int64_t{0}}, {"set_aside", aside}}};
  }
}

}  // namespace

Reply cache_command(const std::string& action) {
  const CodeCache cache = CodeCache::of_user();
  const int64_t removed = action == "clear" ? cache.clear() : 0;
  if (!cache.why_off().empty() && removed == 0)
    return {fmt::format("The cache is off: {}.\n", cache.why_off()), {{"off", cache.why_off()}}};
  if (action == "clear")
    return {fmt::format("Removed {} entries from {}.\n", removed, cache.folder()), {{"removed", removed}}};
  const bool verifies = action == "verify";
  Rows rows;
  Json::List entries;
  int64_t bytes = 0;
  int64_t faulty = 0;
  for (const CodeCache::Entry& entry : verifies ? cache.verify() : cache.list()) {
    const bool is_sound = entry.fault.empty();
    bytes += entry.bytes;
    faulty += is_sound ? 0 : 1;
    if (!verifies || !is_sound)
      rows.push_back({entry.key.substr(0, 12), is_sound ? entry.label : entry.fault,
                      bytes_text(static_cast<double>(entry.bytes))});
    entries.emplace_back(Json::Object{{"key", entry.key},
                                      {"label", entry.label},
                                      {"bytes", entry.bytes},
                                      {"fault", is_sound ? Json(nullptr) : Json(entry.fault)}});
  }
  const CodeCache::Counts counts = cache.counts();
  const double hit_rate =
      static_cast<double>(counts.hits) / static_cast<double>(std::max<int64_t>(counts.hits + counts.misses, 1));
  std::string text = table(rows, 2);
  if (verifies)
    text += fmt::format("{} entries are sound, and {} were set aside.\n", std::ssize(entries) - faulty, faulty);
  if (!verifies)
    text += fmt::format("{} entries take {} of {} in {}.\n", entries.size(), bytes_text(static_cast<double>(bytes)),
                        bytes_text(static_cast<double>(cache.most_bytes())), cache.folder());
  text += fmt::format("Since the cache was last cleared: {} hits, {} misses ({:.0f}% hits), {} set aside.\n",
                      counts.hits, counts.misses, 100 * hit_rate, counts.set_aside);
  return {text,
          {{"folder", cache.folder()},
           {"bytes", bytes},
           {"most_bytes", cache.most_bytes()},
           {"hits", counts.hits},
           {"misses", counts.misses},
           {"hit_rate", hit_rate},
           {"set_aside", counts.set_aside},
           {"entries", entries}}};
}

Reply records_command(const std::string& action, const std::string& file) {
  const std::string path = Records::user_path();
  if (path.empty()) throw Error(ErrorKind::Io, "there are no records to use", {}, "set PLAIT_RECORDS to a file");
  if (action == "clear") return clear_records(path);
  Records records(path);
  if (action == "import") {
    const int64_t added = records.import_text(read_file(file, kLargestExport), file);
    return {fmt::format("Added {} records to {}.\n", added, path), {{"added", added}}};
  }
  const std::string text = records.export_text();
  if (file.empty()) return {text, {{"text", text}}};
  if (std::error_code ignored; std::filesystem::equivalent(file, path, ignored))
    throw UsageError{file + " is the database itself", "give the export a name of its own"};
  write_file(file, {text});
  const int64_t count = std::ranges::count(text, '\n') - 1;
  return {fmt::format("Wrote {} records to {}.\n", count, file), {{"records", count}}};
}

}  // namespace plait
