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

find_path(SUNDIALS_INCLUDE_DIR cvode/cvode.h REQUIRED)
target_include_directories(stanc_stdlib SYSTEM PRIVATE ${SUNDIALS_INCLUDE_DIR})
file(READ ${SUNDIALS_INCLUDE_DIR}/sundials/sundials_config.h sundials_config)
set(sundials_parts cvode ida)
if(NOT sundials_config MATCHES "\n#define SUNDIALS_VERSION_MAJOR 6")
  list(APPEND sundials_parts core)
  # From version 7 on, a SUNDIALS that was built with MPI, as Debian's is, needs it even for serial use.
  if(sundials_config MATCHES "\n#define SUNDIALS_MPI_ENABLED 1")
    set(MPI_CXX_SKIP_MPICXX ON)
    find_package(MPI REQUIRED COMPONENTS CXX)
    set(sundials_needs MPI::MPI_CXX)
  endif()
endif()

# Static libraries come first, since each shared one adds to the start-up time.
foreach(part IN LISTS sundials_parts)
  find_library(SUNDIALS_${part} NAMES libsundials_${part}.a sundials_${part} NAMES_PER_DIR REQUIRED)
  target_link_libraries(stanc_stdlib PRIVATE ${SUNDIALS_${part}})
endforeach()
target_link_libraries(stanc_stdlib PRIVATE ${sundials_needs})
