include_guard(GLOBAL)

# Registers a test that is always skipped, and says why.
function(espalier_skip name reason)
  message(WARNING "${name} will be skipped: ${reason}")
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endfunction()
