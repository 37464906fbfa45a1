find_package(benchmark REQUIRED)
find_package(CLI11 2 REQUIRED)

add_library(espalier_bench_common STATIC geometry.cpp matrices.cpp networks.cpp options.cpp
            statements.cpp workloads.cpp ../examples/backbone/backbone.cpp
            ../examples/backbone/synthetic.cpp)
espalier_warnings(espalier_bench_common)
espalier_unity(espalier_bench_common)
target_include_directories(espalier_bench_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(espalier_bench_common PUBLIC espalier::espalier espalier::models
                      PRIVATE CLI11::CLI11)

add_executable(espalier-bench costs.cpp main.cpp medians.cpp overheads.cpp scaling.cpp sweep.cpp
                              timing.cpp)
espalier_warnings(espalier-bench)
espalier_unity(espalier-bench)
target_link_libraries(espalier-bench PRIVATE espalier_internals)
target_link_libraries(espalier-bench PRIVATE espalier_bench_common benchmark::benchmark)
target_compile_definitions(espalier-bench PRIVATE
  STANDIN_FOLDER="${CMAKE_BINARY_DIR}/standin"
  USER_COMPILER="${CMAKE_CXX_COMPILER}"
  USER_FILE="${CMAKE_CURRENT_SOURCE_DIR}/ten_statements.cpp"
  ESPALIER_INCLUDE="${PROJECT_SOURCE_DIR}/include"
  HANA_INCLUDE="${ESPALIER_HANA_DIR}")

add_executable(espalier-models models.cpp)
espalier_warnings(espalier-models)
target_compile_options(espalier-models PRIVATE -O0)
target_compile_definitions(espalier-models PRIVATE
  CONFIGS="${PROJECT_SOURCE_DIR}/examples/trellis/configs/full")
target_link_libraries(espalier-models PRIVATE espalier_bench_common)

add_executable(espalier-trellis-bench trellis.cpp)
espalier_warnings(espalier-trellis-bench)
target_compile_options(espalier-trellis-bench PRIVATE -O0)
target_include_directories(espalier-trellis-bench PRIVATE ${PROJECT_SOURCE_DIR}/tests/standin)
target_link_libraries(espalier-trellis-bench PRIVATE espalier::models espalier_internals CLI11::CLI11
                                                     ${CMAKE_DL_LIBS})

add_executable(espalier-ops ops.cpp)
add_executable(espalier-point-transformer point_transformer.cpp)
foreach(program espalier-ops espalier-point-transformer)
  espalier_warnings(${program})
  target_compile_options(${program} PRIVATE -Og)
  target_link_libraries(${program} PRIVATE espalier::espalier)
endforeach()

# Built only so that it cannot fall behind the headers.
add_library(espalier_ten_statements OBJECT ten_statements.cpp)
espalier_warnings(espalier_ten_statements)
target_link_libraries(espalier_ten_statements PRIVATE espalier::espalier)

# All that the overheads need: without a GPU, NVRTC is timed on the stand-in driver.
add_custom_target(espalier-overhead)
add_dependencies(espalier-overhead espalier-bench)

if(TARGET espalier_standin)
  add_dependencies(espalier-overhead espalier_standin)

  add_executable(espalier-kernels kernels/attention.cpp kernels/counts.cpp kernels/gradients.cpp
                                  kernels/launches.cpp kernels/main.cpp kernels/fused_mlps.cpp
                                  kernels/products.cpp kernels/ptxas.cpp kernels/single_ops.cpp
                                  kernels/wgmma.cpp)
  espalier_warnings(espalier-kernels)
  espalier_unity(espalier-kernels)
  add_dependencies(espalier-kernels espalier_standin)
  target_include_directories(espalier-kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests/standin)
  target_include_directories(espalier-kernels SYSTEM PRIVATE ${ESPALIER_NVRTC_INCLUDE})
  target_link_libraries(espalier-kernels PRIVATE espalier_bench_common espalier_internals
                                                 ${ESPALIER_NVRTC} ${CMAKE_DL_LIBS})
else()
  add_custom_target(espalier-kernels
    COMMAND ${CMAKE_COMMAND} -E echo "Counting kernels needs NVRTC and cuda.h; set CUDAToolkit_ROOT"
    COMMAND ${CMAKE_COMMAND} -E false
    VERBATIM)
endif()

if(NOT ESPALIER_BUILD_TESTS)
  return()
endif()

set(cache ESPALIER_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache)

add_test(NAME bench.json COMMAND espalier-bench --json --resolution 8 --benchmark_repetitions=1
                                 --only adaln neighbor_map conv32 warm_statement)
set(ms "\": [0-9]+\\.[0-9]+")
set_tests_properties(bench.json PROPERTIES
  ENVIRONMENT "${cache};ESPALIER_DEVICE=cpu"
  PASS_REGULAR_EXPRESSION "^{\"adaln${ms}, \"neighbor_map${ms}, \"conv32${ms}, \"warm_statement${ms}}\n$")

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME bench.chart COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/chart.py --check)
endif()

if(TARGET espalier_standin)
  add_test(NAME bench.kernel_limits COMMAND espalier-kernels --check)
  set_tests_properties(bench.kernel_limits PROPERTIES
    ENVIRONMENT ${cache}
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_BINARY_DIR}/standin
    COST 20)
endif()
