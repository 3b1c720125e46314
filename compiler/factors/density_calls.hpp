// Which calls are of a distribution's functions, and how they come apart into rows.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "factors/trace.hpp"

namespace stanc::factors {

struct DensityName {
  std::string family;
  DensityCall::Part part;
  /// A _cdf, whose rows multiply.
  bool is_product;
};

/// Nothing unless the expression is a call of a built-in or a user's function with such a name.
std::optional<DensityName> density_name(const checked::Program& program, const checked::Expression& call);
/// Those of a built-in, a user's or a higher-order function; none for any other expression.
std::span<const checked::Expression> arguments_of(const checked::Expression& call);

/// For each argument of a built-in, whether each row has a part of its own.
std::vector<bool> cut_arguments(const checked::BuiltinCall& call, const DensityName& name);
/// The length that the cut arguments share, if there are any and they do.
std::optional<int> row_count(std::span<const Value> arguments, const std::vector<bool>& is_cut);

/// An overload of a user's function that takes one element of the variate, and of the arguments that are cut.
struct RowFunction {
  const checked::Function* function;
  std::vector<bool> is_cut;
};
std::optional<RowFunction> find_row_function(const checked::Program& program, const checked::Function& whole,
                                             std::span<const Value> arguments);

}  // namespace stanc::factors
