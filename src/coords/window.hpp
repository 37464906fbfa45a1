// The geometry of a strided op.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "coords/survey.hpp"
#include "espalier/core/shape.hpp"

namespace espalier::detail {

struct Window {
  enum class Mode : std::uint8_t {
    blocks,      ///< `downsample`: every voxel has a parent, so a grid is rounded up.
    sliding,     ///< A convolution or a pooling, clipped as the dense one is.
    transposed,  ///< A transposed convolution: each voxel writes a whole kernel of outputs.
  };

  Mode mode = Mode::blocks;
  Int3 kernel = 1, stride = 1, padding = 0, dilation = 1;
  /// What a transposed window adds to the high side of its grid.
  Int3 output_padding = 0;

  static Window blocks(Int3 factor) { return {Mode::blocks, factor, factor}; }
  /// The reverse of `blocks`.
  static Window children(Int3 factor) { return {Mode::transposed, factor, factor}; }

  /// Throws if a parameter is out of range.
  void check(std::string_view op) const;
  /// The result's grid. Throws if it would be empty or too large.
  std::optional<Int3> grid_after(std::string_view op, const std::optional<Int3>& grid) const;
  /// A box that contains the result's voxels, or nothing if it would exceed the limit of
  /// coordinates.
  std::optional<Bounds> hull_after(const Bounds& hull, const std::optional<Int3>& new_grid) const;

  friend bool operator<(const Window& a, const Window& b);
  friend std::string to_string(const Window& window);
};

}  // namespace espalier::detail
