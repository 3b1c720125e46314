find_package(GTest REQUIRED)

# Multiprecision arithmetic is hot.
set_source_files_properties(stdlib/accuracy/references.cpp PROPERTIES COMPILE_OPTIONS -O1)

# After a precompiled header, g++ gives unoptimised code the intrinsics that only optimised code can use.
set_source_files_properties(runtime/graph/lane_math_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# Only for its precompiled headers.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(test_headers PRIVATE stanc_runtime GTest::gtest_main)
target_compile_options(test_headers PRIVATE -O0 -fPIE)
precompile(test_headers PRIVATE ${common_headers} <filesystem> <random> <gtest/gtest.h>)

# One test program for each source folder: test/runtime/tape/*.cpp becomes test_runtime_tape.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     compiler/* compiler/eval/direct runtime/* stdlib/*)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  string(REPLACE "/" "_" name "test/${folder}")
  string(REGEX MATCH "^[a-z]+" layer ${folder})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE stanc_${layer} GTest::gtest_main)
  # Test code is not hot, and builds three times as fast unoptimised.
  target_compile_options(${name} PRIVATE -O0)
  precompile(${name} REUSE_FROM test_headers)
  if(folder STREQUAL "compiler/cli")
    add_dependencies(${name} mini-stanc)
  endif()
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT MINI_STANC=$<TARGET_FILE:mini-stanc>)
endforeach()

target_link_libraries(test_compiler_api PRIVATE mini-stanc::mini-stanc ${CMAKE_DL_LIBS})
add_dependencies(test_compiler_api mini-stanc)

# Only compiled here, so that warnings and linters see them; fuzz/CMakeLists.txt makes programs of them.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_targets OBJECT ${fuzz_sources})
target_link_libraries(fuzz_targets PRIVATE stanc_compiler)
target_compile_options(fuzz_targets PRIVATE -O0)
# What those programs need besides the parsers.
add_library(fuzz_support SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:stanc_stdlib> $<TARGET_OBJECTS:stanc_runtime>)
target_link_libraries(fuzz_support PRIVATE stanc_stdlib)
# Debian's asmjit cannot have its symbols interposed.
target_link_options(fuzz_support PRIVATE LINKER:--exclude-libs,libasmjit.a)

set(consume ${CMAKE_CURRENT_SOURCE_DIR}/compiler/api/consumer/run.sh)
add_test(NAME test_installation COMMAND ${consume} install ${PROJECT_BINARY_DIR})
# It builds everything again, so it runs only with `ctest -C slow`.
add_test(NAME test_fetch_content CONFIGURATIONS slow COMMAND ${consume} fetch file://${PROJECT_SOURCE_DIR})
set_tests_properties(test_fetch_content PROPERTIES TIMEOUT 3600)

# Apart from the other tests, because it installs R, Python and CmdStan's clients.
add_custom_target(test-clients COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clients/run $<TARGET_FILE:mini-stanc>
                  USES_TERMINAL VERBATIM)
add_dependencies(test-clients mini-stanc-library)
add_custom_target(test-packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packages/run ${PROJECT_BINARY_DIR}
                  USES_TERMINAL VERBATIM)
add_dependencies(test-packages mini-stanc mini-stanc-library)
