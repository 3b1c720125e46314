// The public Draws: reading them, and the variables behind their columns.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>
#include <mini_stanc_commands.hpp>

#include "api/model_state.hpp"
#include "eval/sizes.hpp"
#include "io/stan_csv.hpp"
#include "parallel/threads.hpp"

namespace mini_stanc {
namespace {

using Indices = std::vector<std::size_t>;

/// "pairs.3:2.1.imag" is the variable "pairs:2" at 3 and 1.
struct Element {
  std::string variable;
  Indices indices = {};
  bool is_complex = false;
};

Element element_of(std::string_view column) {
  const auto next_part = [&] {
    const std::string_view part = column.substr(0, column.find_first_of(".:", 1));
    column.remove_prefix(part.size());
    return part;
  };
  Element element{std::string(next_part())};
  while (!column.empty()) {
    const std::string_view part = next_part();
    std::size_t index = 0;
    if (part == ".real" || part == ".imag") {
      element.is_complex = true;
    } else if (part[0] == '.' && std::from_chars(&part[1], part.end(), index).ptr == part.end() &&
               index > 0) {
      element.indices.push_back(index);
    } else {
      element.variable += part;
    }
  }
  return element;
}

void label_axes(Variable& variable, const stanc::Legend& legend) {
  const auto meaning = legend.meanings.find(variable.name);
  if (meaning == legend.meanings.end()) return;
  for (auto [axis, source] : std::views::zip(variable.axes, meaning->second.indices)) {
    const auto coding = std::ranges::find(legend.codings, source, &stanc::Coding::variable);
    if (coding != legend.codings.end() && coding->levels.size() == axis.size)
      axis = {axis.size, source, coding->levels};
  }
}

/// Sets the axes and the order of the columns, given the indices of each.
void arrange(Variable& variable, std::span<const Indices> indices, const stanc::Legend& legend) {
  const std::size_t width = variable.number == Number::Complex ? 2 : 1;
  Indices sizes(indices.front().size());
  bool has_one_rank = true;
  for (const Indices& each : indices) {
    has_one_rank &= each.size() == sizes.size();
    for (auto [size, index] : std::views::zip(sizes, each)) size = std::max(size, index);
  }
  const double cells = std::ranges::fold_left(sizes, static_cast<double>(width), std::multiplies());
  if (!has_one_rank || cells != static_cast<double>(indices.size())) {
    Variable::Axis& axis = variable.axes.emplace_back(indices.size() / width);
    for (const Indices& each : indices | std::views::stride(width))
      axis.labels.push_back(fmt::to_string(fmt::join(each, ",")));
    return;
  }
  for (const std::size_t size : sizes) variable.axes.push_back({size});
  label_axes(variable, legend);
  std::vector<std::pair<std::size_t, std::size_t>> by_place;
  for (const auto [each, column] : std::views::zip(indices, variable.columns)) {
    std::size_t place = 0;
    for (std::size_t axis = sizes.size(); axis-- > 0;) place = place * sizes[axis] + each[axis] - 1;
    by_place.emplace_back(place, column);
  }
  std::ranges::sort(by_place);
  variable.columns.assign_range(by_place | std::views::values);
}

}  // namespace

std::vector<std::string> column_names(const std::string& name, std::span<const std::size_t> sizes) {
  stanc::DataType type;
  std::vector<std::string> names;
  with_public_errors([&] {
    for (const std::size_t size : sizes) type.shape.push_back(static_cast<int>(size));
    stanc::eval::append_column_names(name, type, names);
  });
  return names;
}

std::string element_name(std::string_view column) { return stanc::display_name(column); }

std::vector<Variable> variables_of(std::span<const std::string> columns,
                                   const std::map<std::string, std::string>& settings) {
  const stanc::Legend legend = stanc::Legend::from(settings);
  std::vector<Variable> variables;
  std::vector<std::vector<Indices>> indices;
  std::unordered_map<std::string, std::size_t> positions;
  for (const auto [position, column] : std::views::enumerate(columns)) {
    Element element = element_of(column);
    const auto [found, is_new] = positions.try_emplace(element.variable, variables.size());
    if (is_new) {
      variables.push_back({.name = element.variable,
                           .number = element.is_complex      ? Number::Complex
                                     : legend.is_int(column) ? Number::Int
                                                             : Number::Real});
      indices.emplace_back();
    }
    variables[found->second].columns.push_back(position);
    indices[found->second].push_back(std::move(element.indices));
  }
  for (auto [variable, own] : std::views::zip(variables, indices)) {
    arrange(variable, own, legend);
    const Indices sizes(std::from_range, variable.axes | std::views::transform(&Variable::Axis::size));
    variable.is_plain =
        std::ranges::equal(column_names(variable.name, sizes), variable.columns, {}, {},
                           [&](std::size_t position) -> const std::string& { return columns[position]; });
  }
  return variables;
}

Draws Draws::read(std::span<const std::string> paths, std::vector<std::string>& problems) {
  return with_public_errors([&] {
    stanc::FitFiles files(paths, stanc::available_threads());
    stanc::Draws all =
        files.read(Indices(std::from_range, std::views::iota(0UZ, files.columns().size())), true);
    problems.append_range(files.warnings());
    Draws draws{std::move(all.columns)};
    for (stanc::Chain& chain : all.chains)
      draws.chains.push_back({std::move(chain.values), std::move(chain.warmup), std::move(chain.settings)});
    return draws;
  });
}

std::size_t Draws::rows(Part part) const {
  if (chains.empty() || columns.empty()) return 0;
  const auto length = [&](const Chain& chain) {
    return (part == Part::Warmup ? chain.warmup : chain.values).size();
  };
  return std::ranges::min(chains | std::views::transform(length)) / columns.size();
}

void Draws::copy(std::span<const std::size_t> positions, std::span<double> values, Part part) const {
  constexpr std::size_t kValuesForAThread = 1 << 18;
  const std::size_t count = rows(part), width = positions.size();
  if (values.size() != chains.size() * count * width ||
      std::ranges::any_of(positions, [&](std::size_t position) { return position >= columns.size(); }))
    throw Error("the columns or the room for their values do not suit the draws");
  const int threads = values.size() > kValuesForAThread ? stanc::available_threads() : 1;
  stanc::for_each_on_threads(threads, chains.size(), [&](std::size_t chain) {
    const double* row = (part == Part::Warmup ? chains[chain].warmup : chains[chain].values).data();
    double* to = values.data() + chain * count * width;
    for (std::size_t done = 0; done < count; ++done, row += columns.size()) {
      for (const std::size_t position : positions) *to++ = row[position];
    }
  });
}

}  // namespace mini_stanc
