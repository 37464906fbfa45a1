// Putting features and coordinates together.
#include "coords/cells.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/concat.hpp"
#include "espalier/ops/convert.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/view.hpp"
#include "ops/rule.hpp"
#include "runtime/copies.hpp"

namespace espalier {
namespace detail {
namespace {

void check_coords(std::string_view op, const Type& coords, i64 rows) {
  if (is_floating(coords.dtype) ||
      (coords.shape != Shape{rows, 3} && coords.shape != Shape{rows, 4})) {
    fail(op, "coords must be integers of the shape [", rows, ", 3] or [", rows, ", 4], but are ",
         coords.dtype, " ", coords.shape);
  }
}

/// Builds the voxels of `coords`, which has the rows of `layout`. If `coords` has no item column,
/// the items come from `layout`.
VoxelsPtr set_of(std::string_view op, Lazy<Tensor> coords, const Layout& layout) {
  // Clamp first, so that an out-of-range int64 coordinate cannot wrap into range as an int32.
  if (coords.dtype() == int64) coords = clamp(coords, -kMaxRows, kMaxRows);
  if (coords.device() != layout.device()) coords = coords.to(layout.device());
  coords = coords.to(int32);
  if (coords.shape()[1] == 3) {
    coords = cat(
        {stored_tensor(layout.item_of_row()->tables().sources, {layout.rows(), 1}, int32), coords},
        1);
  }
  return Voxels::checked(op, runtime::frozen(buffer_of(Tensor(coords)), int32), layout.rows(), {},
                         layout.items());
}

}  // namespace

RulePtr rules::replace(const Type& x, const Type& feats) {
  check_device("replace", "feats", feats, x);
  if (feats.shape.rank() == 0 || feats.shape[0] != x.shape[0]) {
    fail("replace", "feats has the shape ", feats.shape, ", but there are ", x.shape[0], " rows");
  }
  return retyped("replace", moved_to(feats, *x.coord_set));
}

RulePtr rules::replace(const Type& x, const Type& feats, const Evaluated& given) {
  const Arg coords(given.type(), given.term().value);
  replace(x, feats);
  check_coords("replace", coords.type, x.shape[0]);
  const Lazy<Tensor> dense(make_term(dense_like(coords.type, coords.type.shape), coords.value));
  const auto coord_set = std::make_shared<CoordSet>(set_of("replace", dense, x.coord_set->layout()),
                                                    x.coord_set->scale());
  return retyped("replace", moved_to(feats, *coord_set));
}

RulePtr rules::spatial_coords(const Type& x) {
  const i64 rows = x.shape[0];
  const Value coords = ir::input(x.coord_set->voxels().coords()->buffer(), int32, rows * 4);
  return rule("spatial_coords", {{rows, 3}, x.coord_set, x.device, int32}, [=](Values) {
    return ir::gather(coords, rows, {nullptr, 3, 4, {{{3, 1}}, 1}}, "spatial_coords");
  });
}

}  // namespace detail

VarLenTensor VarLenTensor::from_tensor_list(const std::vector<Tensor>& feats) {
  if (feats.empty())
    detail::fail("from_tensor_list", "the list is empty, so the channels are unknown");
  std::vector<std::int64_t> lengths;
  for (const Tensor& item : feats) {
    detail::entry_width("from_tensor_list", detail::type_of(item));
    lengths.push_back(item.shape()[0]);
  }
  return {cat(feats), lengths};
}

SparseTensor SparseTensor::from_tensor_list(const std::vector<Tensor>& feats,
                                            const std::vector<Tensor>& coords) {
  constexpr std::string_view kOp = "from_tensor_list";
  if (feats.size() != coords.size()) {
    detail::fail(kOp, "there are ", feats.size(), " tensors of features and ", coords.size(),
                 " of coordinates");
  }
  const VarLenTensor rows = VarLenTensor::from_tensor_list(feats);
  std::vector<Lazy<Tensor>> places;
  for (std::size_t item = 0; item < coords.size(); ++item) {
    detail::check_coords(kOp, detail::type_of(coords[item]), feats[item].shape()[0]);
    places.emplace_back(slice(coords[item], 1, {-3}));
  }
  const detail::VoxelsPtr voxels =
      detail::set_of(kOp, cat(places), detail::type_of(rows).coord_set->layout());
  return {rows.feats(), CoordinateSet(std::make_shared<detail::CoordSet>(voxels))};
}

SparseTensor SparseTensor::full(const std::array<int, 6>& box, const Shape& shape, double value,
                                TensorOptions options) {
  if (shape.rank() == 0) detail::fail("full", "the shape must be (items, channels…), but is []");
  for (int axis = 0; axis < 3; ++axis) {
    const int low = box[axis], high = box[axis + 3];
    if (low < -CoordinateSet::kLimit || high > CoordinateSet::kLimit ||
        high < std::int64_t{low} - 1) {
      detail::fail("full", "the box [", detail::join(box), "] must ascend, within ±",
                   CoordinateSet::kLimit);
    }
  }
  const CoordinateSet set(detail::whole_box("full", options.device, shape[0],
                                            {{box[0], box[1], box[2]}, {box[3], box[4], box[5]}}));
  return {espalier::full(shape.with(0, set.rows()), value, options), set};
}

}  // namespace espalier
