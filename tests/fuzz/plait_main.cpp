// Source text, through to typed algorithms and lists of directives.
#include "fuzz/fuzz.h"
#include "lang/elaborate.h"
#include "lang/schedule_text.h"
#include "target/target.h"

void plait::try_input(const std::string& bytes) {
  static const auto kFacts = target_named("x86-64-v3", 2).facts();
  // An import would read whatever file of this machine it named.
  if (bytes.find("import") != std::string::npos) return;
  const Module module = parse_module(bytes);
  const syntax::Kernel& kernel = module.kernel("");
  const Algorithm algorithm = elaborate(module, kernel, {}, {});
  for (const std::string& name : module.schedules_of(kernel.name))
    may_refuse([&] { bind_schedule(module, algorithm, name, {}, kFacts); });
  SizeValues known;
  for (const Size& size : algorithm.signature.sizes) known[size.name] = int64_t{1} << (bytes.size() % 49);
  elaborate(module, kernel, known, {});
}
