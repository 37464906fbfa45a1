# The released interface still compiles. Nothing is linked or run.
set(includes "$<TARGET_PROPERTY:espalier,INTERFACE_INCLUDE_DIRECTORIES>")
math(EXPR version
     "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
add_test(NAME api.released
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -Wno-unused-result
          "-I$<JOIN:${includes},$<SEMICOLON>-I>" -DPACKAGE_VERSION=${version}
          ${CMAKE_CURRENT_SOURCE_DIR}/released.cpp
  COMMAND_EXPAND_LISTS)

# UBSan changes what g++ accepts in a constant expression, and a scalar_op is one.
add_test(NAME api.sanitized
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -fsanitize=undefined
          "-I$<JOIN:${includes},$<SEMICOLON>-I>" ${PROJECT_SOURCE_DIR}/examples/deploy.cpp
  COMMAND_EXPAND_LISTS)
