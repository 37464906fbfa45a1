// Reading a picture, and preparing it for the image encoder as TRELLIS.2 does.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>
#include "espalier/core/error.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier::models::trellis {

/// An image of `width` × `height` `pixels`, stored row by row. `at` returns the pixel in column x
/// of row y.
struct Picture {
  /// Red, green, blue and alpha. The colours are not multiplied by alpha.
  using Pixel = std::array<std::uint8_t, 4>;

  Picture(int columns, int rows)
      : width(columns), height(rows), pixels(std::size_t(columns) * std::size_t(rows)) {}

  Pixel& at(int x, int y) { return pixels[std::size_t(y) * width + x]; }
  const Pixel& at(int x, int y) const { return pixels[std::size_t(y) * width + x]; }

  int width, height;
  std::vector<Pixel> pixels;
};

/// Reads a PNG, JPEG or WebP file, and turns it as its EXIF data says. A mesh's texture may also be
/// TGA or BMP, and is never turned.
Picture read_picture(const std::string& path, bool is_texture = false);
/// Decodes the contents of a texture's file.
Picture decode_texture(std::string_view file);

/// Writes a PNG file atomically.
void save_png(const std::string& path, const Picture& picture);
/// Returns the bytes of a PNG file.
std::string encode_png(const Picture& picture);

/// Resamples with a Lanczos filter. The result has the same bytes as Pillow 11's.
Picture resized(const Picture& picture, int width, int height);

/// Returns the square around the object, on black. The object is what is opaque, so a picture
/// without any transparency is an error.
Picture cut_out(const Picture& picture);

/// Returns [1, size, size, 3]: the picture on black, resized, and normalised as for ImageNet.
Tensor pixel_values(const Picture& picture, int size);

}  // namespace espalier::models::trellis
