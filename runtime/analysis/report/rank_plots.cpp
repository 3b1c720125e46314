#include "analysis/report/rank_plots.hpp"

#include <map>

#include <fmt/format.h>

#include "analysis/report/assets.hpp"
#include "analysis/report/page.hpp"
#include "io/text.hpp"

namespace stanc {

std::string render_rank_plots(const RankPlots& plots) {
  using namespace report;
  // Quantities with equally many ranks share a band.
  std::map<std::size_t, std::size_t> band_of_count;
  std::vector<std::string> bands;
  std::vector<std::string> quantities;
  for (const RankedQuantity& quantity : plots.quantities) {
    const UniformityTest test(quantity.ranks.size(), plots.max_rank);
    const auto [band, is_new] = band_of_count.try_emplace(quantity.ranks.size(), bands.size());
    if (is_new) bands.push_back(band_json(test, plots.band_probability));
    quantities.push_back(object({{"name", json_text(quantity.name)},
                                 {"remark", json_text(quantity.remark)},
                                 {"isProblem", fmt::to_string(quantity.is_problem)},
                                 {"band", fmt::to_string(band->second)},
                                 {"below", counts(test.counts_below(quantity.ranks))}}));
  }
  return render_page(kCalibrationSections, kCalibrationScript,
                     {{"title", json_text(plots.title)},
                      {"verdict", json_text(plots.verdict)},
                      {"findings", findings_json(plots.findings)},
                      {"maxRank", fmt::to_string(plots.max_rank)},
                      {"bands", list(bands)},
                      {"quantities", list(quantities)}});
}

}  // namespace stanc
