find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/main|api/[^/]*)\\.cpp$")
add_library(stanc_compiler STATIC ${sources})
target_include_directories(stanc_compiler PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_compiler PUBLIC stanc_stdlib PRIVATE CLI11::CLI11)

set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_DEFINITIONS MINI_STANC_VERSION="${PROJECT_VERSION}"
                                                            COMPILE_OPTIONS -O1)

set_source_files_properties(eval/direct/taped_run.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
# Their names would clash with the checked program's.
file(GLOB syntax_sources syntax/*.cpp)
set_source_files_properties(${syntax_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
precompile(stanc_compiler PRIVATE ${common_headers} types/checked_program.hpp)

add_executable(mini-stanc cli/main.cpp)
target_link_libraries(mini-stanc PRIVATE stanc_compiler)
set_target_properties(mini-stanc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(TARGET mini-stanc-mpi)
  add_dependencies(mini-stanc mini-stanc-mpi)
endif()

add_subdirectory(api)

# An installation carries the shared libraries that a bare system lacks, in a folder of this name beside each binary.
# The padding leaves room for that folder's full path in a copy of the binary.
set(carried mini-stanc-libraries)
set(padding 1000)
string(REPEAT / ${padding} slashes)
set_target_properties(mini-stanc mini-stanc-library PROPERTIES
                      INSTALL_RPATH $ORIGIN/${carried}${slashes} INSTALL_RPATH_USE_LINK_PATH ON
                      BUILD_WITH_INSTALL_RPATH ON)
set_source_files_properties(cli/binary_copy.cpp PROPERTIES COMPILE_DEFINITIONS
                            "MINI_STANC_CARRIED=\"${carried}\";MINI_STANC_RUNPATH_PADDING=${padding}")

# On an older processor the loader then refuses the binary, where it would die of an illegal instruction.
if(MINI_STANC_ARCH MATCHES "^x86-64-v[234]$")
  target_link_options(stanc_compiler INTERFACE LINKER:-z,${MINI_STANC_ARCH})
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(package)
endif()
