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

set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} espalier/*)
list(FILTER parts EXCLUDE REGEX __pycache__)
file(MAKE_DIRECTORY ${site}/espalier)
foreach(part IN LISTS parts)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${part} ${site}/${part} SYMBOLIC)
endforeach()

add_custom_target(espalier-python)

# espalier_extension(<name> <folder>...): a compiled module of the package, with its stubs.
function(espalier_extension name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  nanobind_add_module(${name} STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
  espalier_warnings(${name})
  espalier_unity(${name})
  # Only the module's entry point is visible, so another copy of the library cannot clash with it.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${site}/espalier)
  nanobind_add_stub(${name}_stubs MODULE espalier.${name} INCLUDE_PRIVATE
                    OUTPUT ${site}/espalier/${name}.pyi
                    PYTHON_PATH ${site} PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stubs.txt
                    DEPENDS _native ${name} stubs.txt)
  add_dependencies(espalier-python ${name}_stubs)
  if(SKBUILD)
    install(TARGETS ${name} DESTINATION espalier)
    install(FILES ${site}/espalier/${name}.pyi DESTINATION espalier)
  endif()
endfunction()

espalier_extension(_native bridge calls classes listed)
target_include_directories(_native PRIVATE .)
target_link_libraries(_native PRIVATE espalier espalier_internals OpenMP::OpenMP_CXX)

if(TARGET espalier::models)
  espalier_extension(_trellis models)
  target_compile_options(_trellis PRIVATE -O0)
  target_link_libraries(_trellis PRIVATE espalier::models)
endif()
