#include "compile/backend.h"

#include <fmt/format.h>

#include "backend/source/source_backend.h"

namespace plait {

std::string Backend::file(const ProvedNests& /*nests*/, const Target& target, const std::string& extension,
                          const std::string& /*symbol*/, PassTimes& /*times*/) const {
  throw Error(ErrorKind::Target, fmt::format("the target {} cannot be written as a .{} file", target.name, extension),
              {}, "choose another file name or target");
}

Figures Backend::figures(const ProvedNests& /*nests*/, const Target& /*target*/, PassTimes& /*times*/) const {
  return {};
}

void Backend::require_view(const Target& target, const std::string& view, const std::vector<std::string>& views) {
  if (std::ranges::count(views, view) == 0)
    throw Error(ErrorKind::Target, fmt::format("the target {} has no view called {}", target.name, view), {},
                suggest(view, views, "its views are"));
}

const Backend& backend_for(const Target& target) {
  return target.family == Family::Cpu     ? cpu_backend()
         : target.family == Family::Riscv ? riscv_backend()
                                          : gpu_backend();
}

std::string plainest_form(const Target& target) {
  if (target.family != Family::Gpu) return is_c(target) ? "c" : "o";
  using enum Gpu::Driver;
  const Gpu::Driver driver = target.gpu.driver;
  return driver == Cuda ? "ptx" : driver == Hip ? "hsaco" : driver == OpenCl ? "cl" : "";
}

}  // namespace plait
