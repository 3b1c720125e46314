file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stanc_runtime STATIC ${sources})
target_include_directories(stanc_runtime PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_runtime PUBLIC Boost::headers Eigen3::Eigen Threads::Threads m)

# Distributions have no static fmt. io/fmt_library.cpp stands in for version 9's, which compiles faster than the
# header-only form.
if(fmt_VERSION MATCHES "^9\\.")
  target_include_directories(stanc_runtime SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(stanc_runtime PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_COMPILE_DEFINITIONS>)
else()
  target_link_libraries(stanc_runtime PUBLIC fmt::fmt-header-only)
endif()

find_library(CSV_ARCHIVE NAMES libcsv.a csv REQUIRED)
target_link_libraries(stanc_runtime PRIVATE ${CSV_ARCHIVE})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
endif()
set_source_files_properties(tape/interpreter.cpp tape/passes/collapse_squares.cpp
                            PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
include(analysis/report/assets.cmake)
