# Warnings for the project's own targets. They are private: consumers inherit no flags, and see none.
include_guard(GLOBAL)

option(ESPALIER_WERROR "Treat warnings as errors" OFF)

function(espalier_warnings target)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  # Kernels write & for && to avoid branches.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:Clang>:-Wno-bitwise-instead-of-logical> $<$<BOOL:${ESPALIER_WERROR}>:-Werror>)
endfunction()
