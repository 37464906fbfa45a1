# Instruments all that this project builds. The library does the same to the kernels that it compiles.
include_guard(GLOBAL)

set(ESPALIER_SANITIZE "" CACHE STRING "address, undefined, both with a comma between, or thread")

if(NOT ESPALIER_SANITIZE MATCHES "^(|(address|undefined|thread)(,(address|undefined|thread))*)$")
  message(FATAL_ERROR "ESPALIER_SANITIZE takes address, undefined and thread, with commas between; "
                      "got '${ESPALIER_SANITIZE}'")
elseif(ESPALIER_SANITIZE MATCHES address AND ESPALIER_SANITIZE MATCHES thread)
  message(FATAL_ERROR "ESPALIER_SANITIZE: address and thread cannot share a program")
endif()

if(ESPALIER_SANITIZE)
  # Once it is instrumented, code takes twice as long to compile at -O1 as at -Og.
  add_compile_options(-fsanitize=${ESPALIER_SANITIZE} -fno-sanitize-recover=all -Og -g1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ESPALIER_SANITIZE})
endif()
if(ESPALIER_SANITIZE MATCHES undefined)
  # Clang counts the first as undefined; GCC does not. The second checks indices and empty optionals.
  add_compile_options(-fsanitize=float-cast-overflow -D_GLIBCXX_ASSERTIONS)
endif()

if("-fsanitize=${ESPALIER_SANITIZE} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize=[^ ]*undefined")
  add_compile_definitions(ES_SANITIZE_UNDEFINED)
endif()

# Leaves the target as it is in a plain build: it is no part of the product, and slow enough already.
function(espalier_uninstrumented target)
  if(ESPALIER_SANITIZE)
    target_compile_options(${target} PRIVATE -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -g0)
    target_link_options(${target} PRIVATE -fno-sanitize=all)
  endif()
endfunction()

# Fails the test on any report, even if its output and not its exit status decides.
function(espalier_heed_sanitizers test)
  if(NOT ESPALIER_SANITIZE)
    return()
  endif()
  set_property(TEST ${test} APPEND PROPERTY FAIL_REGULAR_EXPRESSION
               "(ERROR|WARNING|FATAL): [A-Za-z]+Sanitizer:" ": runtime error: ")
  # Some tests ask for more memory than there is.
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT
               ASAN_OPTIONS=allocator_may_return_null=1:handle_abort=1:detect_stack_use_after_return=1
               LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/known_leaks.txt:print_suppressions=0
               TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1
               UBSAN_OPTIONS=print_stacktrace=1)
endfunction()
