#include "cli/fit_loader.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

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
  FitFiles files(paths, threads());
  if (files.bytes() > kSlowBytes) {
    files.on_read = [](const std::string& path) { show(fmt::format("Read {}\n", path)); };
  }
  return files;
}

void FitLoader::show_warnings(const FitFiles& files) {
  for (const std::string& warning : files.warnings()) print_warning(warning);
}

Loo FitLoader::cross_validate(FitFiles& files, const std::string& variable) const {
  const std::optional<std::string> name = variable.empty() ? usual_log_likelihood(files.columns()) : variable;
  if (!name) {
    throw std::invalid_argument(fmt::format(
        "{} has no log_lik. Compute each observation's log likelihood in generated quantities, as in "
        "log_lik[n] = normal_lpdf(y[n] | mu[n], sigma), or name that variable with --log-lik",
        files.paths().front()));
  }
  const std::vector<std::size_t> columns = select_columns(files.columns(), std::span(&*name, 1));
  if (columns.size() < 2) {
    throw std::invalid_argument(
        fmt::format("{} is one number, but cross-validation needs one for each observation", *name));
  }
  return leave_one_out(files, columns, threads());
}

Option log_likelihood_option(std::string* variable) {
  return {"--log-lik", variable,
          "The variable with each observation's log likelihood; by default log_lik or log_likelihood",
          "NAME"};
}

}  // namespace stanc
