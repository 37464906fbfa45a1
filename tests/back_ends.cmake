# The back ends that this machine can test, and how a test is pointed at one.
#
#   cpu           always
#   cuda-standin  the CUDA path on the stand-in driver; needs cuda.h and NVRTC, but no GPU
#   cuda-gpu      the CUDA path on the machine's own driver

set(back_ends cpu)
espalier_find_cuda(has_cuda)
if(has_cuda)
  get_filename_component(nvrtc_dir ${ESPALIER_NVRTC} DIRECTORY)
  add_subdirectory(standin)
  list(APPEND back_ends cuda-standin)
  if(EXISTS /dev/nvidiactl OR EXISTS /dev/dxg)
    list(APPEND back_ends cuda-gpu)
  endif()
endif()

set(kernel_caches ${CMAKE_BINARY_DIR}/test-kernels)
set(test_timeout 900)

# No sanitizer changes a CUDA kernel, so their builds need not wait for NVRTC to make each again.
set(ESPALIER_CUDA_TEST_KERNELS "" CACHE PATH "Another build's test-kernels, for the CUDA tests to share")
set(cuda_caches ${kernel_caches})
if(ESPALIER_CUDA_TEST_KERNELS)
  set(cuda_caches ${ESPALIER_CUDA_TEST_KERNELS})
endif()
if(ESPALIER_SANITIZE)
  set(test_timeout 3600)
endif()

# A run starts from empty caches: it tests the compilers, and leaves exactly today's kernels.
add_test(NAME clear-kernel-caches COMMAND ${CMAKE_COMMAND} -E rm -rf ${kernel_caches})
set_tests_properties(clear-kernel-caches PROPERTIES FIXTURES_SETUP empty-kernel-caches)

# espalier_add_test(<back end> <name> COMMAND <word>... [ENVIRONMENT <name=value>...] [COST <n>]
#                   [LONG])
# adds the test <back end>.<name>. ctest starts the costliest first. A LONG one runs only under
# `scripts/test --long`.
function(espalier_add_test back_end name)
  cmake_parse_arguments(PARSE_ARGV 2 arg LONG COST "COMMAND;ENVIRONMENT")
  set(test ${back_end}.${name})
  if(arg_LONG)
    add_test(NAME ${test} CONFIGURATIONS Long COMMAND ${arg_COMMAND})
    set(test_timeout 7200)
  else()
    add_test(NAME ${test} COMMAND ${arg_COMMAND})
  endif()

  # Idle threads sleep, since spinning would starve the tests that run beside this one.
  set(environment OMP_WAIT_POLICY=passive)
  set(libraries "")
  if(back_end STREQUAL cpu)
    list(APPEND environment ESPALIER_DEVICE=cpu ESPALIER_CACHE=${kernel_caches}/cpu)
  else()
    list(APPEND environment ESPALIER_DEVICE=cuda ESPALIER_CACHE=${cuda_caches}/${back_end})
    list(APPEND libraries LD_LIBRARY_PATH=path_list_prepend:${nvrtc_dir})
  endif()
  if(back_end STREQUAL cuda-standin)
    list(APPEND environment ESPALIER_STANDIN_SHUFFLE=1)
    list(APPEND libraries LD_LIBRARY_PATH=path_list_prepend:${CMAKE_BINARY_DIR}/standin)
    if(NOT arg_LONG)
      set_property(GLOBAL APPEND PROPERTY espalier_standin_tests ${test})
    endif()
  endif()
  list(APPEND environment ${arg_ENVIRONMENT})

  set_tests_properties(${test} PROPERTIES
    ENVIRONMENT "${environment}"
    ENVIRONMENT_MODIFICATION "${libraries}"
    FIXTURES_REQUIRED empty-kernel-caches
    FAIL_REGULAR_EXPRESSION "No tests ran"
    LABELS ${back_end}
    TIMEOUT ${test_timeout})
  espalier_heed_sanitizers(${test})
  if(arg_COST)
    set_tests_properties(${test} PROPERTIES COST ${arg_COST})
  endif()
endfunction()
