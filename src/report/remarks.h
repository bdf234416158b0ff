// Where a hot statement runs without lanes or without threads, and why.
#pragma once

#include <string>
#include <vector>

#include "ir/nest.h"
#include "support/json.h"
#include "target/target.h"

namespace plait {

struct Remark {
  std::string kind;  // "no_lanes" or "no_threads"
  std::string stage;
  Span where;
  std::string reason;

  // As in "blur.plait:7: across has no lanes: ...".
  [[nodiscard]] std::string text() const;
};

// There are none but for CPUs.
std::vector<Remark> remarks_on(const Nest& nest, const Target& target);

Json describe_remarks(const std::vector<Remark>& remarks);

}  // namespace plait
