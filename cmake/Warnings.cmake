# Warnings for the project's own targets. They are private: consumers inherit no flags.
include_guard(GLOBAL)

option(ESPALIER_WERROR "Treat warnings as errors" OFF)

function(espalier_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${ESPALIER_WERROR}>:-Werror>)
endfunction()
