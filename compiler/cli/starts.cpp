#include "cli/starts.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

#include "cli/caller.hpp"
#include "cli/fit_loader.hpp"
#include "cli/fitted_points.hpp"
#include "cli/inputs.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "eval/bound_program.hpp"
#include "eval/sizes.hpp"
#include "graph/errors.hpp"
#include "graph/plain_evaluator.hpp"
#include "io/numbers.hpp"
#include "io/stan_csv_reader.hpp"

namespace stanc {
namespace {

/// A CSV file without Stan's head is a table of values.
bool is_fit(const std::string& argument) {
  if (argument == "pathfinder" || parse_number(argument)) return false;
  if (is_held_fit(argument)) return true;
  if (const Caller* caller = Caller::current(); caller != nullptr && caller->data.contains(argument))
    return false;
  if (std::filesystem::is_directory(argument)) return true;
  return argument.ends_with(".csv") && std::filesystem::is_regular_file(argument) &&
         StanCsvReader(argument).settings().contains("method");
}

void drop_rows_not_finite(Draws& draws) {
  const std::size_t width = draws.columns.size();
  for (Chain& chain : draws.chains) {
    std::vector<double> kept;
    for (Doubles rest = chain.values; !rest.empty(); rest = rest.subspan(width)) {
      if (std::ranges::all_of(rest.first(width), [](double x) { return std::isfinite(x); }))
        std::ranges::copy(rest.first(width), std::back_inserter(kept));
    }
    chain.values = std::move(kept);
  }
  std::erase_if(draws.chains, [](const Chain& chain) { return chain.values.empty(); });
}

/// The last row first, and then rows far apart, each once.
std::size_t row_in_turn(std::size_t turn, std::size_t rows) {
  std::size_t stride = rows * 3 / 8;
  while (std::gcd(stride, rows) != 1) ++stride;
  return rows - 1 - turn * stride % rows;
}

/// A data file gives a complex number as a pair.
Value as_in_a_file(Value value) {
  for (Value& field : value.fields()) field = as_in_a_file(field);
  return is_complex(value.kind()) ? value.reshaped(Kind::Real, value.shape() + Shape{2}) : value;
}

}  // namespace

Starts::Starts(const std::string& argument, const CompiledModel& model) : model_(model) {
  if (is_fit(argument)) {
    read_fit(argument);
  } else {
    common_ = read_init(argument, model);
  }
}

void Starts::read_fit(const std::string& path) {
  FitFiles files = open_fit({&path, 1});
  columns_ = parameter_columns(model_);
  const std::vector<ColumnVariable> offered = variables_in(files.columns());
  std::vector<std::size_t> read;
  std::vector<std::string> lacking;
  for (ColumnVariable& parameter : variables_in(columns_)) {
    const auto same = std::ranges::find(offered, parameter.name, &ColumnVariable::name);
    if (same != offered.end() &&
        std::ranges::equal(parameter.columns, same->columns,
                           [&](auto own, auto other) { return columns_[own] == files.columns()[other]; })) {
      read.insert(read.end(), same->columns.begin(), same->columns.end());
      found_.push_back(std::move(parameter));
    } else {
      lacking.push_back(parameter.name + (same != offered.end() ? " (of that size)" : ""));
    }
  }
  if (found_.empty())
    throw std::invalid_argument(fmt::format("{} has none of this program's parameters to start from", path));
  if (!lacking.empty())
    print_note(
        fmt::format("{} has no draws of {}, which will start at random", path, fmt::join(lacking, ", ")));
  draws_ = files.read(read);
  FitLoader::show_warnings(files);
  drop_rows_not_finite(draws_);
  if (draws_.chains.empty()) throw std::invalid_argument(path + " has no finite draw to start from");
  constraining_ = model_.record(Computation::OutputsBeforeTransformed);
}

std::vector<double> Starts::columns_at(Doubles draw, double rounding) const {
  std::vector<double> point(model_.dimension(), 0.1), columns(columns_.size());
  for (const discrete::IntBounds& bounds : model_.bound().ints().bounds) point.push_back(bounds.lowest);
  point.resize(model_.joint().dimension());
  const auto constrain = [&] {
    PlainEvaluator evaluator(*constraining_->graph, point);
    std::ranges::transform(constraining_->outputs, columns.begin(),
                           [&](Real x) { return evaluator.value(x); });
  };
  const auto take_draw = [&] {
    auto next = draw.begin();
    for (const ColumnVariable& parameter : found_) {
      for (const std::size_t column : parameter.columns) columns[column] = *next++;
    }
  };
  try {
    constrain();
    take_draw();
    model_.joint().unconstrain_draw(columns, rounding, point);
    constrain();
  } catch (const EvaluationError&) {
    // A bound may involve a parameter that the fit lacks. If the draw is at fault, the chain will say so.
    take_draw();
  }
  return columns;
}

InitSettings Starts::for_chain(int id) const {
  if (found_.empty()) return common_;
  const std::size_t width = draws_.columns.size(), turn = id - 1;
  const Chain& chain = draws_.chains[turn % draws_.chains.size()];
  const std::size_t row = row_in_turn(turn / draws_.chains.size(), draws_.rows(chain));
  const std::vector<double> columns =
      columns_at(Doubles(chain.values).subspan(row * width, width), relative_rounding(chain));
  auto values = std::make_shared<DataSet>();
  for (const ColumnVariable& parameter : found_) {
    Doubles own = Doubles(columns).subspan(parameter.columns.front());
    const Value value = eval::from_columns(sizes_from_names(parameter, columns_), own);
    values->add(parameter.name, {as_in_a_file(value), "the fit given to --init", {}, {}});
  }
  return {.values = std::move(values)};
}

}  // namespace stanc
