// Trains a MinkUNet with a loss on a scan's points. Nobody labelled them: the labels are derived
// from the geometry, so this shows how to train and says nothing about semantic segmentation.
#include <cmath>
#include <cstdio>
#include <espalier/optim.hpp>
#include <numbers>

#include "../backbone/synthetic.hpp"
#include "../command_line.hpp"
#include "minkunet.hpp"

namespace segment {
namespace {

constexpr std::array kClasses{"ground", "low", "high"};
constexpr int kUnlabelled = -1;
constexpr float kVoxel = 0.2f;

using Point = std::array<float, 3>;

std::vector<Point> finite_points(const es::Tensor& scan) {
  const std::vector<float> values = scan.to_vector<float>();
  std::vector<Point> points;
  for (std::size_t at = 0; at < values.size(); at += scan.shape()[1]) {
    if (std::isfinite(values[at] + values[at + 1] + values[at + 2]))
      points.push_back({values[at], values[at + 1], values[at + 2]});
  }
  return points;
}

/// By the height above the lowest point in a column 2 m wide: to 0.2 m, to 1 m, or more. A column
/// with few points has no ground to speak of.
std::vector<int> derived_labels(const std::vector<Point>& points) {
  struct Column {
    float floor = HUGE_VALF;
    int count = 0;
  };
  std::map<std::pair<float, float>, Column> columns;
  const auto column_of = [&](const Point& p) -> Column& {
    return columns[{std::floor(p[0] / 2), std::floor(p[1] / 2)}];
  };
  for (const Point& p : points) {
    Column& column = column_of(p);
    column = {std::min(column.floor, p[2]), column.count + 1};
  }
  std::vector<int> labels;
  for (const Point& p : points) {
    const auto [floor, count] = column_of(p);
    labels.push_back(count < 8 ? kUnlabelled : int(p[2] > floor + 0.2f) + int(p[2] > floor + 1));
  }
  return labels;
}

/// Each point's logits, with the scan turned about z. The network sees which voxels are occupied,
/// and not where they are.
es::Lazy<es::Tensor> classify(const MinkUNet& model, const std::vector<Point>& points,
                              double turns) {
  const auto cos = float(std::cos(2 * std::numbers::pi * turns));
  const auto sin = float(std::sin(2 * std::numbers::pi * turns));
  std::vector<float> turned;
  for (const auto& [x, y, z] : points)
    turned.insert(turned.end(), {cos * x - sin * y, sin * x + cos * y, z});
  const es::Voxelized grid = es::voxelize(
      es::Tensor(turned, {std::ssize(points), 3}).to(es::default_device()), {.voxel_size = kVoxel});
  return es::index_select(model(es::ones_like(grid.voxels)), grid.point_to_voxel);
}

void report(const std::vector<int>& predicted, const std::vector<int>& labels) {
  std::printf("IoU against the derived labels, at an unseen angle:");
  for (int kind = 0; kind < std::ssize(kClasses); ++kind) {
    double both = 0, either = 0;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == kUnlabelled) continue;
      both += int(predicted[i] == kind && labels[i] == kind);
      either += int(predicted[i] == kind || labels[i] == kind);
    }
    std::printf("  %s %.3f", kClasses[kind], both / std::max(either, 1.));
  }
  std::printf("\n");
}

void run(const std::string& scan_file, int steps) {
  const es::Device device = es::default_device();
  const std::vector<Point> points =
      finite_points(scan_file.empty() ? second::street_scan() : es::load_points(scan_file).points);
  const std::vector<int> labels = derived_labels(points);
  if (std::ranges::count(labels, kUnlabelled) == std::ssize(labels))
    throw std::runtime_error("the scan is too sparse to derive any label: it must be in metres");

  std::printf("%zu points, with labels derived from their heights:", points.size());
  std::vector<float> weights;
  for (int kind = 0; kind < std::ssize(kClasses); ++kind) {
    const auto count = std::ranges::count(labels, kind);
    std::printf("  %s %td", kClasses[kind], count);
    weights.push_back(1 / std::sqrt(float(count + 1)));
  }
  std::printf("\n");
  const es::Tensor target = es::Tensor(labels, {std::ssize(labels)}).to(device);
  const es::CrossEntropyOptions criterion{
      .weight = es::Tensor(weights, {std::ssize(weights)}).to(device), .ignore_index = kUnlabelled};

  MinkUNet model(3, 16, kClasses.size());
  es::optim::AdamW optimizer(model.to(device).parameters(), {.lr = 1e-2f});
  es::optim::LRScheduler scheduler(optimizer, es::optim::cosine_annealing_lr(steps));
  // Multiples of the golden ratio spread evenly around the circle, and never repeat.
  const auto angle = [](int step) { return step * std::numbers::phi; };
  for (int step = 1; step <= steps; ++step) {
    const es::Tensor loss =
        es::cross_entropy(classify(model, points, angle(step)), target, criterion);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    scheduler.step();
    if (step == 1 || step % 25 == 0) {
      std::printf("step %4d/%d  loss %.4f\n", step, steps, loss.item());
      std::fflush(stdout);
    }
  }

  const es::NoGrad no_grad;
  report(es::argmax(classify(model.eval(), points, angle(steps + 1))).to_vector<int>(), labels);
}

}  // namespace
}  // namespace segment

int main(int argc, char** argv) {
  std::string scan;
  int steps = 150;
  CLI::App app("Trains a MinkUNet on one scan.", "espalier-segment");
  app.add_option("scan", scan, "By default, a made-up street");
  app.add_option("--steps", steps)->transform(whole_number(1, 1'000'000))->capture_default_str();
  return run_program(app, argc, argv, [&] { segment::run(scan, steps); });
}
