# The fuzzers, a project of their own because libFuzzer needs Clang. It compiles only the parsers; the rest, such as
# the built-in functions, comes from a library of the ordinary build. test/fuzz/run drives it.
cmake_minimum_required(VERSION 4.4)
project(mini-stanc-fuzzers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include_directories(${root}/compiler ${root}/stdlib ${root}/runtime ${root}/test)
add_compile_options(-O1 -gline-tables-only -march=native -D_GLIBCXX_ASSERTIONS -Wno-overloaded-shift-op-parentheses
                    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

file(GLOB front_end CONFIGURE_DEPENDS ${root}/compiler/syntax/*.cpp ${root}/compiler/types/*.cpp)
set(readers r_dump stan_csv_reader fit_files column_store data_set draws numbers text)
list(TRANSFORM readers REPLACE .+ ${root}/runtime/io/\\0.cpp)
add_library(readers OBJECT ${readers})

link_libraries(${root}/build/test/libfuzz_support.so fmt csv)
add_executable(stan entry_point.cpp stan.cpp ${front_end})
add_executable(r_dump entry_point.cpp r_dump.cpp $<TARGET_OBJECTS:readers>)
add_executable(stan_csv entry_point.cpp stan_csv.cpp $<TARGET_OBJECTS:readers>)
