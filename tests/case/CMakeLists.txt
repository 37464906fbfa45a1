# espalier-case runs one conformance case. It sees the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp ops/*.cpp)
add_executable(espalier-case ${sources})
espalier_warnings(espalier-case)
espalier_unity(espalier-case)
target_compile_options(espalier-case PRIVATE -O0)
target_include_directories(espalier-case PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(espalier-case PRIVATE espalier::models nlohmann_json::nlohmann_json)

set(ESPALIER_CONFORMANCE ${PROJECT_SOURCE_DIR}/../shared/conformance
    CACHE PATH "The conformance cases and their check.py")
if(NOT EXISTS ${ESPALIER_CONFORMANCE}/check.py)
  espalier_skip(conformance "there are no cases in ${ESPALIER_CONFORMANCE}")
  return()
endif()

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  execute_process(COMMAND ${Python3_EXECUTABLE} -c "import numpy"
                  RESULT_VARIABLE numpy_missing ERROR_QUIET)
endif()
if(NOT Python3_FOUND OR numpy_missing)
  espalier_skip(conformance "check.py needs Python 3 with NumPy; set Python3_EXECUTABLE")
  return()
endif()

set(groups core layout conv nets special grad)
list(TRANSFORM groups PREPEND ${ESPALIER_CONFORMANCE}/ OUTPUT_VARIABLE folders)
foreach(back_end IN LISTS back_ends)
  set(device cuda)
  # The cases' kernels are more instances of what the tests compile for every architecture.
  set(cache ESPALIER_CACHE=${cuda_caches}/conformance)
  if(back_end STREQUAL cpu)
    set(device cpu)
    set(cache "")
  endif()
  foreach(group IN LISTS groups)
    espalier_add_test(${back_end} conformance.${group} COST 15 ENVIRONMENT ${cache}
      COMMAND ${Python3_EXECUTABLE} ${ESPALIER_CONFORMANCE}/check.py ${ESPALIER_CONFORMANCE}/${group}
              --runner $<TARGET_FILE:espalier-case> --device ${device})
  endforeach()
  if(back_end STREQUAL cuda-standin)
    foreach(mma mma wgmma)
      espalier_add_test(${back_end} conformance.sm_90.${mma} LONG
        ENVIRONMENT ESPALIER_STANDIN_ARCH=90 ESPALIER_MMA=${mma} ESPALIER_CACHE=${cuda_caches}/sm_90
        COMMAND ${Python3_EXECUTABLE} ${ESPALIER_CONFORMANCE}/check.py ${folders}
                --runner $<TARGET_FILE:espalier-case> --device cuda)
    endforeach()
  endif()
  espalier_add_test(${back_end} conformance.conv.gather_scatter COST 15
    ENVIRONMENT ${cache} ESPALIER_CONV=gather_scatter
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/values_only.sh
            ${Python3_EXECUTABLE} ${ESPALIER_CONFORMANCE}/check.py ${ESPALIER_CONFORMANCE}/conv
            --runner $<TARGET_FILE:espalier-case> --device ${device})
endforeach()
