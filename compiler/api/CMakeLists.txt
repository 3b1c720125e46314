file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mini-stanc-library SHARED ${sources})
add_library(mini-stanc::mini-stanc ALIAS mini-stanc-library)
target_include_directories(mini-stanc-library PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(mini-stanc-library INTERFACE cxx_std_20)
target_compile_definitions(mini-stanc-library PRIVATE MINI_STANC_VERSION="${PROJECT_VERSION}")
target_link_libraries(mini-stanc-library PRIVATE stanc_compiler ${CMAKE_DL_LIBS})

# Each model is a copy of the library, and one copy must never call into another.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(mini-stanc-library PRIVATE
                    LINKER:-Bsymbolic-functions LINKER:--no-undefined LINKER:--version-script=${exports})
set_target_properties(mini-stanc-library PROPERTIES
                      OUTPUT_NAME mini-stanc EXPORT_NAME mini-stanc LINK_DEPENDS ${exports}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(program ../mini-stanc)
configure_file(Makefile.in ${PROJECT_BINARY_DIR}/bridgestan/Makefile @ONLY)
