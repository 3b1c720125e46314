# Writes report_assets.cpp, with the constants of assets.hpp.
# Debian ships Vega as separate CommonJS modules, so each goes through the loader in vega.js.
find_path(VEGA_DIR vega-view.min.js PATHS /usr/share/javascript/vega REQUIRED)

set(VEGA_MODULES "")
foreach(module util canvas time format loader statistics dataflow scale scenegraph expression event-selector
        selection functions runtime parser view transforms view-transforms encode)
  file(READ ${VEGA_DIR}/vega-${module}.min.js text)
  string(REGEX REPLACE "\n//# sourceMappingURL=[^\n]*" "" text "${text}")
  string(REPLACE "selection" "selections" name "vega-${module}")
  string(APPEND VEGA_MODULES "load('${name}', (module, exports, require) => {\n${text}\n});\n")
endforeach()

set(definitions "")
function(embed constant)
  set(whole "")
  foreach(file IN LISTS ARGN)
    set(path ${CMAKE_CURRENT_LIST_DIR}/page/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND whole "${text}")
  endforeach()
  string(CONFIGURE "${whole}" whole @ONLY)
  set(definitions "${definitions}const std::string_view stanc::report::${constant} = R\"page(${whole})page\"sv;\n"
      PARENT_SCOPE)
endfunction()

embed(kHead head.html)
embed(kSharedScript vega.js document.js charts.js uniformity.js)
embed(kFitSections fit.html)
embed(kFitScript estimates.js variables.js table.js chains.js intervals.js pairs.js sampler.js predictive.js ribbon.js
      loo.js fit.js)
embed(kCalibrationSections calibration.html)
embed(kCalibrationScript calibration.js)

file(CONFIGURE OUTPUT report_assets.cpp @ONLY CONTENT [[
#include "analysis/report/assets.hpp"
using namespace std::literals;
@definitions@]])
target_sources(stanc_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cpp)
