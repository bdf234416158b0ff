#include "explore/page.h"

#include <fmt/format.h>

#include "explore/explorer.h"
#include "support/files.h"

namespace plait {
namespace {

constexpr const char* kMarkup =
#include "explorer/page.html.inc"
    ;
constexpr const char* kStyle =
#include "explorer/page.css.inc"
    ;
constexpr const char* kScript =
#include "explorer/elements.js.inc"
#include "explorer/page.js.inc"
#include "explorer/panels.js.inc"
#include "explorer/plots.js.inc"
    ;

}  // namespace

std::string page_html(const std::string& nonce) {
  return fmt::format(fmt::runtime(kMarkup), fmt::arg("nonce", nonce), fmt::arg("style", kStyle),
                     fmt::arg("script", kScript));
}

std::string opening_example() {
  return
#include "explorer/matmul.plait.inc"
      ;
}

std::string explored_text(const std::string& file) {
  return file.empty() ? opening_example() : read_file(file, kLargestText);
}

}  // namespace plait
