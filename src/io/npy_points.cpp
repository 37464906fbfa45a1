// Points in NumPy's files. They do not go through `load_npy`, which would round float64 before the
// origin is subtracted.
#include "io/column_names.hpp"
#include "io/lines.hpp"
#include "io/npy_array.hpp"
#include "io/zip.hpp"

namespace espalier::detail {
namespace {

bool is_point_matrix(const NpyHeader& header, const LoadPointsOptions& options) {
  return header.encoding && header.shape.rank() == 2 &&
         header.shape[options.transposed.value_or(false) ? 0 : 1] >= 3;
}

bool can_be_points(const NpyHeader& header, const LoadPointsOptions& options) {
  if (header.encoding) return header.encoding->kind != 'b' && is_point_matrix(header, options);
  Fields names;
  for (const RecordField& field : header.fields) names.emplace_back(field.name);
  return options.position.empty() ? find_position(names).has_value() : names.size() >= 3;
}

PointTable points_in_array(const InputFile& file, std::string npy,
                           const LoadPointsOptions& options) {
  NpyHeader header = read_npy_header(file, npy);
  if (!header.fields.empty()) {
    const std::string records = npy_elements(file, header, std::move(npy));
    PointTable table = read_records(file, header.fields, records, header.shape.numel(), options);
    for (const std::string& name : header.other_fields) {
      table.warnings.push_back(
          str("column ", excerpt(name), " does not hold numbers, and was left out"));
    }
    return table;
  }

  if (!header.encoding) refuse_npy_dtype(file, header);
  if (!is_point_matrix(header, options)) {
    file.refuse("has the shape ", header.shape, "; points are [N, 3] or wider, or [3, N] with the ",
                "option .transposed = true");
  }
  if (!options.transposed && may_be_transposed(header.shape[0], header.shape[1])) {
    file.refuse("has the shape ", header.shape, ", so its points may be its columns; give the ",
                "option .transposed = true if they are, and false if they are its rows");
  }
  if (options.transposed.value_or(false)) {
    header.shape = {header.shape[1], header.shape[0]};
    header.fortran_order = !header.fortran_order;
  }
  return PointTable::from_matrix(file, npy_elements(file, header, std::move(npy)), *header.encoding,
                                 header.shape[1], options);
}

}  // namespace

PointTable read_npy_points(InputFile& file, const LoadPointsOptions& options) {
  return points_in_array(file, file.read_rest(), options);
}

PointTable read_npz_points(InputFile& file, const LoadPointsOptions& options) {
  constexpr std::string_view kSuffix = ".npy";
  const ZipArchive archive(file);
  std::vector<std::string> all, candidates;
  std::string chosen;
  Shape shape;
  std::int64_t largest = 0;
  for (const auto& [member, place] : archive.members()) {
    if (!member.ends_with(kSuffix)) continue;
    const std::string name = member.substr(0, member.size() - kSuffix.size());
    const NpyHeader header = read_npy_header(file, archive.read(member, kMaxNpyStartBytes));
    all.push_back(str(excerpt(name), ' ', header.shape));
    largest = std::max(largest, header.shape.numel());
    if (options.array ? *options.array != name : !can_be_points(header, options)) continue;
    candidates.push_back(all.back());
    chosen = member;
    shape = header.shape;
  }
  if (candidates.size() > 1) {
    file.refuse("has several arrays that can be points: ", join(candidates),
                "; name one with the option .array");
  }
  if (candidates.empty()) {
    file.refuse(
        "has no array ",
        options.array ? excerpt(*options.array) : "[N, 3] or wider, or with fields x, y and z,",
        " among [", join(all), ']');
  }
  if (!options.array && shape.rank() == 2 && shape[0] <= 4 && shape[1] <= 4 &&
      shape.numel() < largest) {
    file.refuse("has only ", candidates[0], " in the shape of points, among [", join(all),
                "], and that may be a pose or a camera's matrix; if it is the points, name it with "
                "the option .array");
  }
  return points_in_array(file, archive.read(chosen), options);
}

}  // namespace espalier::detail
