// o-voxel's .vxz files.
//
// A file has "VXZ", the version 0, and the big-endian 32-bit offset of its data. A JSON header lies
// between those and the data. Space is divided into cubic chunks, and each chunk has one compressed
// stream for its octree and one or more for its attributes. The header gives each as [offset,
// length].
#include <bit>
#include <nlohmann/json.hpp>

#include "cpu/parallel.hpp"
#include "io/binary.hpp"
#include "models/trellis/files/compression.hpp"
#include "models/trellis/files/formats.hpp"
#include "models/trellis/files/octree.hpp"
#include "models/trellis/voxel_parts.hpp"

namespace espalier::models::trellis {
namespace {

using detail::str;

constexpr std::string_view kMagic("VXZ\0", 4);
constexpr std::size_t kHeaderStart = 8;
constexpr int kMaxVoxels = 1 << 27, kMaxChunkSize = 1024, kMaxChannels = 1024,
              kMaxAttributeBytes = INT32_MAX;

int within(const Config& value, int least, int most) {
  const int number = value.as<int>();
  if (number < least || number > most) value.refuse(str("must be from ", least, " to ", most));
  return number;
}

std::string_view range_in(std::string_view data, const Config& range) {
  const std::vector<Config> parts = range.list(2);
  const std::size_t offset = within(parts[0], 0, INT32_MAX),
                    length = within(parts[1], 0, INT32_MAX);
  if (offset + length > data.size()) range.refuse("lies beyond its data: the file is truncated");
  return data.substr(offset, length);
}

/// Copies `width` columns of each of `rows` rows between two row-major tables of bytes.
void copy_columns(const char* from, std::size_t from_width, char* to, std::size_t to_width,
                  std::size_t width, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row)
    std::copy_n(from + row * from_width, width, to + row * to_width);
}

struct Columns {
  std::string name;
  std::size_t first, width;
};

class VxzReader {
 public:
  explicit VxzReader(const Config& header)
      : count_(within(header["num_voxel"], 0, kMaxVoxels)),
        chunk_size_(within(header["chunk_size"], 2, kMaxChunkSize)),
        compression_(
            Compression(header.choice("compression", {"none", "deflate", "lzma", "zstd"}))),
        filter_(Filter(header.choice("filter", {"none", "parent", "neighbor"}))) {
    if (!std::has_single_bit(unsigned(chunk_size_)))
      header["chunk_size"].refuse("must be a power of 2");
    for (const Config& entry : header["attr"].list()) {
      const std::vector<Config> parts = entry.list(2);
      attributes_.push_back(
          {parts[0].as<std::string>(), width_, std::size_t(within(parts[1], 1, kMaxChannels))});
      width_ += attributes_.back().width;
      if (width_ > kMaxChannels || width_ * count_ > kMaxAttributeBytes)
        header["attr"].refuse("is too large");
    }
    const std::size_t interleave = header.choice("attr_interleave", {"as_is", "all", "none"});
    if (interleave == 0) streams_ = attributes_;
    if (interleave == 1) streams_ = {{"attr", 0, width_}};
    for (std::size_t i = 0; interleave == 2 && i < attributes_.size(); ++i) {
      const auto& [name, first, width] = attributes_[i];
      for (std::size_t c = 0; c < width; ++c) streams_.push_back({str(name, '_', c), first + c, 1});
    }
  }

  void add_chunk(const Config& chunk, std::string_view data) {
    const std::string_view own = range_in(data, chunk["ptr"]);
    const auto stream = [&](const std::string& name, std::size_t most) {
      std::optional<std::string> bytes = decompress(compression_, range_in(own, chunk[name]), most);
      if (!bytes) chunk[name].refuse("is damaged");
      return std::move(*bytes);
    };
    const int depth = std::countr_zero(unsigned(chunk_size_));
    const std::size_t left = count_ - coords_.size();
    const std::string tree =
        stream("svo", std::min(left * depth, std::size_t(1) << (3 * depth - 2)));
    const std::optional<std::vector<glm::ivec3>> leaves = decode_octree(tree, depth, left);
    if (!leaves) chunk["svo"].refuse("is damaged");

    std::string rows(leaves->size() * width_, '\0');
    for (const auto& [name, first, width] : streams_) {
      const std::string part = stream(name, leaves->size() * width);
      if (part.size() != leaves->size() * width) chunk[name].refuse("has too few values");
      copy_columns(part.data(), width, &rows[first], width_, width, leaves->size());
    }
    if (filter_ == Filter::parent) rows = undo_parent_filter(tree, depth, rows, width_);
    if (filter_ == Filter::neighbor) rows = undo_neighbor_filter(*leaves, std::move(rows), width_);
    rows_ += rows;

    glm::ivec3 corner(0);
    const std::vector<Config> index = chunk["idx"].list(3);
    for (int axis = 0; axis < 3; ++axis)
      corner[axis] = chunk_size_ * within(index[axis], 0, kMaxFileCoordinate / chunk_size_);
    for (const glm::ivec3 leaf : *leaves) coords_.push_back(corner + leaf);
  }

  VoxelFile finish(const detail::InputFile& file) const {
    if (coords_.size() != count_)
      file.refuse("has ", coords_.size(), " voxels, but its header says ", count_);
    const auto rows = std::int64_t(count_);
    VoxelFile content{Tensor::from_bytes(coords_.data(), {rows, 3}, int32), {}};
    for (const auto& [name, first, width] : attributes_) {
      std::string values(count_ * width, '\0');
      if (count_ > 0) copy_columns(&rows_[first], width_, values.data(), width, width, count_);
      content.attributes[name] =
          Tensor::from_bytes(values.data(), {rows, std::int64_t(width)}, uint8);
    }
    return content;
  }

 private:
  enum class Filter : std::uint8_t { none, parent, neighbor };

  std::size_t count_, width_ = 0;
  int chunk_size_;
  Compression compression_;
  Filter filter_;
  std::vector<Columns> attributes_, streams_;
  std::vector<glm::ivec3> coords_;
  std::string rows_;
};

constexpr int kWrittenDepth = 8, kWrittenLevel = 9;

/// The voxels of a chunk, in Morton order.
struct Chunk {
  glm::ivec3 index;
  std::vector<std::uint64_t> codes = {};
  std::vector<std::size_t> rows = {};
  std::map<std::string, std::string> streams = {};
};

std::vector<Chunk> chunks_of(const detail::OutputFile& file, const Tensor& coords) {
  const auto cells = rows_as<glm::ivec3>(coords.to(int32));
  std::vector<std::pair<std::uint64_t, std::size_t>> order(cells.size());
  for (std::size_t row = 0; row < cells.size(); ++row) order[row] = {morton_code(cells[row]), row};
  std::ranges::sort(order);
  std::vector<Chunk> chunks;
  for (const auto& [code, row] : order) {
    const glm::ivec3 cell = cells[row], index = cell >> kWrittenDepth;
    if (chunks.empty() || chunks.back().index != index) {
      chunks.push_back({index});
    } else if (chunks.back().codes.back() == code) {
      file.refuse("cannot hold the voxel (", cell.x, ", ", cell.y, ", ", cell.z, ") twice");
    }
    chunks.back().codes.push_back(code);
    chunks.back().rows.push_back(row);
  }
  return chunks;
}

}  // namespace

VoxelFile read_vxz(detail::InputFile& file) {
  const std::string whole = file.read_rest();
  if (whole.size() < kHeaderStart || !whole.starts_with("VXZ")) file.refuse("is not a .vxz file");
  if (!whole.starts_with(kMagic))
    file.refuse("has the version ", int(std::uint8_t(whole[3])), ", and only 0 is known");
  const std::size_t start = detail::load_unaligned<std::uint32_t>(&whole[kMagic.size()], true);
  if (start < kHeaderStart || start > whole.size()) file.refuse("is truncated or damaged");
  const Config header =
      Config::parse(whole.substr(kHeaderStart, start - kHeaderStart), file.message("header"));
  VxzReader reader(header);
  for (const Config& chunk : header["chunks"].list())
    reader.add_chunk(chunk, std::string_view(whole).substr(start));
  return reader.finish(file);
}

void write_vxz(detail::OutputFile& file, const VoxelFile& content) {
  using Json = nlohmann::json;
  const std::int64_t count = content.coords.shape()[0];
  Json header{{"num_voxel", count},
              {"chunk_size", 1 << kWrittenDepth},
              {"filter", "none"},
              {"compression", "zstd"},
              {"compression_level", kWrittenLevel},
              {"attr_interleave", "as_is"},
              {"attr", Json::array()},
              {"chunks", Json::array()}};
  std::map<std::string, std::string> tables;
  std::size_t raw_size = 12 * count;
  for (const auto& [name, values] : content.attributes) {
    if (name == "svo" || name == "ptr" || name == "idx")
      file.refuse("cannot hold an attribute named '", name, '\'');
    if (values.dtype() != uint8 || values.ndim() != 2 || values.shape()[1] == 0)
      file.refuse("holds only uint8 [N, channels], but ", name, " is ", values.dtype(), ' ',
                  values.shape());
    header["attr"].push_back(Json::array({name, values.shape()[1]}));
    raw_size += (tables[name] = bytes_of(values)).size();
  }

  std::int64_t channels = 0;
  for (const auto& [name, values] : content.attributes) channels += values.shape()[1];
  if (count > kMaxVoxels || channels > kMaxChannels || count * channels > kMaxAttributeBytes)
    file.refuse("cannot hold ", count, " voxels of ", channels, " channels; use .npz");

  std::vector<Chunk> chunks = chunks_of(file, content.coords);
  detail::cpu::parallel_for(std::ssize(chunks), [&](std::int64_t i) {
    Chunk& chunk = chunks[i];
    chunk.streams["svo"] = compress_zstd(encode_octree(chunk.codes, kWrittenDepth), kWrittenLevel);
    for (const auto& [name, table] : tables) {
      const std::size_t width = table.size() / count;
      std::string rows;
      for (const std::size_t row : chunk.rows) rows.append(table, row * width, width);
      chunk.streams[name] = compress_zstd(rows, kWrittenLevel);
    }
  });
  std::string data;
  for (const Chunk& chunk : chunks) {
    Json entry{{"idx", {chunk.index.x, chunk.index.y, chunk.index.z}}};
    const std::size_t start = data.size();
    for (const auto& [name, stream] : chunk.streams) {
      entry[name] = {data.size() - start, stream.size()};
      data += stream;
    }
    entry["ptr"] = {start, data.size() - start};
    header["chunks"].push_back(entry);
  }
  header.update(
      {{"raw_size", raw_size},
       {"compressed_size", data.size()},
       {"compress_ratio", double(raw_size) / double(std::max<std::size_t>(data.size(), 1))}});

  const std::string text = header.dump(-1, ' ', true, Json::error_handler_t::replace);
  const std::uint32_t start = __builtin_bswap32(std::uint32_t(kHeaderStart + text.size()));
  file.write(kMagic);
  file.write(&start, sizeof start);
  file.write(text);
  file.write(data);
}

}  // namespace espalier::models::trellis
