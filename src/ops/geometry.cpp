#include "espalier/ops/geometry.hpp"

#include "coords/selection.hpp"
#include "coords/sets.hpp"
#include "ops/fold.hpp"

namespace espalier {
namespace detail {

namespace {

/// The rule, and the voxel of each row.
std::pair<RulePtr, BufferPtr> merge_rows(const Type& feats, const Evaluated& coords, Reduction op,
                                         const Declared& declared) {
  constexpr std::string_view kOp = "coalesce";
  entry_width(kOp, feats);
  const Type& given = coords.type();
  if ((given.dtype != int32 && given.dtype != int64) || given.shape != Shape{feats.shape[0], 4}) {
    fail(kOp, "coords must be int32 or int64 [", feats.shape[0], ", 4] as (item, x, y, z), but is ",
         given.dtype, " ", given.shape);
  }
  const Tensor stored = stored_tensor(buffer_of(coords.term()), given.shape, given.dtype);
  const Tensor here = narrowed_coords(kOp, stored).to(feats.device);
  const Coalesced merged = detail::coalesce(kOp, *buffer_of(here), feats.shape[0], declared);
  return {reduced_groups(kOp, feats, moved_to(feats, *std::make_shared<CoordSet>(merged.voxels)),
                         merged.groups, op),
          merged.voxel_of};
}

}  // namespace

RulePtr rules::coalesce(const Type& feats, const Evaluated& coords, Reduction op,
                        const Declared& declared) {
  return merge_rows(feats, coords, op, declared).first;
}

CoalescedRows coalesce_with_inverse(const Arg& feats, const Evaluated& coords, Reduction op,
                                    const Declared& declared) {
  const auto [merged, voxel_of] = merge_rows(feats.type, coords, op, declared);
  return {Lazy<SparseTensor>(apply_rule(merged, {&feats, 1})),
          stored_tensor(voxel_of, {feats.type.shape[0]}, int32)};
}

RulePtr rules::prune(const Type& x, const Evaluated& keep) {
  const Shape shape = keep.type().shape.rank() == 2 ? Shape{x.shape[0], 1} : Shape{x.shape[0]};
  const Selection kept = detail::prune(*x.coord_set, mask_of("prune", keep, x, shape));
  return picked_rows("prune", x, moved_to(x, *kept.coord_set), kept.sources);
}

RulePtr rules::sort_morton(const Type& x) {
  const Selection sorted = morton_order(*x.coord_set);
  return picked_rows("sort_morton", x, moved_to(x, *sorted.coord_set), sorted.sources);
}

RulePtr rules::reindex(const Type& x, const CoordinateSet& set) {
  const CoordSet& target = coord_set_of(set);
  const CoordSetPtr coord_set = target.to(x.device);
  return picked_rows("reindex", x, moved_to(x, *coord_set),
                     ir::table_relation(lookup(coord_set->voxels(), x.coord_set->voxels()), true,
                                        ir::Readers::one));
}

}  // namespace detail

CoordinateSet set_union(const CoordinateSet& a, const CoordinateSet& b) {
  return CoordinateSet(
      combine(detail::coord_set_of(a), detail::coord_set_of(b.to(a.device())), false));
}

CoordinateSet set_intersection(const CoordinateSet& a, const CoordinateSet& b) {
  return CoordinateSet(
      combine(detail::coord_set_of(a), detail::coord_set_of(b.to(a.device())), true));
}

}  // namespace espalier
