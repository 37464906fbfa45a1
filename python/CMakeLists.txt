# The package espalier. pip builds it through pyproject.toml. In a checkout, the build folder's
# `python/site` is the package's site, for PYTHONPATH.
if(Python3_EXECUTABLE AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
# The stable ABI needs only the same headers on Linux, but CMake names it only from 3.26.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule INTERFACE IMPORTED)
  target_link_libraries(Python::SABIModule INTERFACE Python::Module)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB sources CONFIGURE_DEPENDS bridge/*.cpp calls/*.cpp classes/*.cpp listed/*.cpp)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
espalier_warnings(_native)
espalier_unity(_native)
target_include_directories(_native PRIVATE .)
target_link_libraries(_native PRIVATE espalier espalier_internals OpenMP::OpenMP_CXX)
# Only the module's entry point is visible, so another copy of the library cannot clash with it.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${site}/espalier)
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} espalier/*)
list(FILTER parts EXCLUDE REGEX __pycache__)
file(MAKE_DIRECTORY ${site}/espalier)
foreach(part IN LISTS parts)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${part} ${site}/${part} SYMBOLIC)
endforeach()

nanobind_add_stub(espalier_stubs MODULE espalier._native INCLUDE_PRIVATE
                  OUTPUT ${site}/espalier/_native.pyi
                  PYTHON_PATH ${site} PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stubs.txt
                  DEPENDS _native stubs.txt)
add_custom_target(espalier-python DEPENDS espalier_stubs)

if(SKBUILD)
  install(TARGETS _native DESTINATION espalier)
  install(FILES ${site}/espalier/_native.pyi DESTINATION espalier)
endif()
