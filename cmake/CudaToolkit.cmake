# The parts of the CUDA toolkit that the tests use. A toolkit without nvcc will do.
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/Skip.cmake)

option(ESPALIER_REQUIRE_CUDA "Fail, not skip, when the CUDA tests lack something" OFF)

# Sets the cache entries ESPALIER_{CUDA,NVRTC,CUB,CUTLASS}_INCLUDE and ESPALIER_NVRTC, and `found`
# to whether there is enough to run kernels: cuda.h and NVRTC.
function(espalier_find_cuda found)
  set(hints ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
            ${CMAKE_BINARY_DIR}/deps/cuda /usr/local/cuda $ENV{CONDA_PREFIX})
  set(target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
  find_path(ESPALIER_CUDA_INCLUDE cuda.h HINTS ${hints} PATH_SUFFIXES include ${target}/include)
  find_path(ESPALIER_NVRTC_INCLUDE nvrtc.h HINTS ${hints} PATH_SUFFIXES include ${target}/include)
  find_library(ESPALIER_NVRTC NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 HINTS ${hints}
               PATH_SUFFIXES lib64 lib ${target}/lib)
  find_path(ESPALIER_CUB_INCLUDE cub/block/block_scan.cuh HINTS ${ESPALIER_CUDA_INCLUDE} ${hints}
            PATH_SUFFIXES cccl include/cccl include)
  find_path(ESPALIER_CUTLASS_INCLUDE cutlass/cutlass.h
            HINTS ${CUTLASS_ROOT} $ENV{CUTLASS_ROOT} ${CMAKE_BINARY_DIR}/deps/cutlass
                  $ENV{CONDA_PREFIX}
            PATH_SUFFIXES include)
  if(ESPALIER_CUDA_INCLUDE AND ESPALIER_NVRTC_INCLUDE AND ESPALIER_NVRTC)
    set(${found} ON PARENT_SCOPE)
  else()
    set(${found} OFF PARENT_SCOPE)
    espalier_skip_cuda(cuda.all
                       "NO CUDA CODE IS TESTED without cuda.h and NVRTC; set CUDAToolkit_ROOT")
  endif()
endfunction()

# As espalier_skip, but an error under ESPALIER_REQUIRE_CUDA.
function(espalier_skip_cuda name reason)
  if(ESPALIER_REQUIRE_CUDA)
    message(FATAL_ERROR "${name}: ${reason}")
  endif()
  espalier_skip(${name} "${reason}")
endfunction()
