// Rows as other libraries allow them: in any order, and with several at one voxel.
#include "classes/parts.hpp"
#include "espalier/espalier.hpp"

namespace espalier::detail::python {

/// A list of coordinates, and the set of its distinct voxels.
class RowPlacement {
 public:
  explicit RowPlacement(const CoordinateSet& set) : set_(set) {}

  static RowPlacement of(const Tensor& coords, const Declared& declared) {
    try {
      return RowPlacement(CoordinateSet(coords, declared));
    } catch (const OutOfMemoryError&) {
      throw;
    } catch (const Error&) {
      // Unless the fault is the rows' order or a duplicate, this throws too.
      if (coords.ndim() != 2) throw;
      return {coords, declared};
    }
  }

  const CoordinateSet& set() const { return set_; }
  i64 rows() const { return voxel_of_.defined() ? voxel_of_.numel() : set_.rows(); }
  bool has_duplicates() const { return rows() != set_.rows(); }

  /// The features on the set. `op` merges the rows of one voxel.
  Lazy<SparseTensor> gather(const Lazy<Tensor>& feats, Reduction op) const {
    if (feats.ndim() != 2 || feats.shape()[0] != rows())
      fail("features", "the shape must be [", rows(),
           ", channels], with a row for each coordinate, but is ", feats.shape());
    if (!voxel_of_.defined()) return on_set(feats);
    if (!has_duplicates() || op == Reduction::first)
      return espalier::index_select(feats, first_row_);
    return espalier::scatter_reduce(feats, voxel_of_, set_, op);
  }

  /// For each row, its voxel's features.
  Lazy<Tensor> spread(const Lazy<SparseTensor>& x) const {
    return voxel_of_.defined() ? Lazy<Tensor>(espalier::index_select(x, voxel_of_)) : x.feats();
  }

  /// The centre tap reads each row itself, and the others read the first row of a voxel.
  Lazy<Tensor> subm_conv(const Lazy<Tensor>& feats, const Lazy<Tensor>& weight,
                         const Optional& bias, Int3 dilation) const {
    const Lazy<SparseTensor> first = gather(feats, Reduction::first);
    Lazy<Tensor> result = spread(espalier::subm_conv(first, weight, bias, dilation));
    if (!has_duplicates()) return result;
    Lazy<Tensor> centre = weight;
    for (int axis = 0; axis < 3; ++axis)
      centre = espalier::select(centre, 1, centre.shape()[1] / 2);
    return result + espalier::linear(feats - spread(first), centre);
  }

 private:
  RowPlacement(const Tensor& coords, const Declared& declared)
      : RowPlacement(
            espalier::coalesce_with_inverse(arange(coords.shape()[0], coords.device()).to(int32),
                                            coords, Reduction::min, declared)) {}
  explicit RowPlacement(const CoalescedRows& merged)
      : set_(merged.voxels.coordinate_set()),
        voxel_of_(merged.inverse),
        first_row_(merged.voxels) {}

  Lazy<SparseTensor> on_set(const Lazy<Tensor>& feats) const {
    if (feats.device() != set_.device())
      fail("features", "they are on ", feats.device(), ", but the coordinates are on ",
           set_.device());
    Type type = type_of(feats);
    type.coord_set = &coord_set_of(set_);
    return Lazy<SparseTensor>(make_term(type, Access::term(feats).value));
  }

  CoordinateSet set_;
  /// Both are undefined if the rows are the set's own.
  Tensor voxel_of_;
  SparseTensor first_row_;
};

template <>
struct Convert<RowPlacement> : Bound<RowPlacement> {
  static const RowPlacement& from(nb::handle value, Call& call) {
    const auto& rows = nb::cast<const RowPlacement&>(value);
    call.use(rows.set().device());
    return rows;
  }
};

void bind_rows(nb::module_& module) {
  using Self = const RowPlacement&;
  using Feats = const Lazy<Tensor>&;
  nb::class_<RowPlacement> owner(module, "RowPlacement",
                                 "Coordinates in any order, with duplicates, and their voxels.");
  define(constructor(owner), "`coords` is [rows, 4], as (item, x, y, z).", &RowPlacement::of,
         {"coords", "declared"});
  define(constructor(owner), "The rows of a set.",
         [](const CoordinateSet& set) { return RowPlacement(set); }, {"set"});
  define(property(owner, "set"), "The distinct voxels.", [](Self rows) { return rows.set(); });
  define(property(owner, "has_duplicates"), "Whether a voxel has several rows.",
         [](Self rows) { return rows.has_duplicates(); });
  define({owner, "gather"}, "The features on the set. `op` merges the rows of one voxel.",
         [](Self rows, Feats feats, Reduction op) { return rows.gather(feats, op); },
         {"self", "feats", "op"});
  define(
      {owner, "spread"}, "For each row, its voxel's features.",
      [](Self rows, const Lazy<SparseTensor>& x) { return rows.spread(x); }, {"self", "x"},
      "Tensor");
  define(
      {owner, "subm_conv"},
      "The centre tap reads each row itself, and the others read a voxel's first row.",
      [](Self rows, Feats feats, Feats weight, const Optional& bias, Int3 dilation) {
        return rows.subm_conv(feats, weight, bias, dilation);
      },
      {"self", "feats", "weight", "bias", "dilation"}, "Tensor");
}

}  // namespace espalier::detail::python
