// Text that the build embeds from the folder page; see assets.cmake.
#pragma once

#include <string_view>

namespace stanc::report {

/// What every page starts with, up to its verdict; and Vega with the scripts that all pages use.
extern const std::string_view kHead, kSharedScript;
/// Each page's own markup and script.
extern const std::string_view kFitSections, kFitScript;
extern const std::string_view kCalibrationSections, kCalibrationScript;

}  // namespace stanc::report
