#include "espalier/io/points.hpp"

#include <set>

#include "autograd/tape/replay.hpp"
#include "io/lines.hpp"
#include "io/point_table.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

struct PointFormat {
  const char* suffix;
  detail::PointTable (*read)(detail::InputFile& file, const LoadPointsOptions& options);
};

constexpr PointFormat kPointFormats[]{
    {".bin", detail::read_bin_points},  {".ply", detail::read_ply_points},
    {".pcd", detail::read_pcd_points},  {".las", detail::read_las_points},
    {".laz", detail::read_las_points},  {".npy", detail::read_npy_points},
    {".npz", detail::read_npz_points},  {".xyz", detail::read_text_points},
    {".csv", detail::read_text_points}, {".tsv", detail::read_text_points},
    {".txt", detail::read_text_points}, {".pts", detail::read_text_points},
    {".asc", detail::read_text_points}};

detail::PointTable read_points(detail::InputFile& file, const LoadPointsOptions& options) {
  const std::string name = detail::lower_case(file.path());
  if (options.transposed.value_or(false) && !name.ends_with(".npy") && !name.ends_with(".npz")) {
    file.refuse("cannot be read with .transposed = true, which is for .npy and .npz files");
  }
  std::vector<const char*> suffixes;
  for (const PointFormat& format : kPointFormats) {
    if (name.ends_with(format.suffix)) return format.read(file, options);
    suffixes.push_back(format.suffix);
  }
  file.refuse("has none of the suffixes ", detail::join(suffixes));
}

}  // namespace

PointCloud load_points(const std::string& path, const LoadPointsOptions& options) {
  constexpr const char* kOp = "load_points";
  if (options.columns && *options.columns < 3) {
    detail::fail(kOp, "columns must be 3 or more, not ", *options.columns);
  }
  if (const std::set distinct(options.position.begin(), options.position.end());
      !distinct.empty() && (distinct.size() != 3 || options.position.size() != 3)) {
    detail::fail(kOp, "position must name three different columns, not [",
                 detail::join(options.position), ']');
  }
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',') {
    detail::fail(kOp, "decimal_mark must be '.' or ',', not '", mark, '\'');
  }
  detail::Position origin = options.origin.value_or(detail::Position{});
  detail::check_origin(kOp, origin);

  detail::InputFile file(kOp, path);
  detail::PointTable table = read_points(file, options);
  if (!options.origin && options.recenter) origin = table.middle();
  if (!options.origin && !options.recenter) table.check_precision(file);
  table.place(file, origin);

  const std::int64_t width = std::ssize(table.columns);
  const Shape shape{std::ssize(table.values) / width, width};
  // A checkpoint compares what its function uploads, and so needs `from_bytes`.
  const detail::BufferPtr own = options.device.is_cpu() && !detail::Replay::is_active()
                                    ? table.values.exact_buffer()
                                    : nullptr;
  return {.points = own ? detail::stored_tensor(own, shape, float32)
                        : Tensor::from_bytes(table.values.data(), shape, float32, options.device),
          .columns = std::move(table.columns),
          .dropped = table.dropped,
          .origin = origin,
          .warnings = std::move(table.warnings)};
}

}  // namespace espalier
