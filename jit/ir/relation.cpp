#include "ir/relation.hpp"

#include <algorithm>

namespace espalier::detail {

namespace {

std::shared_ptr<Relation> over(const RelationForm& form, const Tables& tables) {
  auto relation = std::make_shared<Relation>(form, [=] { return tables; });
  relation->identity =
      mix(relation->structure, address(tables.sources.get()), address(tables.offsets.get()));
  return relation;
}

}  // namespace

bool Strided::bounded() const {
  return std::any_of(digits.begin(), digits.end(), [](const Digit& d) { return d.bounded(); });
}

i64 Strided::size() const {
  i64 count = 1;
  for (const Digit& digit : digits) count *= digit.size;
  return count;
}

bool Strided::is_identity(i64 count) const {
  return digits.size() == 1 && offset == 0 && digits[0].size == count && digits[0].stride == 1 &&
         !bounded();
}

u64 Strided::hash() const {
  u64 result = mix(digits.size(), offset);
  for (const Digit& d : digits) result = mix(result, d.size, d.stride, d.first, d.last);
  return result;
}

Strided Strided::simplified() const {
  Strided result{{}, offset};
  for (const Digit& digit : digits) {
    if (digit.size == 1 && !digit.bounded()) continue;
    Digit* outer = result.digits.empty() ? nullptr : &result.digits.back();
    if (outer != nullptr && !digit.bounded() && outer->stride == digit.stride * digit.size) {
      *outer = {outer->size * digit.size, digit.stride, outer->first * digit.size,
                outer->last * digit.size};
    } else {
      result.digits.push_back(digit);
    }
  }
  if (result.digits.empty()) result.digits.push_back({1, 1});
  return result;
}

Relation::Relation(RelationForm form, std::function<Tables()> build)
    : RelationForm(std::move(form)), build_(std::move(build)) {
  structure = mix(0, kind, partial, listed, ordered);
  if (brief || reuses) structure = mix(structure, brief, reuses, span);
  if (deep || regular) structure = mix(structure, deep, regular, consecutive());
  // An affine relation's numbers are arguments: they follow row counts, which change freely.
  if (kind == Kind::table || kind == Kind::segments) structure = mix(structure, taps, span);
  for (const Digit& digit : strided.digits) {
    structure = mix(structure, digit.bounded(), digit.stride == 0);
  }
  identity = build_ ? mix(structure, address(this)) : mix(structure, taps, strided.hash());
}

RelationPtr single_relation() {
  // It is never freed, so a handle that owns nothing will do, and threads share no count.
  return {RelationPtr(), &lasting([] { return new Relation(RelationForm{}); })};
}

RelationPtr affine_relation(const Strided& strided, i64 taps) {
  return std::make_shared<Relation>(RelationForm{.kind = Relation::Kind::affine,
                                                 .partial = strided.bounded(),
                                                 .taps = taps,
                                                 .strided = strided});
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

RelationPtr ranges_relation(const BufferPtr& offsets, bool deep) {
  return over({.kind = Relation::Kind::csr, .deep = deep}, {nullptr, offsets});
}

RelationPtr brief_relation(const BufferPtr& offsets, const BufferPtr& sources, i64 span) {
  return over({.kind = Relation::Kind::csr,
               .listed = sources != nullptr,
               .span = span,
               .brief = true,
               .readers = Readers::one},
              {sources, offsets});
}

RelationPtr reused_relation(const BufferPtr& sources) {
  return over(
      {.kind = Relation::Kind::table, .listed = true, .reuses = true, .readers = Readers::many},
      {sources});
}

RelationPtr membership_relation(const BufferPtr& group_of, const Relation& groups) {
  const auto relation = over({.kind = Relation::Kind::table, .listed = true}, {group_of});
  relation->group_in = groups.identity;
  return relation;
}

}  // namespace espalier::detail
