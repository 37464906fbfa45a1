include(../../../cmake/Catch.cmake)

find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB helpers CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM helpers ${sources})
add_executable(standin-tests ${helpers})
espalier_test_sources(standin-tests ${sources})
espalier_warnings(standin-tests)
target_include_directories(standin-tests SYSTEM PRIVATE ${ESPALIER_NVRTC_INCLUDE})
target_include_directories(standin-tests PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(standin-tests PRIVATE espalier_internals)
target_link_libraries(standin-tests PRIVATE espalier_catch espalier_standin ${ESPALIER_NVRTC}
                                            Threads::Threads ${CMAKE_DL_LIBS})
# The references are small, and optimising them takes longer than running them.
target_compile_options(standin-tests PRIVATE -O0 -g0 -ffp-contract=off -fwrapv)
target_compile_definitions(standin-tests PRIVATE
  KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels"
  CUDA_INCLUDE="${ESPALIER_CUDA_INCLUDE}"
  CUB_INCLUDE="${ESPALIER_CUB_INCLUDE}"
  CUTLASS_INCLUDE="${ESPALIER_CUTLASS_INCLUDE}")
set_target_properties(standin-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

# Runs the cases that match `tags`. Further arguments override the default settings. With LONG, they
# run only under `scripts/test --long`.
function(standin_test name tags)
  cmake_parse_arguments(PARSE_ARGV 2 arg LONG "" "")
  if(arg_LONG)
    set(only CONFIGURATIONS Long)
  endif()
  get_filename_component(nvrtc_folder ${ESPALIER_NVRTC} DIRECTORY)
  set(environment LD_LIBRARY_PATH=${CMAKE_BINARY_DIR}/standin:${nvrtc_folder}
                  ESPALIER_STANDIN_ARCH=80 ESPALIER_STANDIN_DEVICES=2 ESPALIER_STANDIN_SHUFFLE=0)
  list(APPEND environment ${arg_UNPARSED_ARGUMENTS})
  add_test(NAME standin.${name} ${only} COMMAND standin-tests --warn NoAssertions ${tags})
  set_tests_properties(standin.${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

foreach(topic arithmetic conversions warps matrices checks counters driver uninitialized)
  standin_test(${topic} [${topic}])
endforeach()
foreach(architecture 75 80 89 90 120)
  standin_test(sm_${architecture} [architecture] ESPALIER_STANDIN_ARCH=${architecture})
endforeach()
# NVRTC has a different compiler for sm_100 and later, which writes different PTX.
standin_test(sm_120.kernels [arithmetic],[conversions],[warps],[matrices] ESPALIER_STANDIN_ARCH=120)
standin_test(sm_90.pipelines [pipelines] ESPALIER_STANDIN_ARCH=90)
standin_test(shuffled [shuffled] ESPALIER_STANDIN_SHUFFLE=7)

if(ESPALIER_CUB_INCLUDE)
  standin_test(cub [cub])
else()
  espalier_skip_cuda(standin.cub "CUB was not found; set CUDAToolkit_ROOT")
endif()
if(ESPALIER_CUB_INCLUDE AND ESPALIER_CUTLASS_INCLUDE)
  standin_test(cutlass [cutlass])
  standin_test(sm_90.cutlass [cutlass-sm90] ESPALIER_STANDIN_ARCH=90)
  standin_test(sm_90.cutlass-gemms [cutlass-sm90-gemms] ESPALIER_STANDIN_ARCH=90 LONG)
else()
  espalier_skip_cuda(standin.cutlass "CUTLASS or the CCCL headers were not found; set CUTLASS_ROOT")
endif()
