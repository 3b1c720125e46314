// What the pages have in common.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "analysis/report/json.hpp"
#include "analysis/uniformity.hpp"

namespace stanc::report {

/// The script finds `data` in the constant `page`.
std::string render_page(std::string_view sections, std::string_view script, const Members& data);

/// What drawUniformity() in uniformity.js needs besides the counts of ranks.
std::string band_json(const UniformityTest& test, double probability);

}  // namespace stanc::report
