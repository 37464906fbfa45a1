# A test for each branch of misuse.cpp, and the control.
set(source ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})

set(includes "$<TARGET_PROPERTY:espalier,INTERFACE_INCLUDE_DIRECTORIES>")
# Naming one of the compiler's own folders with -I is harmless: it keeps its place in the search.
set(compiler ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${includes},$<SEMICOLON>-I>")

# Parsing the headers is nearly all the work, so it is done once.
set(header ${CMAKE_CURRENT_BINARY_DIR}/precompiled.hpp)
file(CONFIGURE OUTPUT ${header} CONTENT "#include \"espalier/espalier.hpp\"\n")
add_test(NAME misuse.precompile COMMAND ${compiler} -x c++-header ${header} -o ${header}.gch
         COMMAND_EXPAND_LISTS)
set_tests_properties(misuse.precompile PROPERTIES FIXTURES_SETUP precompiled-umbrella)

function(add_compilation test)
  add_test(NAME ${test} COMMAND ${compiler} -fsyntax-only -include ${header} ${ARGN} ${source}
           COMMAND_EXPAND_LISTS)
  set_tests_properties(${test} PROPERTIES FIXTURES_REQUIRED precompiled-umbrella)
endfunction()

add_compilation(misuse.control)

set(branch "defined\\(([A-Z_]+)\\) +// (.+)$")
file(STRINGS ${source} lines REGEX "^#(el)?if ")
foreach(line IN LISTS lines)
  if(NOT line MATCHES "${branch}")
    message(FATAL_ERROR "misuse.cpp: a branch lacks its sentence: ${line}")
  endif()
  string(TOLOWER misuse.${CMAKE_MATCH_1} test)
  add_compilation(${test} -D${CMAKE_MATCH_1})
  set_tests_properties(${test} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: static.assert[^\n]*${CMAKE_MATCH_2}")
endforeach()
