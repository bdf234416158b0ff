// The text that is built into the explorer.
#pragma once

#include <string>

namespace plait {

// The whole page. Only styles and scripts that carry `nonce` may run in it.
std::string page_html(const std::string& nonce);
std::string opening_example();

}  // namespace plait
