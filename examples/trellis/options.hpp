// What the command line says.
#pragma once

#include <espalier/models/trellis.hpp>
#include <string>

namespace es = espalier;
namespace trellis = espalier::models::trellis;

struct Options {
  std::string input, picture, weights, seeded, cond, grid, voxels;
  std::string out = "out";
  /// 0 if it is not given.
  int resolution = 0;
  double memory_gb = trellis::PipelineOptions{.device = {}}.memory_gb;
  trellis::RunOptions run{.textured = false};
  trellis::MeshOptions mesh;
};
