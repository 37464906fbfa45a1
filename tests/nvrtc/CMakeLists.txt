# Every kernel that the CUDA tests ran is then compiled for each architecture that we support.
add_executable(espalier-compile-all compile_all.cpp)
espalier_warnings(espalier-compile-all)
target_compile_features(espalier-compile-all PRIVATE cxx_std_20)
target_include_directories(espalier-compile-all SYSTEM PRIVATE ${ESPALIER_NVRTC_INCLUDE})
target_link_libraries(espalier-compile-all PRIVATE espalier_internals)
target_link_libraries(espalier-compile-all PRIVATE ${ESPALIER_NVRTC})

get_property(cuda_tests GLOBAL PROPERTY espalier_standin_tests)
option(ESPALIER_SHARE_ARCHITECTURES "Deal most kernels among sm_75, sm_90 and sm_120" OFF)
if(ESPALIER_SHARE_ARCHITECTURES)
  set(third_sm_75 0)
  set(third_sm_90 1)
  set(third_sm_120 2)
endif()
foreach(architecture sm_75 sm_80 sm_90 sm_120)
  add_test(NAME nvrtc.${architecture}
           COMMAND espalier-compile-all ${architecture} ${kernel_caches}/cuda-standin
                   ${third_${architecture}})
  set_tests_properties(nvrtc.${architecture} PROPERTIES
    DEPENDS "${cuda_tests}"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${nvrtc_dir}
    COST 50)
endforeach()
