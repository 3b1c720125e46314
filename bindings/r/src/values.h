// Between R's values and those of the C++ interface.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <cpp11.hpp>
#include <mini_stanc_commands.hpp>

namespace ministanc {

std::vector<std::string> texts_of(SEXP strings);
/// From a named character vector.
std::map<std::string, std::string> settings_of(SEXP strings);
std::span<const double> reals_of(SEXP doubles);
/// From the lists that as_array() makes in R.
mini_stanc::Array array_of(SEXP array);
mini_stanc::Arrays arrays_of(SEXP arrays);
/// From the names of the columns, and for each chain a list of its settings and a list of its columns.
mini_stanc::Draws draws_of(SEXP columns, SEXP chains);

cpp11::sexp to_r(const std::map<std::string, std::string>& settings);
cpp11::sexp to_r(const mini_stanc::Array& array);
/// The names of the columns in both styles, and the variables with their sizes and columns.
cpp11::sexp layout_to_r(std::span<const std::string> columns,
                        const std::map<std::string, std::string>& settings);
/// The layout, and for each chain its settings and a vector for each column, with any saved warmup first.
cpp11::sexp to_r(mini_stanc::Draws draws);

}  // namespace ministanc
