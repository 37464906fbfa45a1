find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt 8 REQUIRED)
find_path(ESPALIER_HANA_DIR boost/hana/basic_tuple.hpp REQUIRED DOC "Where Boost.Hana is")
find_path(ESPALIER_XXHASH_DIR xxhash.h REQUIRED DOC "Where xxHash is")

set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/core/*.cpp ${root}/jit/*.cpp ${root}/src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/models/trellis/")
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${root}/jit/kernels/*.hpp ${root}/jit/kernels/*.cuh)

# For the tests and the benchmarks that look inside the library.
add_library(espalier_internals INTERFACE)
target_include_directories(espalier_internals INTERFACE ${root} ${root}/jit ${root}/src)
target_link_libraries(espalier_internals INTERFACE fmt::fmt-header-only)

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${root}/jit/kernels -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  COMMENT "Embedding the kernel templates"
  VERBATIM)

add_library(espalier ${sources} ${embedded})
add_library(espalier::espalier ALIAS espalier)
espalier_library(espalier)
set_target_properties(espalier PROPERTIES CXX_VISIBILITY_PRESET default)
target_compile_features(espalier PUBLIC cxx_std_20)
# Maps are built by this code, so it is optimised even in a project that names no build type.
target_compile_options(espalier PRIVATE $<$<CONFIG:>:-O2>)
# Parsing these is a third of the library's build.
target_precompile_headers(espalier PRIVATE <algorithm> <array> <atomic>
  <boost/container/small_vector.hpp> <functional> <list> <map>
  <memory> <memory_resource> <mutex> <optional> <span> <string> <variant> <vector>)
target_include_directories(espalier
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(espalier SYSTEM
  PUBLIC $<BUILD_INTERFACE:${ESPALIER_HANA_DIR}>
  PRIVATE ${ESPALIER_XXHASH_DIR})
# An installed package needs none of the header-only libraries, and finds the rest for itself.
target_link_libraries(espalier PRIVATE ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:espalier_internals>
  $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>
  $<BUILD_INTERFACE:Threads::Threads> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
