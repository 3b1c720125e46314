# Writes report_assets.cpp: page.html with its script and Vega inside it.
# Debian ships Vega as separate CommonJS modules, so each goes through the loader at the top of the script.
find_path(VEGA_DIR vega-view.min.js PATHS /usr/share/javascript/vega REQUIRED)

set(VEGA_MODULES "")
foreach(module util canvas time format loader statistics dataflow scale scenegraph expression event-selector
        selection functions runtime parser view transforms view-transforms encode)
  file(READ ${VEGA_DIR}/vega-${module}.min.js text)
  string(REGEX REPLACE "\n//# sourceMappingURL=[^\n]*" "" text "${text}")
  string(REPLACE "selection" "selections" name "vega-${module}")
  string(APPEND VEGA_MODULES "load('${name}', (module, exports, require) => {\n${text}\n});\n")
endforeach()

set(folder ${CMAKE_CURRENT_LIST_DIR})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/page.html ${folder}/charts.js
                                                               ${folder}/page.js)
file(READ ${folder}/page.html page)
file(READ ${folder}/charts.js CHARTS_SCRIPT)
file(READ ${folder}/page.js PAGE_SCRIPT)
set(FIT_DATA ")page\"sv;\nconst std::string_view stanc::kReportTail = R\"page(")
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT report_assets.cpp @ONLY CONTENT [[
#include "analysis/report/assets.hpp"
using namespace std::literals;
const std::string_view stanc::kReportHead = R"page(@page@)page"sv;
]])
target_sources(stanc_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cpp)
