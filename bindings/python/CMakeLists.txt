# The extension module, which pyproject.toml puts into a wheel with the library.
cmake_minimum_required(VERSION 4.4)
project(mini-stanc-python LANGUAGES C CXX)

set(MINI_STANC_PREFIX "" CACHE PATH "An installation to take the library from, instead of building it")
if(MINI_STANC_PREFIX)
  find_package(mini-stanc REQUIRED PATHS ${MINI_STANC_PREFIX} NO_DEFAULT_PATH)
  # The folder that holds the library, its other builds and what they carry.
  install(DIRECTORY ${mini-stanc_DIR}/../../ DESTINATION mini_stanc/lib COMPONENT python
          REGEX "/(cmake|mini-stanc|libmini-stanc\\.so)$" EXCLUDE)
else()
  add_subdirectory(../.. mini-stanc EXCLUDE_FROM_ALL)
  install(TARGETS mini-stanc-library DESTINATION mini_stanc/lib COMPONENT python NAMELINK_SKIP)
endif()

find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(nanobind REQUIRED)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE core.cpp)
target_compile_features(_core PRIVATE cxx_std_23)
target_compile_options(_core PRIVATE -Wall -Wextra)
target_link_libraries(_core PRIVATE mini-stanc::mini-stanc)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _core DESTINATION mini_stanc COMPONENT python)
