// Trains the VAE, or goes on from its last checkpoint, and scores it on rotations that it never
// saw.
#include <chrono>
#include <cstdio>
#include <espalier/optim.hpp>
#include <filesystem>
#include <numeric>

#include "../command_line.hpp"
#include "model.hpp"
#include "report.hpp"
#include "shapes.hpp"

namespace vae {
namespace {

namespace optim = es::optim;

constexpr int kTrainingTurns = 8, kTestTurns = 4, kBatch = 2;

/// The part of a checkpoint that is this program's own.
struct History {
  /// What decides the run, so that no other is resumed by mistake.
  std::vector<std::int64_t> settings;
  std::vector<float> losses = {};

  nn::StateDict state_dict() const {
    return {{"settings", {settings, {std::ssize(settings)}}},
            {"losses", {losses, {std::ssize(losses)}}}};
  }
  void load_state_dict(const nn::StateDict& state) {
    const es::Safetensors saved{state};
    if (saved.at("settings").to_vector<std::int64_t>() != settings)
      throw std::runtime_error("it has other meshes or settings: delete it, or give another --out");
    losses = saved.at("losses").to_vector<float>();
  }
};

/// Leaves the average of the last weights in the model.
void train(Autoencoder& model, const std::vector<Cells>& shapes, int steps, int every,
           History& history, const std::string& checkpoint) {
  const int warm_up = steps / 20 + 1;
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2f, .betas = {0.9f, 0.99f}});
  optim::LRScheduler scheduler(optimizer, optim::sequential_lr({optim::linear_lr(0.1, 1, warm_up),
                                                                optim::cosine_annealing_lr(steps)},
                                                               {warm_up}));
  optim::WeightAverage average(model.parameters(), 0.9f);
  const optim::TrainingState state{{"model", model},         {"optimizer", optimizer},
                                   {"scheduler", scheduler}, {"average", average},
                                   {"history", history},     {"random", es::default_generator()}};
  if (std::filesystem::exists(checkpoint)) {
    state.load(checkpoint);
    std::printf("resuming after step %zu\n", history.losses.size());
  }

  const auto start = std::chrono::steady_clock::now();
  for (int step = int(history.losses.size()) + 1; step <= steps; ++step) {
    const es::SparseTensor voxels = occupancy(draw_batch(shapes, kBatch, es::default_generator()));
    const es::Tensor loss = model.loss(es::spatial2channel(voxels));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step({.max_grad_norm = 1, .skip_non_finite = true});
    scheduler.step();
    average.update_parameters();
    history.losses.push_back(loss.item());

    if (step % every != 0 && step != steps) continue;
    state.save(checkpoint);
    const int recent = std::min(every, step);
    const auto end = history.losses.end();
    std::printf("step %5d/%d  loss %.4f  %6.1f s  %lld kernels compiled\n", step, steps,
                std::accumulate(end - recent, end, 0.) / recent,
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                static_cast<long long>(es::stats().compiles));
    std::fflush(stdout);
  }
  average.copy_to_parameters();
}

es::CoordinateSet rebuilt(const Autoencoder& model, const es::SparseTensor& voxels) {
  return model.rebuild(es::spatial2channel(voxels));
}

double iou(const Autoencoder& model, const es::SparseTensor& voxels) {
  const es::CoordinateSet made = rebuilt(model, voxels);
  const auto both = double(es::set_intersection(made, voxels.coordinate_set()).rows());
  return both / (double(made.rows() + voxels.rows()) - both);
}

struct Options {
  std::vector<std::string> files;
  int resolution = 64, steps = 1000, every = 100;
  std::string out = "out/vae";
};

void run(const Options& options) {
  const int resolution = options.resolution, steps = options.steps, every = options.every;
  const std::filesystem::path out = options.out;
  std::vector<Mesh> meshes;
  for (const std::string& file : options.files) meshes.push_back(demo::read_mesh(file));
  if (meshes.empty()) {
    for (const char* name : {"bunny.obj", "cat.3ds", "horse.3ds"})
      meshes.push_back(demo::read_mesh(std::string("/usr/share/glmark2/models/") + name));
  }
  std::filesystem::create_directories(out);

  es::Generator rotations(1);
  const std::vector<Cells> training = turned(meshes, kTrainingTurns, resolution, rotations);
  const es::SparseTensor unseen = occupancy(turned(meshes, kTestTurns, resolution, rotations));
  History history{{resolution, steps}};
  for (const Cells& cells : training) history.settings.push_back(std::ssize(cells));
  std::printf("training on %zu shapes at %d³, on %s\n", training.size(), resolution,
              es::device_name(es::default_device()).c_str());
  std::fflush(stdout);

  Autoencoder model;
  model.to(es::default_device());
  const Cells upright = cells_of(meshes.front(), resolution);
  const Cells before = cells_of(rebuilt(model, occupancy({upright})));
  const double untrained = iou(model, unseen);

  train(model, training, steps, every, history, out / "checkpoint.safetensors");
  model.save(out / "model.safetensors");

  // The latent's voxels are given, and the trivial predictor fills each with all 64 that it covers.
  const double trivial = double(unseen.rows()) / double(64 * es::downsample(unseen, 4).rows());
  std::printf("IoU on %lld unseen rotations: %.3f (untrained %.3f, filling every block %.3f)\n",
              static_cast<long long>(unseen.items()), iou(model, unseen), untrained, trivial);
  plot_losses(history.losses, out / "loss.svg");
  draw_comparison({upright, before, cells_of(rebuilt(model, occupancy({upright})))},
                  out / "voxels.png");
  std::printf("wrote model.safetensors, loss.svg and voxels.png (truth, before, after) into %s\n",
              out.c_str());
}

}  // namespace
}  // namespace vae

int main(int argc, char** argv) {
  vae::Options options;
  CLI::App app("Trains a small sparse VAE, and resumes if it was stopped.", "espalier-vae");
  app.option_defaults()->always_capture_default();
  app.add_option("meshes", options.files, "By default, three of glmark2's");
  app.add_option("--resolution", options.resolution, "Voxels along an axis")
      ->transform(whole_number(8, 512));
  app.add_option("--steps", options.steps)->transform(whole_number(1, 1'000'000));
  app.add_option("--every", options.every, "Steps between checkpoints")
      ->transform(whole_number(1, 1'000'000));
  app.add_option("--out", options.out, "The folder to write to");
  return run_program(app, argc, argv, [&] { vae::run(options); });
}
