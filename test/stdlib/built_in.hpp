// Calls built-ins by name, as a program would.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "complaint.hpp"
#include "graph/errors.hpp"
#include "registry/registry.hpp"

namespace stanc {

using Numbers = std::vector<double>;

inline Value whole(int n) { return Value::integer(n); }
inline Value real(Real x) { return x; }
inline Value ints(const std::vector<Real>& x) { return {Kind::Int, {static_cast<int>(x.size())}, x}; }

/// Calls the overload whose types are exactly those of the arguments.
inline Value built_in(const std::string& name, const std::vector<Value>& arguments) {
  for (const Overload& overload : standard_library().overloads(name)) {
    if (std::ranges::equal(overload.signature.arguments, arguments, {}, {}, type_of))
      return (*overload.implementation)({arguments, overload.signature.result});
  }
  throw std::invalid_argument("no such overload of " + name);
}

/// The result's numbers, in storage order.
inline Numbers numbers(const std::string& name, const std::vector<Value>& arguments) {
  const Value result = built_in(name, arguments);
  const std::span<const double> doubles = as_doubles(result.reals());
  return {doubles.begin(), doubles.end()};
}

inline double number(const std::string& name, const std::vector<Value>& arguments) {
  return numbers(name, arguments).at(0);
}

struct Case {
  const char* name;
  std::vector<Value> arguments;
  Numbers expected = {};
};

inline void expect_results(const std::vector<Case>& cases) {
  for (const auto& [name, arguments, expected] : cases) EXPECT_EQ(numbers(name, arguments), expected) << name;
}

inline void expect_refusals(const std::vector<Case>& cases) {
  for (const Case& bad : cases) EXPECT_THROW(built_in(bad.name, bad.arguments), EvaluationError) << bad.name;
}

template <class Action>
void expect_complaint(const std::string& words, const Action& action) {
  const std::string message = complaint(action);
  EXPECT_NE(message.find(words), std::string::npos)
      << "it should mention '" << words << "', but said: " << message;
}

}  // namespace stanc
