# The stand-in for libcuda.so.1, and its own tests. Also a project by itself: cmake -S tests/standin
cmake_minimum_required(VERSION 3.22)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(espalier_standin CXX)
  enable_testing()
endif()

include(CheckCXXSourceRuns)
include(../../cmake/CudaToolkit.cmake)
include(../../cmake/Sanitizers.cmake)
include(../../cmake/Unity.cmake)
include(../../cmake/Warnings.cmake)

espalier_find_cuda(has_cuda)
if(NOT has_cuda)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp driver/*.cpp isa/*.cpp machine/*.cpp ptx/*.cpp)
add_library(espalier_standin SHARED ${sources})
espalier_warnings(espalier_standin)
espalier_unity(espalier_standin)
espalier_uninstrumented(espalier_standin)
target_compile_features(espalier_standin PRIVATE cxx_std_20)
target_include_directories(espalier_standin PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(espalier_standin SYSTEM PUBLIC ${ESPALIER_CUDA_INCLUDE})
# No SOVERSION: it would leave a libcuda.so for a linker to find.
set_target_properties(espalier_standin PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(espalier_standin PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)

# Whole suites run on it, so it is optimised in every build type. Registers are bytes read as any
# type, integers wrap, and a product and a sum are fused only where the PTX says so.
target_compile_options(espalier_standin PRIVATE
  -O2 -g0 -ftree-vectorize -fno-semantic-interposition -fvisibility-inlines-hidden
  -fno-strict-aliasing -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math)
check_cxx_source_runs(
  "int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
  STANDIN_HOST_HAS_AVX2)
if(STANDIN_HOST_HAS_AVX2)
  target_compile_options(espalier_standin PRIVATE -mavx2 -mfma)
endif()

if(NOT ESPALIER_SANITIZE)
  add_subdirectory(tests)
endif()
