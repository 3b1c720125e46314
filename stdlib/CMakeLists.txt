file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stanc_stdlib STATIC ${sources})
target_include_directories(stanc_stdlib PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(stanc_stdlib PUBLIC stanc_runtime)

# Static libraries come first, since each shared one adds to the start-up time.
foreach(solver cvode ida)
  find_library(SUNDIALS_${solver} NAMES libsundials_${solver}.a sundials_${solver} REQUIRED)
  target_link_libraries(stanc_stdlib PRIVATE ${SUNDIALS_${solver}})
endforeach()
