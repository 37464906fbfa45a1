# Every kernel that the CUDA tests ran is then compiled for each architecture that we support.
add_executable(espalier-compile-all compile_all.cpp)
espalier_warnings(espalier-compile-all)
target_compile_features(espalier-compile-all PRIVATE cxx_std_20)
target_include_directories(espalier-compile-all SYSTEM PRIVATE ${ESPALIER_NVRTC_INCLUDE})
target_link_libraries(espalier-compile-all PRIVATE ${ESPALIER_NVRTC})

get_property(cuda_tests GLOBAL PROPERTY espalier_standin_tests)
foreach(architecture sm_75 sm_80 sm_90 sm_120)
  add_test(NAME nvrtc.${architecture}
           COMMAND espalier-compile-all ${architecture} ${kernel_caches}/cuda-standin)
  set_tests_properties(nvrtc.${architecture} PROPERTIES
    DEPENDS "${cuda_tests}"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${nvrtc_dir}
    COST 50)
endforeach()
