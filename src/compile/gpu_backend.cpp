#include "compile/backend.h"

namespace plait {

const Backend& gpu_backend() { throw Error(ErrorKind::Target, "this target has no back end"); }

}  // namespace plait
