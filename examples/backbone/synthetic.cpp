#include "synthetic.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>

namespace second {

es::Tensor street_scan() {
  constexpr int kBeams = 32, kSteps = 400;
  constexpr double kToGround = 1.73, kToWall = 9.02;
  std::vector<float> points;
  for (int beam = 0; beam < kBeams; ++beam) {
    for (int step = 0; step < kSteps; ++step) {
      const double slope = -0.01 * (beam + 1), angle = 0.004 * (step + 0.5 - kSteps / 2.0);
      const double ground = kToGround / -slope, wall = kToWall / std::abs(std::sin(angle));
      const double range = std::min(ground, wall);
      points.insert(points.end(), {float(range * std::cos(angle)), float(range * std::sin(angle)),
                                   float(range * slope), ground < wall ? 0.2f : 0.6f});
    }
  }
  return {points, {kBeams * kSteps, 4}};
}

es::Safetensors seeded_checkpoint(std::int64_t columns, es::Device device) {
  es::Safetensors checkpoint;
  std::mt19937 engine;
  const auto draw = [&](const std::string& name, const es::Shape& shape, double low, double high) {
    std::vector<float> values(shape.numel());
    for (float& value : values) value = float(low + (high - low) * 0x1p-32 * double(engine()));
    checkpoint.tensors[name] = es::Tensor(values, shape).to(device);
  };
  std::int64_t in = columns;
  for (const Block& block : kBlocks) {
    const std::string conv = block.conv, norm = block.norm;
    const std::int64_t out = block.channels;
    const es::Int3 k = block.kernel;
    const double bound = std::sqrt(12.0 / double(in * k.volume()));
    draw(conv + ".weight", {out, k.z, k.y, k.x, in}, -bound, bound);
    for (const char* part : {".weight", ".running_var"}) draw(norm + part, {out}, 0.5, 1.5);
    for (const char* part : {".bias", ".running_mean"}) draw(norm + part, {out}, -0.1, 0.1);
    in = out;
  }
  return checkpoint;
}

}  // namespace second
