// Draws in memory, and the names of their columns.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stanc {

/// Rows of one chain, each with a value for every column of its Draws.
struct Chain {
  std::vector<double> values;
  /// Saved warmup rows, if they were asked for.
  std::vector<double> warmup = {};
  /// The "# key = value" comments of its file, and "sampling_seconds" from its times. Diagnostics use
  /// "max_depth" and "delta".
  std::map<std::string, std::string> settings = {};

  /// A setting's value, or `fallback` if it has none that is a number.
  double number(const std::string& key, double fallback) const;
};

struct Draws {
  /// As in Stan CSV: "lp__", "theta.2.1".
  std::vector<std::string> columns;
  std::vector<Chain> chains;

  std::size_t rows(const Chain& chain) const {
    return columns.empty() ? 0 : chain.values.size() / columns.size();
  }
  /// The length of the shortest chain; analyses leave out the rows beyond it.
  std::size_t common_rows() const;
  std::optional<std::size_t> find(std::string_view column) const;
  /// A column's first common_rows() draws of each chain, chain after chain.
  std::vector<double> column(std::size_t index) const;
};

/// "theta.2.1" as people write it, "theta[2,1]".
std::string display_name(std::string_view column);
/// The "theta" of "theta.2.1".
std::string_view variable_of(std::string_view column);
/// Whether the column is the algorithm's own, such as "lp__" or "divergent__".
inline bool is_diagnostic(std::string_view column) { return column.ends_with("__"); }

/// The columns that `variables` name, as "theta", "theta[2]", "theta[2,1]" or "theta.2.1", in the order
/// asked. With no variables: lp__ and the model's columns. Throws std::invalid_argument for a name that
/// matches nothing.
std::vector<std::size_t> select_columns(std::span<const std::string> columns,
                                        std::span<const std::string> variables);
/// The names in lists such as "mu,L[2,1]", also where a list was split within its brackets.
std::vector<std::string> split_variables(std::span<const std::string> lists);

}  // namespace stanc
