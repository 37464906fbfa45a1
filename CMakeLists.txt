cmake_minimum_required(VERSION 3.22)
project(espalier VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Sparse 3D networks as fused kernels")

option(ESPALIER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ESPALIER_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ESPALIER_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ESPALIER_BUILD_PYTHON "Build the Python package, for Python3_EXECUTABLE. It needs nanobind" OFF)
option(ESPALIER_PACKAGE "Install the library and its CMake package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld ESPALIER_HAS_LLD)
  # lld is faster, but cannot read what GCC writes for link-time optimisation.
  if(ESPALIER_HAS_LLD AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT CMAKE_CXX_FLAGS MATCHES lto)
    add_link_options(-fuse-ld=lld)
  endif()
endif()

include(cmake/Sanitizers.cmake)
include(cmake/Unity.cmake)
include(cmake/Warnings.cmake)
add_subdirectory(src)
if(ESPALIER_PACKAGE)
  include(cmake/Package.cmake)
endif()

if(ESPALIER_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ESPALIER_BUILD_TESTS OR ESPALIER_BUILD_EXAMPLES OR ESPALIER_BUILD_BENCH)
  add_subdirectory(src/models/trellis)
endif()

# The tests come first: examples and benchmarks add tests of their own, on the stand-in driver too.
if(ESPALIER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ESPALIER_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ESPALIER_BUILD_BENCH AND NOT ESPALIER_SANITIZE)
  add_subdirectory(bench)
endif()
