// What the command line says.
#pragma once

#include <optional>
#include <string>

namespace trellis {

struct Options {
  std::string input, picture, weights, seeded, cond, type, grid;
  std::string out = "out";
  int max_tokens = 49152, seed = 42, faces = 200000, texture_size = 2048, resolution = 256;
  std::optional<int> steps;
  bool textured = false, keep_background = false;
};

}  // namespace trellis
