# TRELLIS.2's models, which the pipelines, the tests and the benchmarks share.
find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pictures REQUIRED IMPORTED_TARGET libexif libturbojpeg libwebpdemux libwebp stb)

add_library(espalier_trellis STATIC config.cpp flow.cpp image_encoder.cpp picture.cpp
            picture_file.cpp pipeline.cpp sampler.cpp structure.cpp vae.cpp)
espalier_warnings(espalier_trellis)
espalier_unity(espalier_trellis)
# Most of this code only builds expressions, so optimising it would cost time and gain none.
target_compile_options(espalier_trellis PRIVATE -O0)
set_source_files_properties(picture.cpp picture_file.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_include_directories(espalier_trellis INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(espalier_trellis PUBLIC espalier::espalier nlohmann_json::nlohmann_json
                      PRIVATE PkgConfig::pictures)

# From meshes to dual grids, and from those to textured models.
find_package(glm REQUIRED)
find_package(meshoptimizer REQUIRED)
add_library(espalier_trellis_mesh STATIC mesh/bake.cpp mesh/dual_grid.cpp mesh/glb.cpp mesh/mesh.cpp
            mesh/repair.cpp mesh/unwrap.cpp)
espalier_warnings(espalier_trellis_mesh)
espalier_unity(espalier_trellis_mesh)
target_compile_options(espalier_trellis_mesh PRIVATE -O2)
target_link_libraries(espalier_trellis_mesh PUBLIC espalier_trellis glm::glm
                      PRIVATE meshoptimizer::meshoptimizer PkgConfig::pictures)
