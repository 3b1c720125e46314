file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stanc_stdlib STATIC ${sources})
target_include_directories(stanc_stdlib PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_stdlib PUBLIC stanc_runtime)
set_source_files_properties(distributions/category_draw.cpp math/element_loops.cpp
                            PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
# g++ would store an Rng's state as one vector, which the next draw then waits to take apart.
set_source_files_properties(distributions/bounded.cpp distributions/discrete.cpp distributions/positive.cpp
                            distributions/random.cpp distributions/unbounded.cpp distributions/ziggurat.cpp
                            multivariate/arguments.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
precompile(stanc_stdlib PRIVATE ${common_headers})
