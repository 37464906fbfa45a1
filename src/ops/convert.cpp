// Converting sparse and variable-length tensors to dense ones, and back.
#include "espalier/ops/convert.hpp"

#include <algorithm>
#include <utility>

#include "coords/cells.hpp"
#include "espalier/ops/compare.hpp"
#include "ops/fold.hpp"
#include "ops/lower_view.hpp"
#include "ops/moves.hpp"

namespace espalier::detail {
namespace {

/// Transposes [items, first, second] to [items, second, first]. The extra last axis of 1 makes all
/// three sizes kernel arguments instead of compiled constants, however small the grid.
Value exchanged(Value x, const Type& like, i64 items, i64 first, i64 second) {
  const Type flat = dense_like(like, {items, first, second, 1});
  View view = whole_view(flat.shape);
  std::swap(view[1], view[2]);
  return lower_view(std::move(x), flat, view, {});
}

/// Scatters the rows of `x` into a dense grid of the shape `cells`, which is [items, positions…].
/// `sources` gives the row for each cell, or -1.
RulePtr densified(std::string_view op, const Type& x, const Shape& cells, Channels channels,
                  const std::function<BufferPtr()>& sources) {
  const Type last = dense_like(x, cells.join(x.shape.slice(1)));
  const BufferPtr table = last.shape.numel() > 0 ? sources() : nullptr;
  RulePtr rows = picked_rows(op, x, last, ir::table_relation(table, true, ir::Readers::one));
  if (channels == Channels::last) return rows;
  const Shape first = cells.slice(0, 1).join(x.shape.slice(1)).join(cells.slice(1));
  return rule(op, dense_like(x, first), [=](Values in) {
    const i64 width = row_width(x), per_item = cells.slice(1).numel();
    // The grid is zeroed, and then only its rows are moved. The share of the cells that are
    // occupied has no say, since a row count must not decide which kernels are compiled.
    if (in[0]->size > 0 && width > 1)
      return scatter_to_planes(in[0], table, cells[0], width, per_item, op);
    return exchanged(rows->lower(in), x, cells[0], per_item, width);
  });
}

/// The shape of a volume with its channels last.
Shape channels_last(const Type& dense, Channels channels) {
  const Shape& shape = dense.shape;
  if (shape.rank() < 4) {
    fail("from_dense", "the input must be ",
         channels == Channels::last ? "[items, X, Y, Z, channels…]" : "[items, channels…, X, Y, Z]",
         ", but its shape is ", shape);
  }
  const int first_spatial = shape.rank() - 3;
  return channels == Channels::last ? shape
                                    : shape.slice(0, 1)
                                          .join(shape.slice(first_spatial))
                                          .join(shape.slice(1, first_spatial));
}

}  // namespace

RulePtr rules::to_dense(const KindedType& x, Channels channels) {
  const bool spatial = x.is_sparse;
  constexpr std::string_view kOp = "to_dense";
  const Layout& layout = x.coord_set->layout();
  if (!spatial) {
    const i64 length = length_range_of(*x.coord_set)[1];
    return densified(kOp, x, {layout.items(), length}, channels,
                     [&] { return rows_in_padding(layout, length); });
  }
  const Voxels& voxels = x.coord_set->voxels();
  const Int3 low = voxels.grid() ? 0 : voxels.bounds().lowest, size = voxels.extent();
  if (std::min({low.x, low.y, low.z}) < 0) {
    fail(kOp, "a dense tensor has no place for negative coordinates, and the lowest are ", low);
  }
  return densified(kOp, x, {layout.items(), size.x, size.y, size.z}, channels,
                   [&] { return rows_in_cells(voxels); });
}

RulePtr rules::to_padded(const Type& x, std::optional<i64> length, bool mask) {
  constexpr std::string_view kOp = "to_padded";
  const Layout& layout = x.coord_set->layout();
  const i64 longest = length_range_of(*x.coord_set)[1];
  if (length && *length < longest)
    fail(kOp, "the length ", *length, " is less than the longest item's, ", longest);
  const Shape cells{layout.items(), length.value_or(longest)};
  const BufferPtr sources = rows_in_padding(layout, cells[1]);
  if (!mask)
    return densified(kOp, x, cells, Channels::last, [&]() -> const BufferPtr& { return sources; });
  return rule(kOp, {cells, nullptr, x.device, boolean}, [=, size = cells.numel()](Values) {
    return ir::map(scalar_ops::greater_equal, {int32, boolean, size, kOp},
                   ir::input(sources, int32, size), 0.0);
  });
}

RulePtr rules::from_padded(const Type& padded, const Evaluated& mask) {
  constexpr std::string_view kOp = "from_padded";
  const Shape& shape = padded.shape;
  if (shape.rank() < 2)
    fail(kOp, "the input must be [items, length, channels…], but its shape is ", shape);
  const BufferPtr& flags = mask_of(kOp, mask, padded, shape.slice(0, 2));
  const Selection kept =
      detail::prune(CoordSet(Layout::uniform(kOp, padded.device, shape[0], shape[1])), flags);
  const Type rows = dense_like(padded, Shape{shape[0] * shape[1]}.join(shape.slice(2)));
  return picked_rows(kOp, rows, moved_to(rows, *kept.coord_set), kept.sources);
}

RulePtr rules::from_dense(const Type& dense, const Evaluated& mask, Channels channels) {
  constexpr std::string_view kOp = "from_dense";
  const Shape shape = channels_last(dense, channels), cells = shape.slice(0, 4);
  if (std::max({shape[1], shape[2], shape[3]}) > CoordinateSet::kLimit + 1) {
    fail(kOp, "the grid ", cells.slice(1), " is beyond the limit of ", CoordinateSet::kLimit + 1,
         " along an axis");
  }
  const Int3 grid{int(shape[1]), int(shape[2]), int(shape[3])};
  const Selection kept = masked_cells(kOp, shape[0], grid, *mask_of(kOp, mask, dense, cells));
  const Type all = dense_like(dense, Shape{cells.numel()}.join(shape.slice(4)));
  RulePtr rows = picked_rows(kOp, all, moved_to(all, *kept.coord_set), kept.sources);
  if (channels == Channels::last) return rows;
  return rule(kOp, rows->type, [=](Values in) {
    const Arg last(all, exchanged(in[0], dense, shape[0], shape.slice(4).numel(), grid.volume()));
    return lower_rule(*rows, {&last});
  });
}

TermPtr occupancy(const Arg& dense, Channels channels) {
  const Shape shape = channels_last(dense.type, channels), cells = shape.slice(0, 4);
  const i64 width = shape.slice(4).numel();
  // The size of the last axis is compiled into the kernel, so it must not be the number of cells.
  const Shape flat = channels == Channels::last ? Shape{cells.numel(), width}
                                                : Shape{shape[0], width, cells.slice(1).numel(), 1};
  const Reducer reducer("from_dense", dense_like(dense.type, flat), {1});
  const RulePtr any =
      rule("from_dense", {cells, nullptr, dense.type.device, boolean}, [&](Values in) {
        const Value set =
            ir::map(scalar_ops::not_equal, {dense.type.dtype, boolean, in[0]->size}, in[0], 0.0);
        return named(reducer.fold(set, Reduction::max), boolean, "from_dense");
      });
  return apply_rule(any, {&dense, 1});
}

}  // namespace espalier::detail
