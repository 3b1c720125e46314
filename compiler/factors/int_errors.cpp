#include "factors/int_errors.hpp"

#include <cmath>
#include <map>

#include <fmt/format.h>

#include "factors/factors.hpp"

namespace stanc::factors {

std::string name_ints(const eval::BoundProgram& program, const discrete::Scope& scope) {
  constexpr int kMostOfAVariable = 3;
  std::vector<std::string> names;
  std::map<std::string_view, int> counts;
  for (const discrete::Int each : scope) {
    const std::size_t position = program.coordinate_count() + each;
    if (++counts[program.parameter_at(position)] <= kMostOfAVariable)
      names.push_back(program.latent_at(position));
  }
  const std::size_t others = scope.size() - names.size();
  return fmt::format("{}{}", fmt::join(names, ", "), others > 0 ? fmt::format(" and {} more", others) : "");
}

void refuse(const eval::BoundProgram& program, const discrete::TooManyValues& failure) {
  double digits = 0;
  for (const discrete::Int each : failure.scope) digits += std::log10(program.ints().bounds[each].size());
  const double count = program.ints().combinations(failure.scope);
  throw EvaluationError(fmt::format(
      "{}\n  {} {}, with {} values: too many to sum over. A table may have {:.0f}, and fewer if it has many "
      "terms.\n"
      "  Narrow the bounds, or let each term read fewer ints",
      describe_site(program.program(), failure.site),
      failure.scope.size() > 1 ? "this ties together" : "this reads", name_ints(program, failure.scope),
      digits < 12 ? fmt::format("{:.0f}", count) : fmt::format("about 10^{:.0f}", digits),
      discrete::kLargestTable));
}

void refuse(const eval::BoundProgram& program, const discrete::ErrorAtValue& failure) {
  throw EvaluationError(fmt::format(
      "{}\n  this stops with an error, such as an index out of range, where {} is {}. Narrow the bounds",
      describe_site(program.program(), failure.site), name_ints(program, {failure.which}), failure.value));
}

}  // namespace stanc::factors
