#include "data/column_names.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include "graph/errors.hpp"
#include "io/data_formats.hpp"

namespace stanc {
namespace {

using Names = std::vector<std::string>;

/// The 3 of "y.3" or "y[3]", and the "y".
std::optional<std::pair<std::string_view, int>> split_index(std::string_view name) {
  const std::size_t mark = name.find_last_of(name.ends_with(']') ? '[' : '.');
  if (mark == name.npos) return std::nullopt;
  const char* const end = name.data() + name.size() - (name.ends_with(']') ? 1 : 0);
  int index = 0;
  if (std::from_chars(name.data() + mark + 1, end, index).ptr != end || index < 1) return std::nullopt;
  return std::pair(name.substr(0, mark), index);
}

/// Puts the columns side by side.
DataEntry joined(const DataSet& data, const std::string& variable, const Names& names) {
  const DataEntry& first = *data.find(names.front());
  const int rows = *first.table_rows, width = static_cast<int>(names.size());
  DataEntry whole{Value(Kind::Real, {rows, width}), first.source, {}, rows};
  const std::span<Real> cells = whole.value.mutable_reals();
  std::map<std::string, double> codes;
  bool has_numbers = false;
  whole.labels_are_levels = first.labels_are_levels;
  for (const std::string& level : first.labels_are_levels ? first.labels : Names())
    codes.emplace(level, codes.size());
  for (int k = 0; k < width; ++k) {
    const DataEntry& column = *data.find(names[k]);
    if (column.table_rows != rows)
      throw EvaluationError(
          fmt::format("the columns of {} differ in length: {} and {}", variable, names.front(), names[k]));
    if ((first.labels_are_levels || column.labels_are_levels) && column.labels != first.labels)
      return {{}, column.source, "its columns must have the same categories, in the same order", rows};
    const std::string problem = fmt::format("in {}, {}", names[k], column.problem);
    if (!column.problem.empty() && !column.has_gaps && column.labels.empty())
      return {{}, column.source, problem, rows};
    if (!column.problem.empty() && whole.problem.empty()) whole.problem = problem;
    whole.has_gaps |= column.has_gaps;
    for (std::size_t row = 0; const double x : as_doubles(column.value.reals())) {
      const bool is_text = !column.labels.empty() && !std::isnan(x);
      has_numbers |= column.labels.empty() && !std::isnan(x);
      cells[row++ * width + k] =
          is_text ? codes.try_emplace(column.labels[static_cast<std::size_t>(x)], codes.size()).first->second
                  : x;
    }
  }
  if (has_numbers && !codes.empty())
    return {{}, first.source, "some of its columns have numbers, and others text", rows};
  whole.labels.resize(codes.size());
  for (const auto& [label, code] : codes) whole.labels[static_cast<std::size_t>(code)] = label;
  return whole;
}

class Gatherer {
 public:
  Gatherer(const checked::Program& program, DataSet& data) : data_(data) {
    for (const checked::Statement& statement : program.block(checked::Origin::Data))
      declared_.push_back(&program.globals[*checked::declared_by(statement)]);
    for (std::string& name : data.names()) {
      if (data.table_rows(name)) columns_.push_back(std::move(name));
    }
  }

  void gather() {
    for (const checked::Variable* variable : declared_) {
      const int rank = rank_of_variable(*variable);
      if (data_.contains(variable->name) || rank == 0 || rank > 2) continue;
      if (const Names names = rank == 1 ? find_one(*variable) : find_several(*variable); !names.empty())
        data_.replace(variable->name,
                      rank == 1 ? *data_.find(names.front()) : joined(data_, variable->name, names));
    }
  }

 private:
  static int rank_of_variable(const checked::Variable& variable) {
    return variable.type.array_rank + rank_of(variable.type.kind);
  }

  /// Whether the name is the variable's but for case, and no other variable has as good a claim to it.
  bool resembles(std::string_view name, const checked::Variable& variable) const {
    return boost::iequals(name, variable.name) &&
           std::ranges::none_of(declared_, [&](const checked::Variable* other) {
             return other != &variable && rank_of_variable(*other) == rank_of_variable(variable) &&
                    boost::iequals(name, other->name) &&
                    (name == other->name || !data_.contains(other->name));
           });
  }

  [[noreturn]] static void refuse(const checked::Variable& variable, const std::string& one,
                                  const std::string& other) {
    throw EvaluationError(fmt::format("the columns {} and {} could both fill {}. Rename one", excerpt(one),
                                      excerpt(other), variable.name));
  }

  Names find_one(const checked::Variable& variable) const {
    Names names;
    std::ranges::copy_if(columns_, std::back_inserter(names),
                         [&](const std::string& name) { return resembles(name, variable); });
    if (names.size() > 1) refuse(variable, names[0], names[1]);
    return names;
  }

  Names find_several(const checked::Variable& variable) const {
    std::map<int, std::string> by_index;
    for (const bool is_exact : {true, false}) {
      for (const std::string& name : columns_) {
        const auto parts = split_index(name);
        if (!parts || !(is_exact ? parts->first == variable.name : resembles(parts->first, variable)))
          continue;
        if (!by_index.try_emplace(parts->second, name).second)
          refuse(variable, by_index[parts->second], name);
      }
      if (!by_index.empty()) break;
    }
    Names names;
    for (const auto& [index, name] : by_index) {
      if (names.push_back(name); index != std::ssize(names))
        throw EvaluationError(fmt::format("there is a column {}, but none for {}[, {}]", excerpt(name),
                                          variable.name, names.size()));
    }
    return names;
  }

  DataSet& data_;
  std::vector<const checked::Variable*> declared_;
  Names columns_;
};

}  // namespace

void gather_columns(const checked::Program& program, DataSet& data) { Gatherer(program, data).gather(); }

}  // namespace stanc
