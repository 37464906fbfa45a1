#include "ir/relation.hpp"

#include <algorithm>
#include <tuple>

namespace espalier::detail {

namespace {

std::shared_ptr<Relation> over(const RelationForm& form, const Tables& tables) {
  return std::make_shared<Relation>(form, tables);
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
  identity = build_ ? mix(0, address(this)) : mix(u64(kind), taps, strided.hash());
}

Relation::Relation(RelationForm form, Tables tables)
    : RelationForm(std::move(form)), given_(std::move(tables)) {
  identity = mix(u64(kind), address(given_.sources.get()), address(given_.offsets.get()));
}

// `readers` and `symmetric` are facts about the tables, which hold whichever relation states them.
bool Relation::operator==(const Relation& other) const {
  const auto fields = [](const Relation& x) {
    return std::tie(x.identity, x.kind, x.partial, x.listed, x.ordered, x.taps, x.strided, x.span,
                    x.pitch, x.brief, x.reuses, x.deep, x.regular, x.given_);
  };
  return this == &other || (!build_ && !other.build_ && fields(*this) == fields(other));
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

RelationPtr membership_relation(const BufferPtr& group_of, RelationPtr groups) {
  const auto relation = over({.kind = Relation::Kind::table, .listed = true}, {group_of});
  relation->group_in = std::move(groups);
  return relation;
}

}  // namespace espalier::detail
