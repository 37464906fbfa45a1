// What a run leaves to look at.
#pragma once

#include <string>
#include <vector>

#include "shapes.hpp"

namespace vae {

/// An SVG of each step's loss and of a running mean, on a logarithmic axis.
void plot_losses(const std::vector<float>& losses, const std::string& path);

/// A PNG of the sorted shapes side by side. Voxels that the first lacks are red.
void draw_comparison(const std::vector<Cells>& shapes, const std::string& path);

}  // namespace vae
