#pragma once

#include <string>

#include "graph/errors.hpp"

namespace stanc {

/// The message of the error that `action` throws, or nothing.
template <class Error = EvaluationError, class Action>
std::string complaint(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace stanc
