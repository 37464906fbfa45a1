# Rehearses scripts/gpu-check on the stand-in driver: one step of each kind, or all of them.
if(NOT (ESPALIER_BUILD_EXAMPLES AND ESPALIER_BUILD_BENCH))
  return()
endif()
find_package(Python3 COMPONENTS Interpreter)
set(rehearse ${PROJECT_SOURCE_DIR}/scripts/gpu-check)
if(Python3_FOUND)
  list(APPEND rehearse --python ${Python3_EXECUTABLE})
endif()
set(settings ESPALIER_BUILD=${CMAKE_BINARY_DIR})

espalier_add_test(cuda-standin gpu-check.short COST 30 ENVIRONMENT ${settings}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/short.sh ${CMAKE_CURRENT_BINARY_DIR} ${rehearse})
espalier_add_test(cuda-standin gpu-check.whole LONG ENVIRONMENT ${settings}
  COMMAND ${rehearse} --out ${CMAKE_CURRENT_BINARY_DIR}/whole.txt)
# Both pack the same bundle.
set_tests_properties(cuda-standin.gpu-check.short cuda-standin.gpu-check.whole PROPERTIES
  RESOURCE_LOCK gpu-check)
