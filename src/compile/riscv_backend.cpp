#include "compile/backend.h"

namespace plait {

const Backend& riscv_backend() { throw Error(ErrorKind::Target, "this target has no back end"); }

}  // namespace plait
