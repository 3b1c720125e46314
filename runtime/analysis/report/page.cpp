#include "analysis/report/page.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "analysis/report/assets.hpp"
#include "analysis/report/report.hpp"

namespace stanc {

std::string report::render_page(std::string_view sections, std::string_view script, const Members& data) {
  return fmt::format(
      "{}{}<script type=\"application/json\" id=\"data\">{}</script>\n"
      "<script>\n{}{}</script>\n</body>\n</html>\n",
      kHead, sections, object(data), kSharedScript, script);
}

std::string report::band_json(const UniformityTest& test, double probability) {
  const UniformityTest::Band band = test.band(probability);
  return object({{"probability", number(probability)},
                 {"levels", numbers(test.levels())},
                 {"lowest", counts(band.lowest)},
                 {"highest", counts(band.highest)}});
}

void check_place_for_page(const std::string& path) {
  if (!std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path)) return;
  constexpr std::string_view kSignature = R"(<meta name="generator" content="mini-stanc">)";
  std::string start(report::kHead.find(kSignature) + kSignature.size(), '\0');
  File(path, "rb").read(start.data(), start.size());
  if (!start.ends_with(kSignature))
    throw FileError(path + " exists and is not a report; choose another --output");
}

}  // namespace stanc
