file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/parallel/mpi/|/launcher\\.cpp$")
add_library(stanc_runtime STATIC ${sources})
target_include_directories(stanc_runtime PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
find_package(asmjit REQUIRED)
find_package(cereal REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UTF8PROC_LIBRARY libutf8proc.a REQUIRED)
target_link_libraries(stanc_runtime PUBLIC Boost::headers Eigen3::Eigen fmt::fmt Threads::Threads m
                                    PRIVATE asmjit::asmjit cereal::cereal TBB::tbb ${CSV_LIBRARY} ${UTF8PROC_LIBRARY})

# These do a program's own arithmetic, in which a product is rounded before it is added.
set_source_files_properties(graph/adjoint_stack.cpp graph/op.cpp graph/ordered_sums.cpp tape/interpreter.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
set_property(SOURCE graph/adjoint_stack.cpp graph/storage.cpp tape/interpreter.cpp tape/passes/neighbour_squares.cpp
             APPEND PROPERTY COMPILE_OPTIONS -fopenmp-simd)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set_source_files_properties(graph/widest_lane_loops.cpp PROPERTIES COMPILE_OPTIONS "-mavx512dq;-mavx512vl;-mfma")
endif()
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # The inline half of oneTBB would seem to race with the half in its library.
  set_source_files_properties(parallel/threads.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread
                                                           COMPILE_DEFINITIONS MINI_STANC_THREAD_SANITIZER)
endif()
set_source_files_properties(runs/chain_head.cpp PROPERTIES
                            COMPILE_DEFINITIONS "MINI_STANC_BUILD=\"${PROJECT_VERSION} ${MINI_STANC_ARCH}\"")
include(analysis/report/assets.cmake)
precompile(stanc_runtime PRIVATE ${common_headers})

if(MINI_STANC_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(MPI_FOUND)
  add_library(mini-stanc-mpi MODULE parallel/mpi/mpi_world.cpp)
  target_include_directories(mini-stanc-mpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(mini-stanc-mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(mini-stanc-mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                  INSTALL_RPATH_USE_LINK_PATH ON)
endif()
