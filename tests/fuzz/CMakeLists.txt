# A project of its own, which scripts/fuzz builds with clang. Only the readers and the targets are
# instrumented: they take the place of their twins in the static libraries of the ordinary
# build in ESPALIER_BUILD.
cmake_minimum_required(VERSION 3.22)
project(espalier_fuzz LANGUAGES CXX)

get_filename_component(root ${CMAKE_CURRENT_SOURCE_DIR}/../.. ABSOLUTE)
include(${root}/cmake/Unity.cmake)
include(${root}/cmake/ModelLibraries.cmake)
find_package(nlohmann_json 3.10 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ${root}/src/io/*.cpp
     ${root}/src/models/trellis/files/*.cpp)
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
add_executable(espalier-fuzz ${sources})
espalier_unity(espalier-fuzz)

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_features(espalier-fuzz PRIVATE cxx_std_20)
target_compile_definitions(espalier-fuzz PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(espalier-fuzz PRIVATE -O1 -gline-tables-only ${sanitizers})
target_include_directories(espalier-fuzz PRIVATE ${root}/include ${root} ${root}/jit ${root}/src
                                                 ${root}/tests)
target_link_options(espalier-fuzz PRIVATE ${sanitizers})
target_link_libraries(espalier-fuzz PRIVATE ${ESPALIER_BUILD}/src/models/trellis/libespalier_models.a
  ${ESPALIER_BUILD}/src/libespalier.a meshoptimizer::meshoptimizer PkgConfig::espalier_model_files
  nlohmann_json::nlohmann_json -l:libgomp.so.1 ${CMAKE_DL_LIBS})
