// mini-stanc calibrate: whether the sampler recovers parameters that were drawn from the prior.
#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>

#include "analysis/report/report.hpp"
#include "cli/fitted_model.hpp"
#include "cli/model_run.hpp"
#include "cli/progress.hpp"
#include "cli/run_options.hpp"
#include "cli/terminal.hpp"
#include "io/file.hpp"
#include "io/text.hpp"
#include "workflow/calibration.hpp"

namespace stanc {
namespace {

/// A bar for each tenth of the ranks. Uniform ones reach half the height.
std::string histogram(std::span<const std::size_t> ranks, std::size_t max_rank) {
  constexpr std::size_t kBins = 10;
  constexpr std::array<std::string_view, 9> kBars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::array<std::size_t, kBins> counts{};
  for (const std::size_t rank : ranks) ++counts.at(rank * kBins / (max_rank + 1));
  std::string bars;
  for (const std::size_t count : counts) {
    const std::size_t height = (count * kBins * (kBars.size() - 1) + ranks.size()) / (2 * ranks.size());
    const std::string_view bar =
        kBars.at(std::clamp<std::size_t>(height, count > 0 ? 1 : 0, kBars.size() - 1));
    bars.append(bar).append(bar);
  }
  return bars;
}

/// Of many quantities, it shows the least uniform.
void show_ranks(const Calibration& calibration) {
  constexpr std::size_t kMostRows = 20;
  const std::vector<RankedQuantity>& quantities = calibration.ranks.quantities;
  std::vector<std::size_t> shown(quantities.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, {}, [&](std::size_t k) { return calibration.p_values[k]; });
  if (shown.size() > kMostRows) shown.erase(shown.begin() + kMostRows, shown.end());
  std::ranges::sort(shown);
  std::size_t width = 0;
  for (const std::size_t k : shown) width = std::max(width, quantities[k].name.size());
  say("{:{}}  {:20}  p-value\n", "", width, "rank of the truth");
  for (const std::size_t k : shown) {
    const RankedQuantity& quantity = quantities[k];
    const double p_value = calibration.p_values[k];
    say("{:{}}  {}  {:>7}{}{}\n", quantity.name, width, histogram(quantity.ranks, calibration.ranks.max_rank),
        p_value < 1e-4 ? "<0.0001" : fmt::format("{:.4f}", p_value), quantity.is_problem ? "  " : "",
        quantity.remark);
  }
  if (shown.size() < quantities.size())
    say("... and {} more, with higher p-values.\n", quantities.size() - shown.size());
}

class CalibrateCommand final : public Command {
 public:
  std::vector<Option> options() override {
    return loader_.options({{.names = "--simulations",
                             .target = &simulations_,
                             .help = "How many data sets to simulate and fit",
                             .minimum = 10,
                             .maximum = 1e5},
                            {"-o,--output", &output_,
                             "The page of rank plots; it replaces an earlier one, but no other file", "FILE"},
                            observed_option(&observed_),
                            threads_option(&threads_)});
  }

  std::vector<std::string> examples() const override {
    return {"calibrate model.stan --data data.json",
            "calibrate model.stan --set N=20 --simulations 1000 --output ranks.html"};
  }

  int run() override {
    check_place_for_page(output_);
    JobProgress progress;
    const CalibrationSettings settings{.simulations = static_cast<std::size_t>(simulations_),
                                       .observed = split_variables(observed_),
                                       .seed = loader_.seed(),
                                       .threads = threads_.value_or(available_threads()),
                                       .progress = std::ref(progress)};
    const std::shared_ptr<const checked::Program> program = loader_.program();
    Calibration calibration = calibrate(program, loader_.data(*program), settings);
    progress.erase();
    for (const std::string& note : calibration.notes) print_note(note);
    RankPlots& plots = calibration.ranks;
    plots.title = "Calibration of " + loader_.path();
    show_ranks(calibration);
    say("\n{}\n{}\n", format_findings(plots.findings), plots.verdict);
    write_file(output_, render_rank_plots(plots));
    say("The rank plots are in {} (seed {}).\n", output_, loader_.seed());
    return has_problem(plots.findings) ? kProblemsFound : 0;
  }

 private:
  ModelLoader loader_;
  int simulations_ = static_cast<int>(CalibrationSettings().simulations);
  std::string output_ = "calibration.html";
  std::vector<std::string> observed_;
  std::optional<int> threads_;
};

}  // namespace

std::unique_ptr<Command> make_calibrate_command() { return std::make_unique<CalibrateCommand>(); }

}  // namespace stanc
