cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

if(FETCH_FROM)
  include(FetchContent)
  FetchContent_Declare(mini-stanc GIT_REPOSITORY ${FETCH_FROM} GIT_TAG ${FETCH_TAG})
  FetchContent_MakeAvailable(mini-stanc)
else()
  find_package(mini-stanc 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE mini-stanc::mini-stanc)
