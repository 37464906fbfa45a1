# What the installed libraries have in common.
include_guard(GLOBAL)

function(espalier_library target)
  espalier_warnings(${target})
  espalier_unity(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()
