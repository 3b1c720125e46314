// A model executable's entry: info, help, or one of the methods.
#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "cli/cmdstan/job.hpp"
#include "parallel/threads.hpp"

namespace stanc::cmdstan {

int run_model(const Payload& model, Words words) {
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
  if (words.empty() || has("help") || has("help-all") || has("--help")) {
    fmt::print(words.empty() ? stderr : stdout, "{}",
               has("help-all") ? details_of(words.front()).value_or(usage()) : usage());
    return words.empty() ? 1 : 0;
  }
  if (has("info")) {
    fmt::print("{}\nSTAN_THREADS={}\nSTAN_MPI=false\nSTAN_OPENCL=false\nSTAN_NO_RANGE_CHECKS=false\n",
               StanCsvWriter::kLanguageVersion, model.threads);
    return 0;
  }
  const std::map<std::string, int (*)(Job&)> methods = {
      {"sample", sample},         {"optimize", optimize},       {"laplace", laplace},
      {"pathfinder", pathfinder}, {"variational", variational}, {"generate_quantities", generate_quantities},
      {"log_prob", log_prob},     {"diagnose", diagnose}};
  Job job(model, Arguments(words));
  const auto method = methods.at(job.arguments().text("method"));
  // These two share the threads among their chains or paths.
  if (method == sample || method == pathfinder) return method(job);
  int code = 0;
  with_threads(job.threads(), [&] { code = method(job); });
  return code;
}

}  // namespace stanc::cmdstan
