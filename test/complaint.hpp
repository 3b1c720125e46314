#pragma once

#include <string>

#include "graph/errors.hpp"

namespace stanc {

/// The message of the error that `action` throws, or nothing.
template <class Action>
std::string complaint(const Action& action) {
  try {
    action();
  } catch (const EvaluationError& error) {
    return error.what();
  }
  return "";
}

}  // namespace stanc
