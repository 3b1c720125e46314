cmake_minimum_required(VERSION 4.4)
project(mini-stanc VERSION 0.1.0 DESCRIPTION "A compiler and runtime for the Stan language" LANGUAGES C CXX)

# Debian's cross compiler is older, and builds only the runtime's tests.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "mini-stanc needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(MINI_STANC_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MINI_STANC_MPI "Support mpirun, if Open MPI is installed" ${PROJECT_IS_TOP_LEVEL})
set(MINI_STANC_ARCH native CACHE STRING "The instruction set, as -march names it")
option(MINI_STANC_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Stan relies on NaN and infinities, so -ffast-math is never an option.
add_compile_options(-Wall -Wextra -fno-math-errno -fno-semantic-interposition)
add_compile_options(-march=${MINI_STANC_ARCH})
if(MINI_STANC_ARCH MATCHES "^x86-64(-v2)?$")
  # Vectors wider than these processors' registers never cross a library's boundary.
  add_compile_options(-Wno-psabi)
endif()
# A project that fetches this one may have no build type, and still wants fast gradients.
add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")
if(MINI_STANC_WERROR)
  add_compile_options(-Werror)
endif()

find_package(Boost 1.74 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(TBB 2021 REQUIRED)
find_package(Threads REQUIRED)

# A source with options of its own must compile every header under them.
function(precompile target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(options ${source} COMPILE_OPTIONS)
    if(options)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
  target_precompile_headers(${target} ${ARGN})
endfunction()
# None of these includes <format>, which costs each source most of a second even when it is precompiled.
set(common_headers <algorithm> <array> <cmath> <functional> <map> <memory> <numeric> <optional> <ranges> <set> <span>
                   <string> <unordered_map> <variant> <vector> <fmt/format.h>)

# Each layer exposes only its own folder, so includes can only point compiler -> stdlib -> runtime.
add_subdirectory(runtime)
add_subdirectory(stdlib)
add_subdirectory(compiler)

if(MINI_STANC_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
