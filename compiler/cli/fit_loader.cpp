#include "cli/fit_loader.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "cli/caller.hpp"
#include "cli/inputs.hpp"
#include "cli/terminal.hpp"
#include "parallel/threads.hpp"

namespace stanc {

std::vector<Option> FitLoader::options(std::vector<Option> others, std::string help) {
  others.insert(others.begin(),
                {.names = "FIT", .target = &paths_, .help = std::move(help), .required = true});
  others.push_back(threads_option(&threads_));
  return others;
}

int FitLoader::threads() const { return threads_.value_or(available_threads()); }

FitFiles FitLoader::open(std::span<const std::string> paths) const {
  constexpr std::uint64_t kSlowBytes = 200'000'000;
  FitFiles files = open_fit(paths, threads());
  if (files.bytes() > kSlowBytes && Caller::current() == nullptr) {
    files.on_read = [](const std::string& path) { show(fmt::format("Read {}\n", path)); };
  }
  return files;
}

void FitLoader::show_warnings(const FitFiles& files) {
  for (const std::string& warning : files.warnings()) print_warning(warning);
}

std::vector<std::size_t> written_log_likelihood(std::span<const std::string> columns,
                                                const std::string& variable) {
  const std::optional<std::string> name = variable.empty() ? usual_log_likelihood(columns) : variable;
  if (!name) return {};
  std::vector<std::size_t> chosen = select_columns(columns, std::span(&*name, 1));
  if (chosen.size() > 1) return chosen;
  if (variable.empty()) return {};
  throw std::invalid_argument(
      fmt::format("{} is one number, but cross-validation needs one for each observation", *name));
}

Option log_likelihood_option(std::string* variable) {
  return {"--log-lik", variable,
          "The variable with each observation's log likelihood; by default log_lik or log_likelihood",
          "NAME"};
}

}  // namespace stanc
