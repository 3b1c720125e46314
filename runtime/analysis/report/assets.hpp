// Text that the build embeds; see assets.cmake.
#pragma once

#include <string_view>

namespace stanc {

/// The page up to the place for its data, and from there on.
extern const std::string_view kReportHead;
extern const std::string_view kReportTail;

}  // namespace stanc
