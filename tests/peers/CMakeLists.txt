# Tests against other libraries. Each is skipped unless Python3_EXECUTABLE can import its library.
find_package(Python3 COMPONENTS Interpreter)

# espalier_add_peer_test(<name> <Python module> <script> <argument>...)
function(espalier_add_peer_test name module)
  set(modules "'numpy', 'safetensors', 'torch', '${module}'")
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c
            "from importlib.util import find_spec; assert all(map(find_spec, [${modules}]))"
    RESULT_VARIABLE missing ERROR_QUIET)
  if(Python3_FOUND AND missing EQUAL 0)
    espalier_add_test(cpu peers.${name} COST 15 COMMAND ${Python3_EXECUTABLE} -B ${ARGN})
    set(has_${name} TRUE PARENT_SCOPE)
  else()
    espalier_skip(cpu.peers.${name} "Python3_EXECUTABLE cannot import all of ${modules}")
  endif()
endfunction()

foreach(module spconv torch torchsparse)
  espalier_add_peer_test(${module} ${module} ${CMAKE_CURRENT_SOURCE_DIR}/${module}_weights.py
                         $<TARGET_FILE:espalier-case>)
endforeach()

if(ESPALIER_BUILD_EXAMPLES)
  espalier_add_peer_test(backbone spconv ${PROJECT_SOURCE_DIR}/examples/backbone/peer.py --rounds 0
                         --program $<TARGET_FILE:espalier-backbone>)
  if(ESPALIER_BUILD_PYTHON)
    set(ported --python ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python/site)
  endif()
  espalier_add_peer_test(manual spconv ${PROJECT_SOURCE_DIR}/examples/manual/spconv_block.py
                         $<TARGET_FILE:espalier-manual> ${ported})
  espalier_add_peer_test(trellis_mesh trimesh ${CMAKE_CURRENT_SOURCE_DIR}/trellis_mesh.py
                         $<TARGET_FILE:espalier-trellis>)
endif()

espalier_add_peer_test(training torch ${CMAKE_CURRENT_SOURCE_DIR}/torch_training.py
                       $<TARGET_FILE:espalier-train-unet>)
if(has_training)
  add_executable(espalier-train-unet train_unet.cpp ${PROJECT_SOURCE_DIR}/examples/segment/minkunet.cpp)
  espalier_warnings(espalier-train-unet)
  target_compile_options(espalier-train-unet PRIVATE -O0)
  target_link_libraries(espalier-train-unet PRIVATE espalier::espalier)
endif()

espalier_add_peer_test(trellis_stages transformers ${CMAKE_CURRENT_SOURCE_DIR}/trellis_stages.py
                       $<TARGET_FILE:espalier-trellis-stages>)
if(has_trellis_stages)
  add_executable(espalier-trellis-stages trellis_stages.cpp)
  espalier_warnings(espalier-trellis-stages)
  target_compile_options(espalier-trellis-stages PRIVATE -O0)
  target_link_libraries(espalier-trellis-stages PRIVATE espalier::models)
endif()

set(ESPALIER_TRELLIS2 "$ENV{ESPALIER_TRELLIS2}" CACHE PATH "A checkout of microsoft/TRELLIS.2")
if(has_trellis_stages AND ESPALIER_BUILD_PYTHON AND EXISTS "${ESPALIER_TRELLIS2}/o-voxel")
  espalier_add_test(cpu peers.trellis2 COST 30 ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python/site
    COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/bench/trellis2.py ${ESPALIER_TRELLIS2})
else()
  espalier_skip(cpu.peers.trellis2 "it needs the Python package, and a checkout in ESPALIER_TRELLIS2")
endif()
