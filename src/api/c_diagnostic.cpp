#include "api/boundary.h"

struct plait_diagnostic {
  const char* kind;
  std::string text;
};

namespace plait {
namespace {

// Stands in when there is no memory for another. Its text is short enough to need none.
plait_diagnostic out_of_memory{"limit", "out of memory"};
plait_diagnostic interrupted{"interrupted", "interrupted"};

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {ErrorKind::Internal, error.what(), {}, "this is a bug in Plait; please report it"};
  }
}

}  // namespace

void report_exception(plait_diagnostic** diagnostic) noexcept {
  if (diagnostic == nullptr) return;
  try {
    const Error error = current_error();
    std::string text = error.render();
    text.pop_back();
    *diagnostic = new plait_diagnostic{to_string(error.kind).data(), std::move(text)};
  } catch (const Interrupted&) {
    *diagnostic = &interrupted;
  } catch (...) {
    *diagnostic = &out_of_memory;
  }
}

}  // namespace plait

const char* plait_diagnostic_kind(const plait_diagnostic* diagnostic) {
  return diagnostic == nullptr ? "" : diagnostic->kind;
}

const char* plait_diagnostic_text(const plait_diagnostic* diagnostic) {
  return diagnostic == nullptr ? "" : diagnostic->text.c_str();
}

void plait_diagnostic_free(plait_diagnostic* diagnostic) {
  if (diagnostic != &plait::out_of_memory && diagnostic != &plait::interrupted) delete diagnostic;
}
