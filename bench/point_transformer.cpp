// espalier-point-transformer check|infer|train|sizes FOLDER [PASSES]: Espalier's half of
// point_transformer.py.
//
// FOLDER has Pointcept's state dict and a labelled scan. Every pass builds its maps anew.
#include "espalier/models/point_transformer.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "espalier/optim.hpp"
#include "process.hpp"

namespace es = espalier;

namespace {

constexpr int kClasses = 20;

struct Scan {
  es::Tensor feats, coords, labels;

  es::SparseTensor voxels() const { return {feats, coords}; }
  es::Tensor loss(const es::SparseTensor& logits) const {
    return es::cross_entropy(logits, labels) + es::lovasz_softmax(logits, labels);
  }
};

/// Saves the logits of both modes, the loss and every gradient.
void check(es::models::PointSegmentor& model, const Scan& scan, const std::string& folder) {
  es::Safetensors file;
  file.tensors["eval"] = model.eval()(scan.voxels()).feats();
  const es::SparseTensor logits = model.train().requires_grad_()(scan.voxels());
  file.tensors["train"] = logits.feats();
  (file.tensors["loss"] = scan.loss(logits)).backward();
  for (const auto& [name, parameter] : model.named_parameters())
    file.tensors[name] = parameter.grad();
  es::save_safetensors(folder + "/results.safetensors", file);
}

void run(const std::string& mode, const std::string& folder, int passes) {
  const auto given = es::load_safetensors(folder + "/scan.safetensors").tensors;
  const Scan scan{given.at("feats"), given.at("coords"), given.at("labels")};
  es::models::PointTransformerV3Config config{.in_channels = int(scan.feats.shape()[1])};
  if (mode == "check") {
    config.drop_path = 0;
    config.shuffle_orders = false;
  }
  es::models::PointSegmentor model(kClasses, config);
  model.load(folder + "/weights.safetensors", es::WeightLayout::spconv2);
  if (mode == "check") return check(model, scan, folder);

  std::optional<es::optim::AdamW> optimizer;
  if (mode != "infer") optimizer.emplace(model.parameters());
  model.train(optimizer.has_value());
  float loss = 0;
  const auto pass = [&](const Scan& batch) {
    const es::SparseTensor logits = model(batch.voxels());
    if (!optimizer) return;
    const es::Tensor total = batch.loss(logits);
    total.backward();
    optimizer->step();
    optimizer->zero_grad();
    loss = total.item<float>();
  };

  if (mode == "sizes") {
    std::int64_t settled = 0;
    for (int step = 1; step <= passes; ++step) {
      const double share = 0.25 + 0.75 * std::fmod(step * 0.618034, 1);
      const es::Slice rows{0, std::int64_t(share * double(scan.labels.numel()))};
      pass({scan.feats[rows], scan.coords[rows], scan.labels[rows]});
      if (step <= 20) settled = es::stats().compiles;
    }
    std::printf("{\"early\": %ld, \"late\": %ld, \"loss\": %.3f}\n", settled,
                es::stats().compiles - settled, loss);
    return;
  }
  pass(scan);
  bench::forget_peak_memory();
  const double resident = bench::megabytes("VmRSS:");
  double best = INFINITY;
  for (int i = 0; i < passes; ++i) best = std::min(best, bench::seconds_of([&] { pass(scan); }));
  std::printf("{\"seconds\": %.4f, \"activations_mb\": %.0f}\n", best,
              bench::megabytes("VmHWM:") - resident);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("give check, infer, train or sizes, and a folder");
  run(argv[1], argv[2], argc > 3 ? std::stoi(argv[3]) : 3);
} catch (const std::exception& error) {
  std::fprintf(stderr, "espalier-point-transformer: %s\n", error.what());
  return EXIT_FAILURE;
}
