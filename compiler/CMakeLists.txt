find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/main|api/[^/]*|package/[^/]*)\\.cpp$")
add_library(stanc_compiler STATIC ${sources})
target_include_directories(stanc_compiler PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_compiler PUBLIC stanc_stdlib PRIVATE CLI11::CLI11)

set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_DEFINITIONS MINI_STANC_VERSION="${PROJECT_VERSION}"
                                                            COMPILE_OPTIONS -O1)

add_executable(mini-stanc cli/main.cpp)
target_link_libraries(mini-stanc PRIVATE stanc_compiler)
set_target_properties(mini-stanc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(TARGET mini-stanc-mpi)
  add_dependencies(mini-stanc mini-stanc-mpi)
endif()

add_subdirectory(api)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(package)
endif()
