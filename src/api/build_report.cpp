// The report holds no times, so that the same request always gives the same bytes.
#include <nlohmann/json.hpp>

#include "api/build.h"
#include "ir/print.h"

namespace plait {
namespace {

using Document = nlohmann::ordered_json;

Document describe(const Parameter& parameter, const Buffers& buffers) {
  Document result = {{"name", parameter.name}, {"type", std::string(to_string(parameter.scalar))}};
  if (parameter.kind != Parameter::Kind::Array) {
    result["role"] = parameter.kind == Parameter::Kind::Size ? "size" : "scalar";
    return result;
  }
  const Buffer& array = buffers.at(parameter.name);
  result["role"] = array.kind == BufferKind::Input ? "input" : array.kind == BufferKind::Output ? "output" : "inout";
  result["shape"] = Document::array();
  for (const Expr& extent : array.extents) result["shape"].push_back(to_string(extent));
  return result;
}

}  // namespace

std::string Build::report() const {
  Document report = {{"plait", PLAIT_VERSION},       {"kernel", request.kernel}, {"symbol", request.symbol},
                     {"schedule", request.schedule}, {"sizes", request.sizes},   {"bindings", request.bindings},
                     {"exact", algorithm.exact},     {"libraries", libraries()}};
  for (const Parameter& parameter : algorithm.signature.parameters)
    report["parameters"].push_back(describe(parameter, algorithm.buffers));
  for (const auto& [target, scheduled] : versions) {
    report["targets"].push_back({{"name", target.name},
                                 {"facts", target.facts()},
                                 {"schedule_text", schedule_text(scheduled.variants, "edited", request.kernel)},
                                 {"notes", scheduled.notes}});
  }
  return report.dump(2, ' ', false, Document::error_handler_t::replace) + "\n";
}

}  // namespace plait
