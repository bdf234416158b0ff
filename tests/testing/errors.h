// Matching the errors that Plait throws.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "support/error.h"

namespace plait {

// EXPECT_THAT([] { ... }, fails_with(ErrorKind::Input, "cut off")) looks for the text in the message and the hint.
MATCHER_P2(fails_with, kind, cause, "throws a " + std::string(to_string(kind)) + " error with '" + cause + "'") {
  try {
    arg();
  } catch (const Error& error) {
    *result_listener << "it throws a " << to_string(error.kind) << " " << error.render();
    return error.kind == kind && (error.message + "\n" + error.hint).find(cause) != std::string::npos;
  }
  *result_listener << "it throws nothing";
  return false;
}

}  // namespace plait
