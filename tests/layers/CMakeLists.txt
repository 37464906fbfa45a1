set(check -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} ${check})

# The control: a tree with one fault of each kind.
set(tangle ${CMAKE_CURRENT_BINARY_DIR}/tangle)
file(WRITE ${tangle}/include/espalier/nn/leak.hpp "#include \"ir/up.hpp\"\n")
file(WRITE ${tangle}/jit/cpu/sideways.cpp "#include \"cuda/driver.hpp\"\n")
file(WRITE ${tangle}/jit/ir/up.hpp "#include <espalier/ops/math.hpp>\n#include \"../ops/rule.hpp\"\n")
file(WRITE ${tangle}/jit/stray/new.cpp "")
file(WRITE ${tangle}/src/cuda/misplaced.cpp "")
add_test(NAME layers.control COMMAND ${CMAKE_COMMAND} -DROOT=${tangle} ${check})
set_tests_properties(layers.control PROPERTIES PASS_REGULAR_EXPRESSION
  "CMake Error.*private.*cuda is not below cpu.*ops is not below ir.*relative path.*in no layer.*misplaced.cpp is in no layer")
