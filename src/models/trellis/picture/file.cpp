// Decoding and encoding picture files.
#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <turbojpeg.h>
#include <webp/demux.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string_view>

#include "espalier/models/trellis/picture.hpp"
#include "io/file.hpp"

namespace espalier::models::trellis {
namespace {

constexpr std::int64_t kMaxPixels = 1 << 27, kMaxBytes = 1 << 30;
constexpr std::string_view kExifHeader("Exif\0\0", 6);

struct Stored {
  Picture picture;
  std::string_view exif;
};

const std::uint8_t* start_of(std::string_view data) {
  return reinterpret_cast<const std::uint8_t*>(data.data());
}

Picture blank(int width, int height) {
  if (width < 1 || height < 1) throw Error("its header is damaged");
  if (std::int64_t(width) * height > kMaxPixels) {
    throw Error("its " + std::to_string(width) + " by " + std::to_string(height) +
                " pixels are more than " + std::to_string(kMaxPixels) + ": scale it down");
  }
  return {width, height};
}

/// Applies the EXIF orientation. `exif` is a JPEG file, or EXIF data with or without its header.
Picture turned(Picture stored, std::string_view exif) {
  if (exif.empty()) return stored;
  const bool is_bare = exif.starts_with("II") || exif.starts_with("MM");
  const std::string data = std::string(is_bare ? kExifHeader : "").append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> tags(
      exif_data_new_from_data(start_of(data), unsigned(data.size())), &exif_data_unref);
  const ExifEntry* entry =
      tags ? exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->size < 2) return stored;
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(tags.get()));
  if (code < 2 || code > 8) return stored;

  const bool transposed = code >= 5;
  const bool flips_x = code == 2 || code == 3 || code == 7 || code == 8;
  const bool flips_y = code == 3 || code == 4 || code == 6 || code == 7;
  Picture result = transposed ? Picture(stored.height, stored.width) : stored;
  for (int y = 0; y < stored.height; ++y) {
    for (int x = 0; x < stored.width; ++x) {
      (transposed ? result.at(y, x) : result.at(x, y)) =
          stored.at(flips_x ? stored.width - 1 - x : x, flips_y ? stored.height - 1 - y : y);
    }
  }
  return result;
}

/// After the signature, each chunk is a length, a name, the data and a checksum.
std::string_view png_chunk(std::string_view file, std::string_view name) {
  for (std::size_t at = 8; at + 12 <= file.size();) {
    const std::size_t length = exif_get_long(start_of(file) + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (file.substr(at + 4, 4) == name) return file.substr(at + 8, length);
    at += length + 12;
  }
  return {};
}

Picture decode_with_stb(std::string_view file, const char* format) {
  int width = 0, height = 0, channels = 0;
  stbi_info_from_memory(start_of(file), int(file.size()), &width, &height, &channels);
  Picture picture = blank(width, height);
  const std::unique_ptr<void, decltype(&stbi_image_free)> decoded(
      stbi_load_from_memory(start_of(file), int(file.size()), &width, &height, &channels, 4),
      &stbi_image_free);
  if (!decoded) throw Error(std::string("it is a damaged or incomplete ") + format);
  std::memcpy(picture.pixels.data(), decoded.get(), 4 * picture.pixels.size());
  return picture;
}

Stored decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), &tjDestroy);
  const auto check = [&](int status) {
    if (status == 0) return;
    // Some cameras pad their segments. Only the first warning is told, so look for the file's end.
    const std::string message = tjGetErrorStr2(decoder.get());
    const bool is_padded = tjGetErrorCode(decoder.get()) == TJERR_WARNING &&
                           message.find("extraneous bytes") != std::string::npos &&
                           file.find("\xFF\xD9", file.rfind("\xFF\xDA")) != std::string::npos;
    if (!is_padded) throw Error(message);
  };
  int width = 0, height = 0, sampling = 0, space = 0;
  check(tjDecompressHeader3(decoder.get(), start_of(file), file.size(), &width, &height, &sampling,
                            &space));
  if (space == TJCS_CMYK || space == TJCS_YCCK) throw Error("it is CMYK: save it as RGB");
  Picture picture = blank(width, height);
  check(tjDecompress2(decoder.get(), start_of(file), file.size(), picture.pixels.front().data(),
                      width, 0, height, TJPF_RGBA, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  return {std::move(picture), file};
}

Stored decode_webp(std::string_view file) {
  WebPBitstreamFeatures features{};
  WebPGetFeatures(start_of(file), file.size(), &features);
  if (features.has_animation != 0) throw Error("it is an animation: save one frame");
  Picture picture = blank(features.width, features.height);
  if (WebPDecodeRGBAInto(start_of(file), file.size(), picture.pixels.front().data(),
                         4 * picture.pixels.size(), 4 * picture.width) == nullptr) {
    throw Error("it is a damaged or incomplete WebP");
  }
  const WebPData data{start_of(file), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data),
                                                                        &WebPDemuxDelete);
  WebPChunkIterator exif{};
  WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif);
  return {std::move(picture), {reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size}};
}

Stored decode(std::string_view file, bool is_texture) {
  if (file.starts_with("\x89PNG")) return {decode_with_stb(file, "PNG"), png_chunk(file, "eXIf")};
  if (file.starts_with("\xFF\xD8")) return decode_jpeg(file);
  if (file.starts_with("RIFF") && file.find("WEBP", 8) == 8) return decode_webp(file);
  // Older meshes have TGA and BMP textures.
  if (!is_texture) throw Error("it is not a PNG, JPEG or WebP file");
  int ignored = 0;
  if (stbi_info_from_memory(start_of(file), int(file.size()), &ignored, &ignored, &ignored) == 0)
    throw Error("it is not a PNG, JPEG, WebP, TGA or BMP file");
  return {decode_with_stb(file, "picture"), {}};
}

}  // namespace

std::string encode_png(const Picture& picture) {
  std::string png;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &png, picture.width, picture.height, 4, picture.pixels.data(),
                             0) == 0) {
    throw Error("there is not enough memory to encode a picture");
  }
  return png;
}

void save_png(const std::string& path, const Picture& picture) {
  detail::OutputFile file("save_png", path);
  file.write(encode_png(picture));
  file.publish();
}

Picture decode_texture(std::string_view file) try {
  return decode(file, true).picture;
} catch (const Error& error) {
  throw Error(std::string("an embedded picture cannot be read: ") + error.what());
}

Picture read_picture(const std::string& path, bool is_texture) try {
  std::error_code fault;
  const std::uintmax_t size = std::filesystem::file_size(path, fault);
  if (fault) throw Error(fault.message());
  if (size > kMaxBytes) throw Error("it is larger than 1 GB");
  std::string file(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(file.data(), std::streamsize(size)))
    throw Error(std::strerror(errno));

  auto [picture, exif] = decode(file, is_texture);
  return is_texture ? std::move(picture) : turned(std::move(picture), exif);
} catch (const Error& error) {
  throw Error("the picture '" + path + "' cannot be read: " + error.what());
}

}  // namespace espalier::models::trellis
