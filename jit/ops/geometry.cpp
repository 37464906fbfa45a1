#include "espalier/ops/geometry.hpp"

#include "ops/fold.hpp"
#include "space/selection.hpp"
#include "space/sets.hpp"

namespace espalier {
namespace detail {

RulePtr rules::coalesce(const Type& feats, const Evaluated& coords, Reduction op,
                        const Declared& declared) {
  constexpr std::string_view kOp = "coalesce";
  entry_width(kOp, feats);
  if (coords.type().dtype != int32 || coords.type().shape != Shape{feats.shape[0], 4}) {
    fail(kOp, "coords must be int32 [", feats.shape[0], ", 4] as (item, x, y, z), but is ",
         coords.type().dtype, " ", coords.type().shape);
  }
  const TermPtr here = move_to({coords.type(), coords.term().value}, feats.device);
  const Coalesced merged = detail::coalesce(kOp, *buffer_of(*here), feats.shape[0], declared);
  return reduced_groups(kOp, feats, moved_to(feats, *std::make_shared<Space>(merged.voxels)),
                        merged.groups, op);
}

RulePtr rules::prune(const Type& x, const Evaluated& keep) {
  const Shape shape = keep.type().shape.rank() == 2 ? Shape{x.shape[0], 1} : Shape{x.shape[0]};
  const Selection kept = detail::prune(*x.space, mask_of("prune", keep, x, shape));
  return picked_rows("prune", x, moved_to(x, *kept.space), kept.sources);
}

RulePtr rules::sort_morton(const Type& x) {
  const Selection sorted = morton_order(*x.space);
  return picked_rows("sort_morton", x, moved_to(x, *sorted.space), sorted.sources);
}

RulePtr rules::reindex(const Type& x, const Space& target) {
  const SpacePtr space = target.to(x.device);
  return picked_rows(
      "reindex", x, moved_to(x, *space),
      table_relation(lookup(space->voxels(), x.space->voxels()), true, Readers::one));
}

}  // namespace detail

CoordinateSet set_union(const CoordinateSet& a, const CoordinateSet& b) {
  return CoordinateSet(combine(space_of(a), space_of(b.to(a.device())), false));
}

CoordinateSet set_intersection(const CoordinateSet& a, const CoordinateSet& b) {
  return CoordinateSet(combine(space_of(a), space_of(b.to(a.device())), true));
}

}  // namespace espalier
