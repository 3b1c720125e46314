file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stanc_runtime STATIC ${sources})
target_include_directories(stanc_runtime PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(stanc_runtime PUBLIC Boost::headers Eigen3::Eigen fmt::fmt Threads::Threads m
                                    PRIVATE TBB::tbb ${CSV_LIBRARY})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
endif()
set_source_files_properties(tape/interpreter.cpp tape/passes/collapse_squares.cpp
                            PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
include(analysis/report/assets.cmake)
