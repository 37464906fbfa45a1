// espalier-models vae|flow FOLDER [DATA]: Espalier's half of models.py.
//
// Runs a model at its published size in float32, on new coordinates each time, and prints one JSON
// object. FOLDER gets the seeded weights, the inputs and the result, for PyTorch to use.
#include <sys/resource.h>

#include <cstdio>
#include <fstream>
#include <functional>
#include <string>

#include "espalier/models/trellis/vae.hpp"
#include "geometry.hpp"
#include "networks.hpp"
#include "process.hpp"

namespace {

namespace es = espalier;
namespace nn = es::nn;
using namespace es::models::trellis;

using Pass = std::function<es::SparseTensor()>;

struct Autoencoder : nn::ModuleBase<Autoencoder> {
  BOOST_HANA_DEFINE_STRUCT(Autoencoder, (FlexiDualGridVaeEncoder, encoder),
                           (FlexiDualGridVaeDecoder, decoder));

  Autoencoder()
      : encoder(Config::read(CONFIGS "/shape_encoder.json")["args"]),
        decoder(Config::read(CONFIGS "/shape_decoder.json")["args"]) {
    encoder.convert_to(es::float32);
    decoder.convert_to(es::float32);
  }
};

template <class Model>
void seed(Model& model, const std::string& path) {
  if (!std::ifstream(path)) {
    bench::randomize(model.named_parameters());
    model.save(path);
  }
  model.eval().load_state_dict(es::map_safetensors(path).tensors);
}

/// The decoder goes back along the encoder's voxels.
Pass vae(const std::string& folder, const es::Tensor& coords, es::Safetensors& inputs) {
  const es::Tensor feats = es::randn({coords.shape()[0], 6});
  inputs.tensors = {{"coords", coords}, {"feats", feats}};
  Autoencoder model;
  seed(model, folder + "/weights.safetensors");
  return [=] {
    return model.decoder(es::eval(model.encoder.posterior(es::SparseTensor(feats, coords)).mean));
  };
}

/// The context has the length and the width of the image encoder's tokens.
Pass flow(const std::string& folder, es::Safetensors& inputs) {
  constexpr int kChannels = 1536;
  const es::Tensor coords = es::SparseTensor::full({0, 0, 0, 15, 15, 15}, {1}, 0).coords();
  const es::Tensor feats = es::randn({4096, kChannels}), mod = 0.1f * es::randn({1, 6 * kChannels});
  const es::Tensor context = es::randn({1, 1029, 1024});
  inputs.tensors = {{"coords", coords}, {"feats", feats}, {"mod", mod}, {"context", context}};
  auto block = bench::flow_block(12);
  seed(block, folder + "/weights.safetensors");
  return [=] { return block(es::SparseTensor(feats, coords), mod, context); };
}

double compiler_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = [](timeval time) {
    return double(time.tv_sec) + 1e-6 * double(time.tv_usec);
  };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

void run(const std::string& model, const std::string& folder, const std::string& data) {
  es::Safetensors file;
  const Pass pass =
      model == "vae" ? vae(folder, bench::coords_from(data, 160), file) : flow(folder, file);
  const es::Stats before = es::stats();
  const double compiling = compiler_seconds();
  const double cold = bench::seconds_of(pass);
  const es::Stats between = es::stats();

  bench::forget_peak_memory();
  const double resident = bench::megabytes("VmRSS:");
  const double warm = bench::seconds_of([&] {
    es::SparseTensor result = pass();
    file.tensors["result"] = result.feats();
    return result;
  });
  std::printf(
      R"({"seconds": %.3f, "cold_seconds": %.3f, "compiler_seconds": %.3f, "launches": %ld, )"
      R"("compilations": %ld, "resident_mb": %.0f, "activations_mb": %.0f})"
      "\n",
      warm, cold, compiler_seconds() - compiling, es::stats().launches - between.launches,
      between.compiles - before.compiles, resident, bench::megabytes("VmHWM:") - resident);
  es::save_safetensors(folder + "/case.safetensors", file);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string model = argc > 1 ? argv[1] : "";
  if (argc < 3 || argc > 4 || (model != "vae" && model != "flow"))
    throw es::Error("usage: espalier-models vae|flow FOLDER [DATA]");
  run(model, argv[2], argc > 3 ? argv[3] : "");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
