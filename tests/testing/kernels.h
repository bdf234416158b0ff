// Kernels from text, for tests.
#pragma once

#include <string>

#include "compile/compile.h"
#include "support/error.h"

namespace plait {

// The text's last kernel, proved under its schedule `s`, or under naive if it has none.
struct Proved {
  explicit Proved(const std::string& text, const SizeValues& known = {}, const Bindings& bindings = {});

  [[nodiscard]] const Nest& nest() const { return nests.back().second; }
  [[nodiscard]] Nest lowered(const std::string& target, const std::string& last_pass = "") const;
  [[nodiscard]] std::unique_ptr<Executable> compiled(const LowerOptions& options = {}) const;
  // How a call on random, guarded arrays differs from the interpreter's; empty if it does not.
  [[nodiscard]] std::string difference(const Executable& executable, const SizeValues& sizes) const;
  // The points that a stage computes in one call. The sizes must be known.
  [[nodiscard]] int64_t points_of(const std::string& stage, const SizeValues& sizes) const;

  Algorithm algorithm;
  ProvedNests nests;
};

// What proving the text throws. If it is accepted, that is an internal error which says so.
Error error_of(const std::string& text, const SizeValues& known = {}, const Bindings& bindings = {});

// The message, notes and hint, without the source line.
std::string explanation_of(const Error& error);

}  // namespace plait
