// The table that describes a posterior, variable by variable.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "io/draws.hpp"

namespace stanc {

class FitFiles;

struct Category {
  /// Its digits, or its label.
  std::string value;
  double share;
};

/// As the R package posterior defines them (Vehtari et al. 2021). What is undefined, such as the R-hat of a
/// constant, is NaN.
struct VariableSummary {
  /// The Stan CSV name.
  std::string column;
  double mean = 0;
  double mcse = 0;
  double sd = 0;
  std::vector<double> quantiles;
  double ess_bulk = 0;
  double ess_tail = 0;
  double rhat = 0;
  /// The median absolute deviation, scaled to be the sd of a normal.
  double mad = 0;
  /// Such as "a[forest]", if an index has a label.
  std::string label = {};
  /// Of an int parameter: each value that was drawn, the most frequent first.
  std::vector<Category> categories = {};
  /// Of a count: the share of draws at its upper bound.
  double share_at_limit = 0;

  /// The label, or else as display_name() gives it.
  std::string name() const { return label.empty() ? display_name(column) : label; }
  /// "2 (93%), 1 (7%)"
  std::string describe_categories() const;

  /// The numbers from mean to rhat, in order.
  std::vector<double> statistics() const;
};

struct Summary {
  std::vector<double> probabilities;
  std::vector<VariableSummary> variables;
  std::size_t chains = 0;
  std::size_t draws_per_chain = 0;
};

struct SummaryOptions {
  std::vector<double> probabilities = {0.025, 0.25, 0.5, 0.75, 0.975};
  int threads = 1;
};

/// `columns` are positions in draws.columns; see select_columns().
Summary summarise(const Draws& draws, std::span<const std::size_t> columns,
                  const SummaryOptions& options = {});
/// The same in bounded memory.
Summary summarise(FitFiles& files, std::span<const std::size_t> columns, const SummaryOptions& options = {});

std::string format_table(const Summary& summary);
/// For draws that are not a Markov chain: the table without measures of convergence, or a lone draw's values.
std::string format_estimates(const Summary& summary);
std::string format_csv(const Summary& summary);
std::string format_json(const Summary& summary);

/// Those of `columns` that a table of at most `max_rows` rows shows: long variables give only their first
/// elements. 0 means no limit.
std::vector<std::size_t> abridge(std::span<const std::string> names, std::span<const std::size_t> columns,
                                 std::size_t max_rows);

}  // namespace stanc
