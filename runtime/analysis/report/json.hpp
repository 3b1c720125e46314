// The numbers of a page, as compact JSON.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/diagnostics.hpp"
#include "io/stan_csv.hpp"

namespace stanc::report {

/// Names, each with its value in JSON.
using Members = std::vector<std::pair<std::string_view, std::string>>;

std::string object(const Members& members);
std::string list(std::span<const std::string> items);
std::string texts(std::span<const std::string> items);
/// Null for what cannot be plotted.
std::string number(double value, int digits = StanCsvWriter::kDefaultDigits);
/// Every `stride`th value.
std::string numbers(std::span<const double> values, std::size_t stride = 1);
std::string counts(std::span<const std::size_t> values);
std::string findings_json(std::span<const Finding> findings);

/// The significant digits that show `value` to about a thousandth of `spread`.
int resolving_digits(double value, double spread);
/// The smallest step that leaves at most `most` of `count`.
std::size_t stride_for(std::size_t count, std::size_t most);

}  // namespace stanc::report
