# Every test has one body and runs on es::default_device(). This file builds them into one program;
# suites.cmake runs it on each back end.
include(${PROJECT_SOURCE_DIR}/cmake/Catch.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/CudaToolkit.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Skip.cmake)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/standin/")
file(GLOB helper_sources CONFIGURE_DEPENDS fuzz/*.cpp random/*.cpp support/*.cpp)
list(FILTER helper_sources EXCLUDE REGEX "(_test|/catch_main)\\.cpp$")
file(GLOB oracle_sources CONFIGURE_DEPENDS oracle/*.cpp)
list(FILTER oracle_sources EXCLUDE REGEX "_test\\.cpp$")

add_library(espalier_oracle OBJECT ${oracle_sources})
espalier_warnings(espalier_oracle)
espalier_unity(espalier_oracle)
espalier_uninstrumented(espalier_oracle)
target_include_directories(espalier_oracle PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(espalier_oracle PRIVATE -O2 -ffp-contract=off)
target_link_libraries(espalier_oracle PUBLIC espalier::espalier)

add_executable(espalier-tests ${helper_sources})
espalier_warnings(espalier-tests)
espalier_unity(espalier-tests)
target_link_libraries(espalier-tests PRIVATE espalier_internals)
set_source_files_properties(behaviour/cache_test.cpp behaviour/environment_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ESPALIER_TEST_CXX="${CMAKE_CXX_COMPILER}")
set_source_files_properties(nn/trellis_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ESPALIER_TRELLIS_CONFIGS="${PROJECT_SOURCE_DIR}/examples/trellis/configs/")
espalier_test_sources(espalier-tests ${test_sources})
target_link_libraries(espalier-tests PRIVATE espalier_oracle
  espalier::models espalier_catch nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# Test bodies take far longer to optimise than to run.
target_compile_options(espalier-tests PRIVATE -O0)
target_precompile_headers(espalier-tests PRIVATE support/testing.hpp)

include(back_ends.cmake)
include(suites.cmake)
add_subdirectory(case)
# It runs one thread, and forks in a way that TSan does not follow.
if(NOT ESPALIER_SANITIZE MATCHES thread)
  add_subdirectory(faults)
endif()
# The rest run no code that a sanitizer would check.
if(ESPALIER_SANITIZE)
  return()
endif()
add_subdirectory(layers)
add_subdirectory(misuse)
add_subdirectory(package)
add_subdirectory(peers)
add_subdirectory(python)
add_subdirectory(api)
if(ESPALIER_BUILD_BENCH)
  add_subdirectory(plans)
else()
  espalier_skip(cpu.plans "it needs ESPALIER_BUILD_BENCH")
endif()
if(cuda-standin IN_LIST back_ends)
  add_subdirectory(nvrtc)
  add_subdirectory(gpu_check)
endif()
