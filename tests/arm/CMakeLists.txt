# A project of its own, which scripts/test-arm cross-compiles. It has the tests of the tensors, the ops
# and their gradients, which need no library that is built for Arm.
cmake_minimum_required(VERSION 3.22)
project(espalier_arm LANGUAGES CXX)

get_filename_component(root ${CMAKE_CURRENT_SOURCE_DIR}/../.. ABSOLUTE)
add_subdirectory(${root} espalier)
include(${root}/cmake/Catch.cmake)

file(GLOB helpers CONFIGURE_DEPENDS ${root}/tests/oracle/*.cpp ${root}/tests/support/*.cpp)
list(FILTER helpers EXCLUDE REGEX "(_test|/catch_main)\\.cpp$")
add_library(helpers OBJECT ${helpers})
espalier_unity(helpers)
target_compile_options(helpers PRIVATE -O1 -ffp-contract=off)
target_link_libraries(helpers PUBLIC espalier::espalier espalier_internals espalier_catch)

file(GLOB tests CONFIGURE_DEPENDS ${root}/tests/ops/*_test.cpp
     ${root}/tests/tensor/*_test.cpp ${root}/tests/autograd/*_test.cpp)
add_executable(espalier-tests)
espalier_test_sources(espalier-tests ${tests})
target_precompile_headers(espalier-tests PRIVATE ${root}/tests/support/testing.hpp)
target_link_libraries(espalier-tests PRIVATE helpers ${CMAKE_DL_LIBS})
