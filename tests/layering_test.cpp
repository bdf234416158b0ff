// Keeps the includes between folders pointing one way, and the heavy libraries each in one folder.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace plait {
namespace {

namespace fs = std::filesystem;

// A folder may include those in its own row and the rows above.
std::optional<size_t> row_of(const std::string& path) {
  static const std::vector<std::vector<std::string>> rows = {
      {"include/plait/"},
      {"src/support/"},
      {"src/runtime/"},
      {"src/target/", "src/layout/"},
      {"src/ir/"},
      {"src/symbolic/"},
      {"src/lang/"},
      {"src/poly/"},
      {"src/normalize/"},
      {"src/schedule/"},
      {"src/lower/"},
      {"src/model/"},
      {"src/backend/"},
      {"src/report/", "src/compile/"},
      {"src/autoschedule/", "src/tune/"},
      {"src/api/", "src/cli/", "src/explore/"},
  };
  for (size_t row = 0; row < rows.size(); ++row) {
    if (std::ranges::any_of(rows[row], [&](const std::string& folder) { return path.starts_with(folder); })) return row;
  }
  return std::nullopt;
}

// What is wrong with `line` standing in `file`; empty if nothing is.
std::string judge(const std::string& file, const std::string& line) {
  const size_t directive = line.find_first_not_of("# \t");
  if (line.find('#') >= directive || line.compare(directive, 7, "include") != 0) return "";
  const size_t opener = line.find_first_of("<\"");
  const std::string header = line.substr(opener + 1, line.find_first_of(">\"", opener + 1) - opener - 1);
  if (header.starts_with("isl/")) return file.starts_with("src/poly/") ? "" : "only src/poly may include isl";
  if (header.starts_with("llvm/ADT/") || header.starts_with("llvm/Support/")) return "";
  if (header.starts_with("llvm/TargetParser/") && file.starts_with("src/target/")) return "";
  if (header.starts_with("llvm/") || header.starts_with("llvm-c/") || header.starts_with("lld/")) {
    return file.starts_with("src/backend/llvm/") ? ""
                                                 : "only src/backend/llvm may include more of LLVM than its utilities";
  }
  if (header.find("..") != std::string::npos) return "name headers from src/ or include/";
  const std::optional<size_t> row = row_of((header.starts_with("plait/") ? "include/" : "src/") + header);
  return row > row_of(file) ? "the header belongs to a later layer" : "";
}

TEST(Layering, EverySourceKeepsToItsLayer) {
  const fs::path root = PLAIT_SOURCE_DIR;
  int files = 0;
  for (const char* top : {"include", "src"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / top)) {
      if (!entry.is_regular_file()) continue;
      ++files;
      const std::string file = entry.path().lexically_relative(root).string();
      EXPECT_TRUE(row_of(file)) << file << " is in no layer";
      std::ifstream text(entry.path());
      for (std::string line; std::getline(text, line);) EXPECT_EQ(judge(file, line), "") << file << ": " << line;
    }
  }
  EXPECT_GT(files, 10);
}

TEST(Layering, BreachesAreCaught) {
  EXPECT_EQ(judge("src/ir/a.cpp", R"(#include "support/error.h")"), "");
  EXPECT_EQ(judge("src/report/a.cpp", R"(#include "compile/driver.h")"), "");
  EXPECT_EQ(judge("src/poly/a.cpp", "#include <isl/set.h>"), "");
  EXPECT_EQ(judge("src/ir/a.cpp", R"(#include "lang/parser.h")"), "the header belongs to a later layer");
  EXPECT_EQ(judge("include/plait/a.h", R"(#  include "ir/expr.h")"), "the header belongs to a later layer");
  EXPECT_EQ(judge("src/ir/a.cpp", R"(#include "../lang/parser.h")"), "name headers from src/ or include/");
  EXPECT_EQ(judge("src/lower/a.cpp", "#include <isl/set.h>"), "only src/poly may include isl");
  EXPECT_EQ(judge("src/backend/source/a.h", "#include <llvm/IR/Module.h>"),
            "only src/backend/llvm may include more of LLVM than its utilities");
}

}  // namespace
}  // namespace plait
