// Each step rounds to bytes where TRELLIS.2 does, so that the encoder sees the same pixels.
#include "espalier/models/trellis/picture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace espalier::models::trellis {
namespace {

constexpr int kAlpha = 3, kFractionBits = 22, kLobes = 3;
/// A larger picture is scaled down to this size before it is cropped.
constexpr int kLongestSide = 1024;
/// A pixel whose alpha is above this belongs to the object.
constexpr int kSolid = 204;

double lanczos(double x) {
  const auto sinc = [](double angle) { return angle == 0 ? 1 : std::sin(angle) / angle; };
  const double angle = std::numbers::pi * x;
  return std::abs(x) < kLobes ? sinc(angle) * sinc(angle / kLobes) : 0;
}

/// Resamples the rows to `width`, and transposes the result. Two calls resize both axes.
Picture resample_rows(const Picture& from, int width) {
  const double step = double(from.width) / width, spread = std::max(step, 1.);
  Picture result(from.height, width);
  for (int x = 0; x < width; ++x) {
    const double centre = (x + 0.5) * step;
    const int first = std::max(int(std::lround(centre - kLobes * spread)), 0);
    const int count = std::min(int(std::lround(centre + kLobes * spread)), from.width) - first;
    std::vector<double> exact(count);
    for (int i = 0; i < count; ++i) exact[i] = lanczos((first + i + 0.5 - centre) / spread);
    const double total = std::accumulate(exact.begin(), exact.end(), 0.);
    std::vector<int> weights(count);
    for (int i = 0; i < count; ++i)
      weights[i] = int(std::lround(std::ldexp(exact[i] / total, kFractionBits)));

    for (int y = 0; y < from.height; ++y) {
      std::array<int, 4> sums{};
      for (int i = 0; i < count; ++i) {
        for (int c = 0; c < 4; ++c) sums[c] += weights[i] * from.at(first + i, y)[c];
      }
      for (int c = 0; c < 4; ++c) {
        const int rounded = (sums[c] + (1 << (kFractionBits - 1))) >> kFractionBits;
        result.at(y, x)[c] = std::uint8_t(std::clamp(rounded, 0, 255));
      }
    }
  }
  return result;
}

/// Replaces each colour by `function(colour, alpha)`.
template <class Function>
Picture recoloured(Picture picture, const Function& function) {
  for (Picture::Pixel& pixel : picture.pixels) {
    for (int c = 0; c < kAlpha; ++c) pixel[c] = std::uint8_t(function(pixel[c], pixel[kAlpha]));
  }
  return picture;
}

Picture on_black(const Picture& picture) {
  Picture result = recoloured(picture, [](int colour, int alpha) {
    return float(colour) / 255 * (float(alpha) / 255) * 255;
  });
  for (Picture::Pixel& pixel : result.pixels) pixel[kAlpha] = 255;
  return result;
}

bool is_opaque(const Picture& picture) {
  return std::ranges::all_of(picture.pixels, [](const auto& each) { return each[kAlpha] == 255; });
}

}  // namespace

Picture resized(const Picture& picture, int width, int height) {
  if (width < 1 || height < 1) throw Error("resized: the size must be positive");
  if (width == picture.width && height == picture.height) return picture;
  // Weight the colours by alpha, so that those of transparent pixels do not bleed.
  const Picture weighted =
      recoloured(picture, [](int colour, int alpha) { return (colour * alpha + 127) / 255; });
  return recoloured(resample_rows(resample_rows(weighted, width), height),
                    [](int colour, int alpha) {
                      return alpha == 0 ? colour : std::min(255 * colour / alpha, 255);
                    });
}

Picture cut_out(const Picture& picture) {
  if (is_opaque(picture)) {
    throw Error(
        "the picture has no transparent background. Cut the object out with an image editor or a "
        "tool such as rembg, and save it as PNG or WebP. If it is already cropped and on black, "
        "pass --keep-background");
  }
  const double scale = std::min(1., 1. * kLongestSide / std::max(picture.width, picture.height));
  const Picture whole = resized(picture, std::max(int(picture.width * scale), 1),
                                std::max(int(picture.height * scale), 1));
  int left = whole.width, right = 0, top = whole.height, bottom = 0;
  for (int y = 0; y < whole.height; ++y) {
    for (int x = 0; x < whole.width; ++x) {
      if (whole.at(x, y)[kAlpha] <= kSolid) continue;
      left = std::min(left, x), right = std::max(right, x);
      top = std::min(top, y), bottom = std::max(bottom, y);
    }
  }
  const int half = std::max(right - left, bottom - top) / 2;
  if (half < 1) throw Error("the picture shows no object: almost none of it is opaque");

  // A centre between two pixels rounds to the even corner, as Pillow's crop did before 13.1.
  const auto corner = [&](int low, int high) { return int(std::rint((low + high) / 2. - half)); };
  const int x0 = corner(left, right), y0 = corner(top, bottom);
  Picture square(2 * half, 2 * half);
  for (int y = std::max(y0, 0); y < std::min(y0 + square.height, whole.height); ++y) {
    for (int x = std::max(x0, 0); x < std::min(x0 + square.width, whole.width); ++x)
      square.at(x - x0, y - y0) = whole.at(x, y);
  }
  return on_black(square);
}

Tensor pixel_values(const Picture& picture, int size) {
  constexpr std::array kMean{0.485f, 0.456f, 0.406f}, kDeviation{0.229f, 0.224f, 0.225f};
  const Picture square = resized(is_opaque(picture) ? picture : on_black(picture), size, size);
  std::vector<float> values;
  values.reserve(3 * square.pixels.size());
  for (const Picture::Pixel& pixel : square.pixels) {
    for (int c = 0; c < 3; ++c)
      values.push_back((float(pixel[c]) / 255 - kMean[c]) / kDeviation[c]);
  }
  return {values, {1, size, size, 3}};
}

}  // namespace espalier::models::trellis
