// Where Plait keeps things between runs.
#pragma once

#include <string>

namespace plait {

// Empty if it is not set.
std::string environment_variable(const char* name);

// Plait's folders under the XDG directories. They need not exist, and are empty if the user has no home.
std::string cache_folder();
std::string data_folder();

// Makes a folder and those above it, each for the user alone. Returns whether it is there now.
bool make_private_folder(const std::string& path);

}  // namespace plait
