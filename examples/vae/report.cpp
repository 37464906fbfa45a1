#include "report.hpp"

#include <fstream>
#include <numeric>
#include <stdexcept>

#include "../demo/picture.hpp"
#include "../demo/points.hpp"

namespace vae {

void plot_losses(const std::vector<float>& losses, const std::string& path) {
  constexpr double kLeft = 60, kRight = 770, kTop = 20, kBottom = 400, kLeast = 0.02, kMost = 2;
  const int steps = int(losses.size());
  const auto x = [&](int step) { return std::lerp(kLeft, kRight, 1. * step / steps); };
  const auto y = [&](double loss) {
    const double share = std::log(loss / kLeast) / std::log(kMost / kLeast);
    return std::lerp(kBottom, kTop, std::clamp(share, 0., 1.));
  };

  std::ofstream svg(path);
  const auto label = [&](double across, double down, const auto& text) {
    svg << "<text x='" << across << "' y='" << down << "'>" << text << "</text>\n";
  };
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 800 450' font-family='sans-serif' "
         "font-size='13' text-anchor='middle'>\n<rect width='800' height='450' fill='white'/>\n";
  for (const double level : {kLeast, 0.05, 0.1, 0.2, 0.5, 1., kMost}) {
    svg << "<path stroke='#ddd' d='M" << kLeft << ' ' << y(level) << 'H' << kRight << "'/>\n";
    label(kLeft - 22, y(level) + 4, level);
  }
  for (int part = 0; part <= 4; ++part) label(x(steps * part / 4), kBottom + 18, steps * part / 4);
  label((kLeft + kRight) / 2, kBottom + 40, "training loss by step");

  for (const auto& [window, color] : {std::pair{1, "#a9c7e8"}, {steps / 40 + 1, "#14508c"}}) {
    svg << "<polyline fill='none' stroke-width='1.5' stroke='" << color << "' points='";
    for (int step = 1; step <= steps; ++step) {
      const int count = std::min(window, step);
      const auto end = losses.begin() + step;
      svg << x(step) << ',' << y(std::accumulate(end - count, end, 0.) / count) << ' ';
    }
    svg << "'/>\n";
  }
  if (!(svg << "</svg>\n").flush()) throw std::runtime_error("cannot write '" + path + "'");
}

void draw_comparison(const std::vector<Cells>& shapes, const std::string& path) {
  constexpr demo::Vec3 kRight{0.42, 0.52, 0.62}, kWrong{0.85, 0.1, 0.05};
  std::vector<demo::Panel> panels;
  for (const Cells& cells : shapes) {
    demo::Panel& panel = panels.emplace_back();
    panel.voxels = demo::with_normals(cells);
    for (const demo::Cell& cell : cells) {
      panel.colors.push_back(std::ranges::binary_search(shapes.front(), cell) ? kRight : kWrong);
    }
  }
  demo::draw(panels, path);
}

}  // namespace vae
