#include "ir/equality.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace espalier::detail::ir {
namespace {

/// Packs up to eight flags or small enums into one word, a byte each.
template <class... Bytes>
u64 as_word(Bytes... bytes) {
  static_assert(sizeof...(Bytes) <= 8 && ((sizeof(Bytes) == 1) && ...));
  u64 word = 0;
  ((word = word << 8 | static_cast<u64>(bytes)), ...);
  return word;
}

/// The first word of a node's description: its kind, its dtype and the kind's own flags.
template <class... Flags>
u64 first_word(const Node& node, Flags... flags) {
  return as_word(flags..., node.relation() != nullptr, node.dtype,
                 std::uint8_t(node.payload.index()));
}

void describe(const Relation& rows, KeyWriter& words) {
  const bool tabled = rows.kind == Relation::Kind::table || rows.kind == Relation::Kind::segments ||
                      rows.kind == Relation::Kind::grid;
  words.push(as_word(rows.kind, rows.partial, rows.listed, rows.ordered, rows.short_rows,
                     rows.reuses, rows.few_rows),
             as_word(rows.regular, rows.consecutive()), rows.span, rows.affine.dims.size());
  // An affine relation's sizes, strides and taps depend on row counts, so they are kernel arguments
  // and stay out of the key.
  if (tabled) words.push(rows.taps);
  for (const Dim& dim : rows.affine.dims) words.push(as_word(dim.bounded(), dim.stride == 0));
}

void describe(const Node& node, const Input& how, KeyWriter& words) {
  words.push(first_word(node, how.buffer != nullptr));
}

void describe(const Node& node, const Map& how, KeyWriter& words) {
  words.push(first_word(node, how.compute, how.stored, how.rounds), how.op->id);
}

void describe(const Node& node, const Gather& how, KeyWriter& words) {
  words.push(first_word(node, how.uniform));
  if (how.uniform) return;
  words.push(how.width, how.source_width, how.columns.offset, how.columns.dims.size());
  for (const Dim& dim : how.columns.dims) words.push(dim.size, dim.stride, dim.first, dim.last);
}

void describe(const Node& node, const Reduce& how, KeyWriter& words) {
  words.push(first_word(node, how.summation), how.op->id, how.source_width,
             std::bit_cast<u64>(how.start));
}

void describe(const Node& node, const GatherGemm& how, KeyWriter& words) {
  words.push(
      first_word(node, how.transposed, how.mirrored, how.source_zero != 0, how.semi_structured),
      how.width, how.source_width, how.groups, how.stacked, as_word(how.tf32, how.taps_last));
}

void describe(const Node& node, const Attend& how, KeyWriter& words) {
  words.push(first_word(node, how.causal, how.windowed(), how.splits_keys, how.pass), how.heads,
             how.head_dim, how.width, as_word(how.bias.has_value(), how.dropout.has_value()));
}

void describe(const Node& node, const WeightGrad& how, KeyWriter& words) {
  describe(node, how.gemm, words);
}

void describe(const Node& node, const Call&, KeyWriter& words) {
  words.push(first_word(node), node.operands.size());
}

// The fields that decide a value, apart from its relation.

auto fields_of(const Input& how) { return std::tie(how.buffer, how.edge.grad_fn, how.edge.slot); }

auto fields_of(const Map& how) {
  return std::tie(how.op->id, how.compute, how.rounds, how.stored, how.scalars);
}

auto fields_of(const Gather& how) {
  return std::tuple<i64, i64, const AffineMap&>(how.uniform ? 0 : how.width, how.source_width,
                                                how.columns);
}

auto fields_of(const Reduce& how) {
  return std::tie(how.op->id, how.source_width, how.start, how.summation);
}

auto fields_of(const GatherGemm& how) {
  return std::tie(how.width, how.source_width, how.groups, how.stacked, how.transposed,
                  how.mirrored, how.source_zero, how.semi_structured, how.tf32, how.taps_last);
}

auto fields_of(const Attend& how) {
  return std::tie(how.queries, how.keys, how.partners, how.heads, how.head_dim, how.width,
                  how.scale, how.causal, how.pass, how.bias, how.dropout);
}

auto fields_of(const Call& how) { return std::tie(how.function); }

auto fields_of(const WeightGrad& how) {
  return std::tuple_cat(fields_of(how.gemm), std::tie(how.count));
}

}  // namespace

void KeyWriter::grow() {
  constexpr std::size_t kFirstWords = 128;
  const std::size_t used = words_.size() - (end_ - next_);
  words_.resize(std::max(2 * words_.size(), kFirstWords));
  next_ = words_.data() + used;
  end_ = words_.data() + words_.size();
}

void describe(const Node& node, KeyWriter& words) {
  std::visit([&](const auto& how) { describe(node, how, words); }, node.payload);
  if (const Relation* rows = node.relation()) describe(*rows, words);
}

bool same_value(const Node& a, const Node& b) {
  if (&a == &b) return true;
  if (a.size != b.size || a.dtype != b.dtype || a.tracked != b.tracked) return false;
  const auto same_fields = [&]<class Kind>(const Kind& how) {
    return b.as<Kind>() != nullptr && fields_of(how) == fields_of(*b.as<Kind>());
  };
  const Relation *ours = a.relation(), *theirs = b.relation();
  return std::visit(same_fields, a.payload) &&
         (ours != nullptr && theirs != nullptr ? *ours == *theirs : ours == theirs);
}

u64 value_hash(const Node& node) {
  u64 hash = node.size;
  if (const Map* map = node.as<Map>()) {
    hash += map->op->id + map->scalars[0] + std::rotl(map->scalars[1], 21) +
            std::rotl(map->scalars[2] - map->scalars[3], 42);
  } else if (const Input* stored = node.as<Input>()) {
    hash += address(stored->buffer.get());
  } else if (const Gather* gather = node.as<Gather>()) {
    hash += gather->columns.hash();
  } else if (const Call* called = node.as<Call>()) {
    hash += address(called->function.get());
  }
  const Relation* rows = node.relation();
  return rows != nullptr ? hash + rows->identity : hash;
}

}  // namespace espalier::detail::ir
