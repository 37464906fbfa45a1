cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(URL)
  include(FetchContent)
  FetchContent_Declare(espalier GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(espalier)

  get_directory_property(folders DIRECTORY ${espalier_SOURCE_DIR} SUBDIRECTORIES)
  if(NOT folders STREQUAL "${espalier_SOURCE_DIR}/src")
    message(FATAL_ERROR "More than the library came with it: ${folders}")
  endif()
else()
  find_package(espalier 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE espalier::espalier)
