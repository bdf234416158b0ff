#include "tune/trial.h"

#include <fmt/format.h>

#include "support/error.h"

namespace plait {

std::string Limits::breach(const Numbers& figures) const {
  std::vector<std::string> known;
  for (const auto& [name, figure] : figures) known.push_back(name);
  std::string first;
  for (const Numbers* bounds : {&most, &least}) {
    for (const auto& [name, bound] : *bounds) {
      if (!figures.contains(name))
        throw Error(ErrorKind::Input, "this target's reports have no figure called " + name, {},
                    known.empty() ? "" : suggest(name, known, "they have"));
      const int64_t figure = figures.at(name);
      if (first.empty() && (bounds == &most ? figure > bound : figure < bound))
        first = fmt::format("{} is {}, {} than {}", name, figure, bounds == &most ? "more" : "less", bound);
    }
  }
  return first;
}

}  // namespace plait
