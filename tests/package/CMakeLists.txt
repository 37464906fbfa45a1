# A project of someone else's, built outside the checkout. Between them the tests cover static and
# shared libraries and both compilers, for the price of one more build of the library.
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
set(environment CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND}
                CMAKE_GENERATOR=${CMAKE_GENERATOR})

if(ESPALIER_PACKAGE)
  set(compilers ${CMAKE_CXX_COMPILER})
  if(ESPALIER_CLANG)
    list(APPEND compilers ${ESPALIER_CLANG})
  endif()
  espalier_add_test(cpu package.archive COST 30 ENVIRONMENT ${environment}
                    COMMAND ${check} archive ${PROJECT_BINARY_DIR} ${compilers})
endif()

find_program(ESPALIER_GIT git)
execute_process(COMMAND ${ESPALIER_CLANG} -fopenmp -E -include omp.h -x c++ /dev/null
                RESULT_VARIABLE lacks_clang OUTPUT_QUIET ERROR_QUIET)
if(NOT ESPALIER_GIT OR lacks_clang)
  espalier_skip(cpu.package.git "it needs git, and clang++ with libomp-dev")
else()
  espalier_add_test(cpu package.git LONG COST 100 ENVIRONMENT ${environment}
                    COMMAND ${check} git ${PROJECT_SOURCE_DIR} ${ESPALIER_CLANG})
endif()
