# The Python package, as the build folder has it; and, in a long run, as pip installs it.
if(NOT ESPALIER_BUILD_PYTHON)
  espalier_skip(cpu.python "it needs ESPALIER_BUILD_PYTHON, which scripts/test --python turns on")
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(site PYTHONPATH=${PROJECT_BINARY_DIR}/python/site PYTHONDONTWRITEBYTECODE=1)

foreach(suite compat models nn ops spconv torch)
  espalier_add_test(cpu python.${suite} COST 20 ENVIRONMENT ${site}
    COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
            ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
endforeach()
foreach(back_end IN LISTS back_ends)
  if(NOT back_end STREQUAL cpu)
    espalier_add_test(${back_end} python COST 20 ENVIRONMENT ${site}
      COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/on_gpu.py --verbose)
  endif()
endforeach()
# It fails if an op has no case, or differs from its peer.
espalier_add_test(cpu python.bench_ops LONG ENVIRONMENT ${site}
  COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/bench/ops.py --sizes 2000 --seconds 0.001)
espalier_add_test(cpu python.install LONG
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${PROJECT_SOURCE_DIR} ${Python3_EXECUTABLE})
