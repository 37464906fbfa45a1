# Every kernel that the CUDA tests ran is then compiled for each architecture that we support.
add_executable(espalier-compile-all compile_all.cpp)
espalier_warnings(espalier-compile-all)
target_compile_features(espalier-compile-all PRIVATE cxx_std_20)
target_include_directories(espalier-compile-all SYSTEM PRIVATE ${ESPALIER_NVRTC_INCLUDE})
target_link_libraries(espalier-compile-all PRIVATE espalier_internals)
target_link_libraries(espalier-compile-all PRIVATE ${ESPALIER_NVRTC})

get_property(cuda_tests GLOBAL PROPERTY espalier_standin_tests)
# The stand-in's runs have already compiled nearly all of them for sm_80.
set(sample_sm_75 0)
set(sample_sm_90 1)
set(sample_sm_120 2)
foreach(architecture sm_75 sm_80 sm_90 sm_120)
  set(command espalier-compile-all ${architecture} ${kernel_caches}/cuda-standin)
  add_test(NAME nvrtc.${architecture} COMMAND ${command} ${sample_${architecture}})
  add_test(NAME nvrtc.${architecture}.all CONFIGURATIONS Long COMMAND ${command})
  set_tests_properties(nvrtc.${architecture} nvrtc.${architecture}.all PROPERTIES
    DEPENDS "${cuda_tests}"
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${nvrtc_dir}
    TIMEOUT 7200
    COST 50)
endforeach()
