// What the driver asks of each family of targets.
#pragma once

#include "compile/compile.h"

namespace plait {

class Backend {
 public:
  Backend() = default;
  virtual ~Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  virtual std::unique_ptr<Executable> load(ProvedNests nests, const Target& target, const LowerOptions& options,
                                           PassTimes& times) const = 0;
  // `view` is "asm", "layouts" or the name of a pass.
  virtual std::string show(ProvedNests nests, const Target& target, const std::string& view, const std::string& symbol,
                           PassTimes& times) const = 0;
  // The contents of a file with this extension.
  virtual std::string file(const ProvedNests& nests, const Target& target, const std::string& extension,
                           const std::string& symbol, PassTimes& times) const;
  // What only the back end knows of its code, for reports. A figure that is not known is left out.
  virtual Figures figures(const ProvedNests& nests, const Target& target, PassTimes& times) const;

 protected:
  static void require_view(const Target& target, const std::string& view, const std::vector<std::string>& views);
};

const Backend& backend_for(const Target& target);
// The extension of the plainest file that holds the target's code; empty for an emulator that has none.
std::string plainest_form(const Target& target);

const Backend& cpu_backend();
const Backend& riscv_backend();
const Backend& gpu_backend();

}  // namespace plait
