// Runs one of the first stages of TRELLIS.2's pipeline, for trellis_stages.py:
//   picture|cut_out FILE OUT
//   encoder|encoder_bfloat16|decoder WEIGHTS IN OUT
#include <cstdio>
#include <cstdlib>

#include "espalier/models/trellis/image_encoder.hpp"
#include "espalier/models/trellis/picture.hpp"
#include "espalier/models/trellis/structure.hpp"

namespace {

namespace es = espalier;
namespace nn = es::nn;
using namespace es::models::trellis;
using Words = std::vector<std::string>;

es::Tensor bytes_of(const Picture& picture) {
  std::vector<std::uint8_t> bytes;
  for (const Picture::Pixel& pixel : picture.pixels)
    bytes.insert(bytes.end(), pixel.begin(), pixel.end());
  return {bytes, {picture.height, picture.width, 4}};
}

nn::StateDict run(const Words& words) {
  const std::string &stage = words.at(0), &path = words.at(1);
  if (stage == "picture") return {{"read", bytes_of(read_picture(path))}};
  if (stage == "cut_out") return {{"pixels", pixel_values(cut_out(read_picture(path)), 512)}};

  const es::Device device = es::default_device();
  const es::Tensor x = es::load_safetensors(words.at(2)).at("x").to(device);
  if (stage == "decoder") {
    const es::Tensor logits = from_pretrained<SparseStructureDecoder>(path, device)(x);
    return {{"logits", logits}, {"coords", occupied_cells(logits, 4).coords()}};
  }
  ImageEncoder encoder = ImageEncoder::from_pretrained(path, device);
  if (stage == "encoder_bfloat16") encoder.convert_to(es::bfloat16);
  return {{"features", encoder(x)}};
}

}  // namespace

int main(int argc, char** argv) try {
  const Words words(argv + 1, argv + argc);
  const espalier::nn::StateDict results = run(words);
  espalier::save_safetensors(words.back(), {.tensors = results});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
