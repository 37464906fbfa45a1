// NumPy's archives. The array `coord` has the coordinates, and each other array is an attribute.
#include <zip.h>

#include "io/npy_array.hpp"
#include "io/zip.hpp"
#include "models/trellis/files/formats.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {

VoxelFile read_npz(detail::InputFile& file) {
  constexpr std::string_view kSuffix = ".npy";
  const detail::ZipArchive archive(file);
  VoxelFile content;
  for (const auto& [member, place] : archive.members()) {
    if (!member.ends_with(kSuffix)) continue;
    const detail::NpyHeader header =
        read_npy_header(file, archive.read(member, detail::kMaxNpyStartBytes));
    content.attributes[member.substr(0, member.size() - kSuffix.size())] =
        npy_tensor(file, header, archive.read(member), Device::cpu());
  }
  const auto coords = content.attributes.extract("coord");
  if (!coords) file.refuse("has no array 'coord', so it is not one of o-voxel's files");
  content.coords = coords.mapped();
  return content;
}

void write_npz(detail::OutputFile& file, const VoxelFile& content) {
  if (content.attributes.contains("coord")) file.refuse("cannot hold an attribute named 'coord'");
  const std::vector<std::uint16_t> coords = content.coords.to_vector<std::uint16_t>();
  std::map<std::string, std::string> members;
  members["coord.npy"] = detail::npy_start("<u2", content.coords.shape()).append(view_of(coords));
  for (const auto& [name, values] : content.attributes)
    members[name + ".npy"] = npy_start(file, values) + bytes_of(values);

  const auto require = [&](bool done) {
    if (!done) file.refuse("cannot be compressed: there is not enough memory");
  };
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), &zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), &zip_discard);
  require(archive != nullptr);
  zip_source_keep(memory.get());
  for (const auto& [name, bytes] : members) {
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    // NumPy's level. The default, 9, takes many times as long.
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_DEFLATE, 6) == 0);
  }
  require(zip_close(archive.get()) == 0);
  static_cast<void>(archive.release());

  require(zip_source_open(memory.get()) == 0);
  std::string block(1 << 16, '\0');
  while (const zip_int64_t got = zip_source_read(memory.get(), block.data(), block.size())) {
    require(got > 0);
    file.write(block.data(), got);
  }
}

}  // namespace espalier::models::trellis
