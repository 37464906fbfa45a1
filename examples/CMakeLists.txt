find_package(CLI11 2 REQUIRED)

function(espalier_example name)
  add_executable(espalier-${name} ${ARGN})
  espalier_warnings(espalier-${name})
  espalier_unity(espalier-${name})
  target_link_libraries(espalier-${name} PRIVATE espalier::espalier CLI11::CLI11)
endfunction()

espalier_example(readme readme.cpp)
espalier_example(tutorial tutorial.cpp)
espalier_example(deploy deploy.cpp)
espalier_example(manual manual/fusion.cpp manual/main.cpp manual/networks.cpp
                 manual/spconv_block.cpp manual/tensors.cpp)
espalier_example(basics basics.cpp)
espalier_example(devices devices.cpp)
espalier_example(memory embedding/memory.cpp)
espalier_example(kernel embedding/kernel.cpp)
espalier_example(graph-conv graph_conv.cpp)
espalier_example(backbone backbone/backbone.cpp backbone/int8.cpp backbone/main.cpp
                 backbone/synthetic.cpp)

# Not find_package(assimp): some distributions' configuration files need packages they do not pull in.
find_path(ESPALIER_ASSIMP_DIR assimp/scene.h REQUIRED DOC "Where assimp's headers are")
find_library(ESPALIER_ASSIMP assimp REQUIRED DOC "The assimp library")
find_package(PNG REQUIRED)

# Meshes, voxels and pictures, which the programs below share.
add_library(espalier_voxels STATIC demo/mesh.cpp demo/picture.cpp demo/points.cpp demo/voxelize.cpp)
espalier_warnings(espalier_voxels)
target_compile_features(espalier_voxels PUBLIC cxx_std_20)
target_include_directories(espalier_voxels PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(espalier_voxels SYSTEM PRIVATE ${ESPALIER_ASSIMP_DIR})
target_link_libraries(espalier_voxels PRIVATE ${ESPALIER_ASSIMP} PNG::PNG)

espalier_example(trellis trellis/files.cpp trellis/main.cpp)
target_compile_options(espalier-trellis PRIVATE -O0)
target_link_libraries(espalier-trellis PRIVATE espalier::models)
espalier_example(trellis-library trellis/library.cpp)
target_link_libraries(espalier-trellis-library PRIVATE espalier::models)
if(ESPALIER_PACKAGE)
  file(RELATIVE_PATH to_libraries /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
  set_target_properties(espalier-trellis PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
  install(TARGETS espalier-trellis OPTIONAL)
endif()

espalier_example(demo demo/main.cpp demo/network.cpp demo/parameters.cpp demo/palette.cpp
                 demo/reference.cpp demo/scene.cpp)
target_link_libraries(espalier-demo PRIVATE espalier_voxels)
# The plain loops do billions of multiply-adds, and -O2 does not vectorise them.
set_source_files_properties(demo/reference.cpp PROPERTIES COMPILE_OPTIONS -O3)

espalier_example(vae vae/main.cpp vae/model.cpp vae/report.cpp vae/shapes.cpp)
target_link_libraries(espalier-vae PRIVATE espalier_voxels)
espalier_example(segment backbone/synthetic.cpp segment/main.cpp segment/minkunet.cpp)
# Their time is spent in kernels, and optimising their own code would only slow the build.
foreach(name deploy manual segment tutorial vae)
  target_compile_options(espalier-${name} PRIVATE -O0)
endforeach()

if(NOT ESPALIER_BUILD_TESTS)
  return()
endif()

# Runs a program with a kernel cache of the build's own. Given an `expected` pattern, its output
# decides; otherwise its exit status does.
function(example_test name expected)
  add_test(NAME examples.${name} COMMAND ${ARGN})
  set_tests_properties(examples.${name} PROPERTIES
    ENVIRONMENT ESPALIER_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache)
  espalier_heed_sanitizers(examples.${name})
  if(expected)
    set_tests_properties(examples.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
  endif()
endfunction()

set(samples ${CMAKE_CURRENT_SOURCE_DIR}/demo/samples)
set(small --resolution 16 --out ${CMAKE_CURRENT_BINARY_DIR}/out)

example_test(readme "^1 kernel.*subm_conv, silu, mul, add" espalier-readme)
find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  # The pages show what the CPU's kernels fuse.
  example_test(manual "" ${CMAKE_COMMAND} -E env ESPALIER_DEVICE=cpu ${Python3_EXECUTABLE}
               ${CMAKE_CURRENT_SOURCE_DIR}/manual/check.py $<TARGET_FILE_DIR:espalier-manual>)
else()
  espalier_skip(examples.manual "manual/check.py needs Python 3")
endif()
example_test(tutorial "" espalier-tutorial)
if(ESPALIER_BUILD_PYTHON)
  example_test(deploy.train "" ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python/site
               ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/python/train.py sphere.pt)
  example_test(deploy "" espalier-deploy sphere.pt)
  set_tests_properties(examples.deploy.train PROPERTIES FIXTURES_SETUP trained)
  set_tests_properties(examples.deploy PROPERTIES FIXTURES_REQUIRED trained)
else()
  espalier_skip(examples.deploy "it needs ESPALIER_BUILD_PYTHON, which scripts/test --python turns on")
endif()
example_test(basics "15 are not zero.*2, 2, 2.: .12, 14.*2, 0, 0.: .15, 16, 196, 225" espalier-basics)
example_test(graph_conv "^1 kernel.*matmul.*linear.*relu.*mean 9" espalier-graph-conv)
example_test(memory "first: 21.*doubled: 42.*48, 48.*es_subm_conv_relu" espalier-memory)
example_test(kernel "y: 30 60 30 50 30 60 70 80.gradient: 0 20 0 10 30 0 10 10" espalier-kernel)
example_test(demo "" espalier-demo ${small}/bunny)
# In each octant its face crosses the voxels 5, 6 or 7 steps from the centre: 8 (21 + 28 + 36).
example_test(demo.octahedron "voxels +680 .*agree" espalier-demo ${samples}/octahedron.obj ${small}/shape)
example_test(demo.ply_mesh "2 triangles.*agree" espalier-demo ${samples}/square.ply ${small}/square)
example_test(demo.ply_points "4 points.*voxels +4 .*agree" espalier-demo ${samples}/corners.ply
             ${small}/corners)
example_test(demo.survey "8 points of 3 columns, and 1 without.*'Name'.*voxels +8 .*agree"
             espalier-demo ${samples}/survey.csv ${small}/survey)
example_test(demo.int64_coords "largest of 2 with 5 voxels.*agree" espalier-demo
             ${samples}/coords_int64.npy ${small}/int64)
example_test(demo.leading_zero "at 10³" espalier-demo ${samples}/octahedron.obj --resolution 010
             --out ${CMAKE_CURRENT_BINARY_DIR}/out/zero)
example_test(demo.missing "cannot read .*absent.obj" espalier-demo ${samples}/absent.obj)
example_test(demo.no_surface "has no triangles" espalier-demo ${samples}/line.obj)
string(REPEAT "[" 2000000 brackets)
set(nested ${CMAKE_CURRENT_BINARY_DIR}/nested.gltf)
file(WRITE ${nested} "{\"asset\": {\"version\": \"2.0\"}, \"extras\": ${brackets}")
example_test(demo.nested "nested.gltf.*nested too deeply" espalier-demo ${nested})
example_test(trellis.nested "nested.gltf.*nested too deeply" espalier-trellis roundtrip ${nested}
             --out ${CMAKE_CURRENT_BINARY_DIR}/out/nested)
example_test(demo.resolution "--resolution: takes a whole number from 1" espalier-demo --resolution 0)
# spconv gives this mean for the same scan and weights.
example_test(backbone "voxels +10220 .*1, 256, 200, 176., mean 0\\.00722[89].*median" espalier-backbone
             --repeat 1)
example_test(backbone.int8 "int8 +differs from float32 by [0-9]\\.[0-9]+%" espalier-backbone --int8)
example_test(backbone.grid "--grid: waymo not in .kitti,nuscenes" espalier-backbone --grid waymo)

set(vae_steps 60)
# The run must outlast its killing, for which a sanitizer's slow steps need not be so many.
if(ESPALIER_SANITIZE)
  set(vae_steps 20)
endif()
example_test(vae "resuming after step.*the same bits" ${CMAKE_COMMAND} -E env ESPALIER_DEVICE=cpu
             ${CMAKE_CURRENT_SOURCE_DIR}/vae/check_resume.sh $<TARGET_FILE:espalier-vae>
             ${samples}/octahedron.obj ${CMAKE_CURRENT_BINARY_DIR}/out/vae ${vae_steps})
example_test(vae.option "--steps: takes a whole number" espalier-vae --steps none)
example_test(segment "derived.*step +25/25.*unseen angle: +ground 0\\.[89]" espalier-segment --steps 25)

# Stages that an earlier build saved would be skipped, and so not tested.
example_test(trellis.clear "" ${CMAKE_COMMAND} -E rm -rf ${CMAKE_CURRENT_BINARY_DIR}/out/trellis
             ${CMAKE_CURRENT_BINARY_DIR}/out/trellis-image)
set_tests_properties(examples.trellis.clear PROPERTIES FIXTURES_SETUP no-stages)
set(trellis_out --steps 2 --texture-size 1024 --out ${CMAKE_CURRENT_BINARY_DIR}/out/trellis)
example_test(trellis.shape "not trained.*grid is coarser.*shape +[1-9][0-9]+ voxels at 256.*texture.png"
             espalier-trellis shape ${samples}/square.ply --type 1536_cascade --max-tokens 100
             --textured --seeded small ${trellis_out})
# The square fills one layer of the grid.
example_test(trellis.texture "texture +16384 voxels at 128.*mesh.ply"
             espalier-trellis texture ${samples}/square.ply --type 512 --seeded small ${trellis_out})
set(picture ${CMAKE_CURRENT_SOURCE_DIR}/trellis/ring.png)
example_test(trellis.image "cells +[1-9][0-9]+ at 32.*model +[1-9][0-9]+ faces"
             espalier-trellis image ${picture} --seeded small --type 512
             --steps 2 --out ${CMAKE_CURRENT_BINARY_DIR}/out/trellis-image)
example_test(trellis.roundtrip "model +[1-9][0-9]+ faces.*model.glb" espalier-trellis roundtrip
             ${samples}/octahedron.obj --texture-size 256 --save-voxels voxels.vxz
             ${small}/roundtrip)
example_test(trellis.refuses_noise "no weights.*--seeded small"
             espalier-trellis shape ${samples}/square.ply ${trellis_out})
example_test(trellis.misplaced "not expected: .*--grid"
             espalier-trellis shape ${samples}/square.ply --grid grid.safetensors ${trellis_out})
example_test(trellis.no_weights "image_encoder' has neither model.safetensors"
             espalier-trellis shape ${samples}/square.ply --image ${picture}
             --weights ${CMAKE_CURRENT_SOURCE_DIR}/trellis/configs/small ${trellis_out})
example_test(trellis.mesh "at 16³.*model +[1-9][0-9]+ faces.*preview.png" espalier-trellis mesh
             ${CMAKE_CURRENT_BINARY_DIR}/out/roundtrip/voxels.vxz --texture-size 256 ${small}/mesh)
example_test(trellis.keeps_input "would be overwritten" espalier-trellis roundtrip
             ${CMAKE_CURRENT_BINARY_DIR}/out/roundtrip/model.glb ${small}/roundtrip)
set_tests_properties(examples.trellis.mesh examples.trellis.keeps_input
                     PROPERTIES DEPENDS examples.trellis.roundtrip)
set_tests_properties(examples.trellis.shape examples.trellis.texture examples.trellis.image
                     PROPERTIES RESOURCE_LOCK trellis-out FIXTURES_REQUIRED no-stages)

set(data ${PROJECT_SOURCE_DIR}/../shared/data)
if(EXISTS ${data})
  example_test(demo.kitti "17238 points of 4 columns.*agree" espalier-demo ${data}/kitti.bin
               ${small}/kitti)
  example_test(demo.nuscenes "34688 points of 5 columns.*agree" espalier-demo
               ${data}/nuscenes.pcd.bin ${small}/nuscenes)
  example_test(demo.coords "largest of 3 with 153332 voxels.*agree" espalier-demo
               ${data}/lidar.safetensors ${small}/coords)
endif()

if(TARGET espalier_standin)
  example_test(demo.standin "not GPU times.*agree" ${CMAKE_COMMAND} -E env ESPALIER_DEVICE=cuda
               ESPALIER_BUILD=${CMAKE_BINARY_DIR} ${PROJECT_SOURCE_DIR}/scripts/standin
               $<TARGET_FILE:espalier-demo> ${small}/standin)
  # It calls the driver itself, and the stand-in is one that every such build can link.
  espalier_example(cuda cuda.cpp)
  target_link_libraries(espalier-cuda PRIVATE espalier_standin)
  example_test(cuda "replayed 50.captured 140" ${CMAKE_COMMAND} -E env
               ESPALIER_BUILD=${CMAKE_BINARY_DIR} ${PROJECT_SOURCE_DIR}/scripts/standin
               $<TARGET_FILE:espalier-cuda>)
endif()
