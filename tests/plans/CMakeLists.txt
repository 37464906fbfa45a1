# The kernels of the benchmarks, the examples and TRELLIS.2 on three targets, against golden files.
set(examples ${PROJECT_SOURCE_DIR}/examples)
add_executable(espalier-plans main.cpp models.cpp ${examples}/demo/network.cpp
               ${examples}/demo/parameters.cpp ${examples}/segment/minkunet.cpp
               ${examples}/vae/model.cpp)
espalier_warnings(espalier-plans)
espalier_unity(espalier-plans)
target_compile_options(espalier-plans PRIVATE -O0)
target_link_libraries(espalier-plans PRIVATE espalier_internals)
target_include_directories(espalier-plans PRIVATE ${examples})
target_compile_definitions(espalier-plans PRIVATE GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden"
                           CONFIGS="${examples}/trellis/configs/full")
target_link_libraries(espalier-plans PRIVATE espalier_bench_common)

espalier_add_test(cpu plans COMMAND espalier-plans COST 10)
