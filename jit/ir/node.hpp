// The IR: an immutable graph of values.
//
// A value is a flat run of elements. It has no shape, so reshaping costs no node: the nodes that
// care about rows say how wide they take their source's rows to be.
#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>

#include "espalier/core/dtype.hpp"
#include "espalier/core/scalar_op.hpp"
#include "espalier/core/value.hpp"
#include "ir/attend.hpp"
#include "ir/grad_edge.hpp"
#include "ir/relation.hpp"

namespace espalier::detail::ir {

inline constexpr int kMaxOperands = 3;

/// What a Map gives.
struct Mapped {
  DType compute, dtype;
  i64 size;
  std::string_view label = {};
  bool rounds = false, stored = false;
};

/// Stored elements. With no buffer, each element is its own index.
struct Input {
  BufferPtr buffer;
  /// Where its gradient goes, if it requires one.
  Edge edge;
};

/// `op` on the operands' elements, each first converted to `compute`.
struct Map {
  Map(const ScalarOp& its_op, const Mapped& result, const Scalar& x, const Scalar& y,
      const Scalar& z);

  const ScalarOp* op;
  DType compute;
  /// Whether a half result is rounded at once, not only when it is stored.
  bool rounds;
  /// Whether it goes to memory, so that all of its readers see the same bits.
  bool stored;
  /// In place of null operands, and otherwise 0: the bits of a value of `compute`'s register type.
  std::array<u64, kMaxOperands> scalars;
};

/// Element (r, c) is the source's element (`rows`(r), `columns`(c)), or zero if there is none.
struct Gather {
  RelationPtr rows;
  i64 width, source_width;
  /// With no dims: the identity, or a broadcast if `source_width` is 1.
  AffineMap columns;
  /// Whether the source is one element, so that the result is the same at any width.
  bool uniform = false;

  /// Whether it just exchanges elements 2i and 2i + 1, which is the same at any even width.
  bool swaps_pairs() const;
};

/// How a float sum bounds its error. See kernels/summation.hpp.
enum class Summation : std::uint8_t {
  /// The error is that of a few dozen terms, at any length.
  blocked,
  /// Across rows only: each term is a block of its own, so the error is that of one rounding.
  compensated,
  /// Within a row only: the result is the mean. It is found from the differences from one element,
  /// so a common offset costs no precision, and equal elements give their own value. That element
  /// is the smallest of a few, since the differences from an outlier would lose their low bits.
  mean,
};

/// Folds with `op`, starting from `start`. With `rows`, each column over the related rows; without,
/// each row to one element.
struct Reduce {
  RelationPtr rows;
  i64 source_width;
  const ScalarOp* op;
  /// An identity of `op`. Infinities stand for an integer type's extremes.
  double start;
  Summation summation = Summation::blocked;

  bool is_sum() const { return op->id == scalar_ops::add.id; }
};

/// Row r is Σ over taps t of source row `rows`(r, t) times the weight's [:, t, :] transposed. The
/// weight, the second operand, is [width, taps, source_width / groups]: each group of the result's
/// columns reads its own group of the source's.
///
/// If the node is int32, its operands have 8 bits and its sums are exact. A uint8 weight then
/// counts from 128.
struct GatherGemm {
  RelationPtr rows;
  i64 width, source_width, groups = 1;
  /// If more than 1, the weight is [stacked, width, taps / stacked, source_width].
  i64 stacked = 1;
  /// Whether the weight is instead that of the product whose transpose this is: [source_width,
  /// taps, width / groups]. If `mirrored`, its taps are in reverse order.
  bool transposed = false, mirrored = false;
  /// What an 8-bit source counts from. An absent row still adds nothing.
  int source_zero = 0;
  /// A promise that at most two of each four of the weight's inputs are not zero.
  bool semi_structured = false;

  bool depthwise() const { return groups > 1 && groups == width && groups == source_width; }
  bool dense() const { return !rows && groups == 1; }
  i64 taps() const { return rows ? rows->taps : 1; }
};

/// The gradient of a GatherGemm's weight, in float32: a sum over that node's `count` rows. The
/// operands are the GatherGemm's source and its result's gradient. Each row of the result is the
/// whole weight's sum over one share of the rows, so a Reduce must follow.
struct WeightGrad {
  GatherGemm gemm;
  i64 count;

  i64 width() const { return gemm.width * gemm.taps() * (gemm.source_width / gemm.groups); }
};

struct Node {
  using Payload = std::variant<Input, Map, Gather, Reduce, GatherGemm, Attend, WeightGrad>;

  /// Only the functions below build nodes.
  template <class Kind, class... Parts>
  Node(std::in_place_type_t<Kind> kind, DType type, i64 elements, std::string_view name, Value&& x,
       Value&& y, Value&& z, Parts&&... parts);
  Node(const Node&) = delete;
  ~Node();

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&payload);
  }
  const Relation* relation() const {
    if (const auto* node = as<Gather>()) return node->rows.get();
    if (const auto* node = as<Reduce>()) return node->rows.get();
    if (const auto* node = as<GatherGemm>()) return node->rows.get();
    if (const auto* node = as<WeightGrad>()) return node->gemm.rows.get();
    return nullptr;
  }

  Payload payload;
  std::array<Value, kMaxOperands> operands;
  /// The op that users know this node by; empty for the inner steps of one.
  std::string_view label;
  i64 size;
  DType dtype;
  /// Whether it requires a gradient.
  bool tracked = false;
  /// The most labelled nodes on any path from an input to this one.
  int depth = 0;
};

/// The type that holds a dtype in registers: float32, int32 or int64.
constexpr DType register_type(DType dtype) {
  return is_floating(dtype) ? float32 : dtype == int64 ? int64 : int32;
}

Value input(BufferPtr buffer, DType dtype, i64 size, Edge edge = {});
/// The int64 values 0 to `size` - 1.
Value positions(i64 size);
Value map(const ScalarOp& op, const Mapped& result, Source&& x, Source&& y = {}, Source&& z = {});
Value gather(Value source, i64 rows, Gather how, std::string_view label = {});
/// The result has the source's register type.
Value reduce(Value source, i64 rows, Reduce how, std::string_view label = {});
Value gather_gemm(Value source, Value weight, i64 rows, DType dtype, GatherGemm how,
                  std::string_view label);
Value attend(Value q, Value k, Value v, DType dtype, Attend how, std::string_view label);
Value weight_grad(Value source, Value gradient, i64 k_splits, WeightGrad how,
                  std::string_view label);

/// A node of any kind, from the parts of another.
Value rebuilt(const Node::Payload& payload, DType dtype, i64 size, std::string_view label,
              std::array<Value, kMaxOperands> operands);

/// Whether a node that was built on `x` now would require a gradient.
inline bool is_tracked(const Value& x) { return x && x->tracked && grad_enabled(); }
/// The same elements, through which no gradient flows.
Value untracked(const Value& x);
/// An op on no elements has no nodes. Its result still requires a gradient, which goes nowhere.
Value tracked_as(Value result, std::span<const Value> operands);

}  // namespace espalier::detail::ir
