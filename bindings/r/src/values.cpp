#include "values.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace ministanc {

using namespace cpp11::literals;
using mini_stanc::Array;

namespace {

/// So many columns are turned at a time, so that their cache lines are read and written whole.
constexpr std::size_t kColumnsAtATime = 16;

cpp11::sexp chain_to_r(const mini_stanc::Chain& chain, std::size_t width, std::size_t warmup,
                       std::size_t draws) {
  cpp11::writable::list columns(static_cast<R_xlen_t>(width));
  cpp11::writable::doubles means(static_cast<R_xlen_t>(width));
  const SEXP list = columns;
  cpp11::unwind_protect([&] {
    for (std::size_t column = 0; column < width; ++column)
      SET_VECTOR_ELT(list, static_cast<R_xlen_t>(column),
                     Rf_allocVector(REALSXP, static_cast<R_xlen_t>(warmup + draws)));
  });
  for (std::size_t first = 0; first < width; first += kColumnsAtATime) {
    const std::size_t count = std::min(kColumnsAtATime, width - first);
    std::array<double*, kColumnsAtATime> to{};
    std::array<double, kColumnsAtATime> totals{};
    for (std::size_t k = 0; k < count; ++k) to[k] = REAL(VECTOR_ELT(list, static_cast<R_xlen_t>(first + k)));
    for (std::size_t row = 0; row < warmup + draws; ++row) {
      const double* from =
          row < warmup ? &chain.warmup[row * width + first] : &chain.values[(row - warmup) * width + first];
      if (row == warmup) totals = {};
      for (std::size_t k = 0; k < count; ++k) totals[k] += to[k][row] = from[k];
    }
    for (std::size_t k = 0; k < count; ++k) REAL(means)[first + k] = totals[k] / static_cast<double>(draws);
  }
  return cpp11::writable::list(
      {"settings"_nm = to_r(chain.settings), "columns"_nm = columns, "means"_nm = means});
}

std::vector<int> ints_of(std::span<const std::size_t> sizes, int offset = 0) {
  std::vector<int> ints;
  for (const std::size_t size : sizes) ints.push_back(static_cast<int>(size) + offset);
  return ints;
}

}  // namespace

std::vector<std::string> texts_of(SEXP strings) { return cpp11::as_cpp<std::vector<std::string>>(strings); }

std::map<std::string, std::string> settings_of(SEXP strings) {
  const cpp11::strings values(strings);
  const cpp11::strings names = values.names();
  std::map<std::string, std::string> settings;
  for (R_xlen_t k = 0; k < values.size(); ++k) settings.emplace(names[k], values[k]);
  return settings;
}

std::span<const double> reals_of(SEXP doubles) {
  const cpp11::doubles checked(doubles);
  return {REAL_RO(doubles), static_cast<std::size_t>(checked.size())};
}

Array array_of(SEXP array) {
  const cpp11::list parts(array);
  const cpp11::integers shape(parts["shape"]);
  const std::span<const double> values = reals_of(parts["values"]);
  Array converted{.values = {values.begin(), values.end()},
                  .number = static_cast<mini_stanc::Number>(cpp11::as_cpp<int>(parts["number"])),
                  .labels = texts_of(parts["labels"]),
                  .labels_are_levels = cpp11::as_cpp<bool>(parts["labels_are_levels"]),
                  .nan_is_missing = cpp11::as_cpp<bool>(parts["nan_is_missing"]),
                  .is_column = cpp11::as_cpp<bool>(parts["is_column"])};
  for (const int size : shape) converted.shape.push_back(size);
  for (const SEXP field : cpp11::list(parts["fields"])) converted.fields.push_back(array_of(field));
  return converted;
}

mini_stanc::Arrays arrays_of(SEXP arrays) {
  const cpp11::list values(arrays);
  mini_stanc::Arrays converted;
  for (R_xlen_t k = 0; k < values.size(); ++k) converted.emplace(values.names()[k], array_of(values[k]));
  return converted;
}

mini_stanc::Draws draws_of(SEXP columns, SEXP chains) {
  mini_stanc::Draws draws{texts_of(columns)};
  const std::size_t width = draws.columns.size();
  for (const SEXP given : cpp11::list(chains)) {
    const cpp11::list parts(given), vectors(parts["columns"]);
    const auto skipped = static_cast<std::size_t>(cpp11::as_cpp<int>(parts["warmup"]));
    const std::size_t rows = reals_of(vectors.at(R_xlen_t{0})).size();
    mini_stanc::Chain& chain = draws.chains.emplace_back();
    chain.settings = settings_of(parts["settings"]);
    chain.values.resize((rows - std::min(rows, skipped)) * width);
    for (std::size_t column = 0; column < width; ++column) {
      const std::span<const double> values = reals_of(vectors.at(static_cast<R_xlen_t>(column)));
      if (values.size() != rows) throw mini_stanc::Error("the fit's columns differ in length");
      for (std::size_t row = skipped; row < rows; ++row)
        chain.values[(row - skipped) * width + column] = values[row];
    }
  }
  return draws;
}

cpp11::sexp to_r(const std::map<std::string, std::string>& settings) {
  cpp11::writable::strings keys(std::ssize(settings)), values(std::ssize(settings));
  for (R_xlen_t k = 0; const auto& [key, value] : settings) {
    keys[k] = key;
    values[k++] = value;
  }
  values.names() = keys;
  return values;
}

cpp11::sexp to_r(const Array& array) {
  cpp11::writable::list fields(std::ssize(array.fields));
  for (R_xlen_t k = 0; const Array& field : array.fields) fields[k++] = to_r(field);
  return cpp11::writable::list({"shape"_nm = ints_of(array.shape), "values"_nm = array.values,
                                "number"_nm = static_cast<int>(array.number), "fields"_nm = fields});
}

cpp11::sexp layout_to_r(std::span<const std::string> columns,
                        const std::map<std::string, std::string>& settings) {
  std::vector<std::string> elements, names;
  for (const std::string& column : columns) elements.push_back(mini_stanc::element_name(column));
  const std::vector<mini_stanc::Variable> variables = mini_stanc::variables_of(columns, settings);
  cpp11::writable::list dims(std::ssize(variables)), positions(std::ssize(variables));
  for (R_xlen_t k = 0; const mini_stanc::Variable& variable : variables) {
    std::vector<std::size_t> sizes, order = variable.columns;
    for (const auto& axis : variable.axes) sizes.push_back(axis.size);
    if (variable.number == mini_stanc::Number::Complex) {
      // In a stanfit, the part is the last index.
      sizes.push_back(2);
      for (std::size_t at = 0; at < order.size(); ++at)
        order[at / 2 + at % 2 * (order.size() / 2)] = variable.columns[at];
    }
    names.push_back(variable.name);
    dims[k] = cpp11::as_sexp(ints_of(sizes));
    positions[k++] = cpp11::as_sexp(ints_of(order, 1));
  }
  dims.names() = names;
  positions.names() = names;
  return cpp11::writable::list({"columns"_nm = std::vector(columns.begin(), columns.end()),
                                "elements"_nm = elements, "dims"_nm = dims, "positions"_nm = positions});
}

cpp11::sexp to_r(mini_stanc::Draws draws) {
  if (draws.chains.empty()) return R_NilValue;
  const bool has_warmup = draws.chains.front().settings["method"] == "sample";
  const std::size_t warmup = has_warmup ? draws.rows(mini_stanc::Draws::Part::Warmup) : 0,
                    rows = draws.rows();
  const cpp11::sexp layout = layout_to_r(draws.columns, draws.chains.front().settings);
  cpp11::writable::list chains(std::ssize(draws.chains));
  for (R_xlen_t k = 0; mini_stanc::Chain & chain : draws.chains)
    chains[k++] = chain_to_r(std::exchange(chain, {}), draws.columns.size(), warmup, rows);
  return cpp11::writable::list({"layout"_nm = layout, "chains"_nm = chains,
                                "warmup"_nm = static_cast<int>(warmup), "rows"_nm = static_cast<int>(rows)});
}

}  // namespace ministanc
