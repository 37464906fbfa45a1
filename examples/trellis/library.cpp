// espalier-trellis-library PICTURE MODEL [WEIGHTS]: the pipeline as a library.
#include <cstdio>
#include <espalier/models/trellis.hpp>

namespace trellis = espalier::models::trellis;

int main(int argc, char** argv) try {
  if (argc < 3) throw espalier::Error("give a picture, and the name of a GLB file to write");
  const trellis::Picture picture = trellis::read_picture(argv[1]);
  const auto pipeline = argc > 3 ? trellis::Pipeline(argv[3]) : trellis::Pipeline::seeded("small");
  const trellis::Voxels voxels = pipeline.image_to_3d(picture, {.type = "512", .seed = 1}).voxels;
  trellis::to_mesh(voxels, {.faces = 50000, .texture_size = 1024}).save_glb(argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
