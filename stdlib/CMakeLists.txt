file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stanc_stdlib STATIC ${sources})
target_include_directories(stanc_stdlib PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_stdlib PUBLIC stanc_runtime)
