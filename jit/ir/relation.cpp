#include "ir/relation.hpp"

#include <algorithm>
#include <tuple>

namespace espalier::detail::ir {

namespace {

std::shared_ptr<Relation> over(const RelationForm& form, const Tables& tables) {
  return std::make_shared<Relation>(form, tables);
}

}  // namespace

bool AffineMap::bounded() const {
  return std::any_of(dims.begin(), dims.end(), [](const Dim& d) { return d.bounded(); });
}

i64 AffineMap::size() const {
  i64 count = 1;
  for (const Dim& dim : dims) count *= dim.size;
  return count;
}

bool AffineMap::is_identity(i64 count) const {
  return dims.size() == 1 && offset == 0 && dims[0].size == count && dims[0].stride == 1 &&
         !bounded();
}

u64 AffineMap::hash() const {
  u64 result = mix(dims.size(), offset);
  for (const Dim& d : dims) result = mix(result, d.size, d.stride, d.first, d.last);
  return result;
}

AffineMap AffineMap::simplified() const {
  AffineMap result{{}, offset};
  for (const Dim& dim : dims) {
    if (dim.size == 1 && !dim.bounded()) continue;
    Dim* outer = result.dims.empty() ? nullptr : &result.dims.back();
    if (outer != nullptr && !dim.bounded() && outer->stride == dim.stride * dim.size) {
      *outer = {outer->size * dim.size, dim.stride, outer->first * dim.size,
                outer->last * dim.size};
    } else {
      result.dims.push_back(dim);
    }
  }
  if (result.dims.empty()) result.dims.push_back({1, 1});
  return result;
}

GridWindow GridWindow::transposed() const {
  GridWindow back;
  std::ranges::transform(axes, back.axes.begin(), [](const Axis& axis) {
    return Axis{axis.result,    axis.source,  axis.kernel, axis.divisor,
                -axis.tap_step, -axis.offset, axis.step};
  });
  return back;
}

Relation::Relation(RelationForm form, std::function<Tables()> build)
    : RelationForm(std::move(form)), build_(std::move(build)) {
  identity = build_ ? mix(0, address(this)) : mix(u64(kind), taps, affine.hash());
}

Relation::Relation(RelationForm form, Tables tables)
    : RelationForm(std::move(form)), given_(std::move(tables)) {
  identity = mix(u64(kind), address(given_.sources.get()), address(given_.offsets.get()));
}

// `readers` and `symmetric` are not compared. They are facts about the tables, so they hold for
// both relations even if only one states them.
bool Relation::operator==(const Relation& other) const {
  const auto fields = [](const Relation& x) {
    return std::tie(x.identity, x.kind, x.partial, x.listed, x.ordered, x.taps, x.affine, x.grid,
                    x.span, x.pitch, x.short_rows, x.reuses, x.few_rows, x.regular, x.given_);
  };
  return this == &other || (!build_ && !other.build_ && fields(*this) == fields(other));
}

RelationPtr single_relation() {
  // The relation is never freed, so a non-owning pointer is enough, and threads do not contend for
  // a reference count.
  return {RelationPtr(), &never_destroyed([] { return new Relation(RelationForm{}); })};
}

RelationPtr affine_relation(const AffineMap& affine, i64 taps) {
  return std::make_shared<Relation>(RelationForm{
      .kind = Relation::Kind::affine, .partial = affine.bounded(), .taps = taps, .affine = affine});
}

RelationPtr grid_relation(const GridWindow& window) {
  i64 taps = 1;
  for (const GridWindow::Axis& axis : window.axes) taps *= axis.kernel;
  return std::make_shared<Relation>(
      RelationForm{.kind = Relation::Kind::grid, .taps = taps, .grid = window});
}

RelationPtr table_relation(const BufferPtr& sources, bool partial, Readers readers) {
  return over(
      {.kind = Relation::Kind::table, .partial = partial, .listed = true, .readers = readers},
      {sources});
}

RelationPtr table_relation(const Tables& tables, i64 taps) {
  return over({.kind = Relation::Kind::table,
               .partial = true,
               .listed = true,
               .ordered = tables.order != nullptr,
               .taps = taps},
              tables);
}

RelationPtr segments_relation(const Tables& tables, i64 segments, i64 span, i64 pitch) {
  return over({.kind = Relation::Kind::segments,
               .listed = true,
               .ordered = tables.order != nullptr,
               .taps = segments * span,
               .span = span,
               .pitch = pitch},
              tables);
}

RelationPtr csr_relation(const BufferPtr& offsets, const BufferPtr& sources, Readers readers) {
  return over({.kind = Relation::Kind::csr, .listed = sources != nullptr, .readers = readers},
              {sources, offsets});
}

RelationPtr ranges_relation(const BufferPtr& offsets, bool few_rows) {
  return over({.kind = Relation::Kind::csr, .few_rows = few_rows}, {nullptr, offsets});
}

RelationPtr short_rows_relation(const BufferPtr& offsets, const BufferPtr& sources, i64 span) {
  return over({.kind = Relation::Kind::csr,
               .listed = sources != nullptr,
               .span = span,
               .short_rows = true,
               .readers = Readers::one},
              {sources, offsets});
}

RelationPtr reused_relation(const BufferPtr& sources) {
  return over(
      {.kind = Relation::Kind::table, .listed = true, .reuses = true, .readers = Readers::many},
      {sources});
}

RelationPtr membership_relation(const BufferPtr& group_of, RelationPtr groups) {
  const auto relation = over({.kind = Relation::Kind::table, .listed = true}, {group_of});
  relation->group_in = std::move(groups);
  return relation;
}

}  // namespace espalier::detail::ir
