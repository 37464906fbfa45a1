// The IR: an immutable graph of values.
//
// A value is a flat array of elements. It has no shape, so a reshape needs no node. Instead, each
// node that works on rows states the row width with which it reads its source.
#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>

#include "espalier/core/dtype.hpp"
#include "espalier/core/scalar_op.hpp"
#include "espalier/core/value.hpp"
#include "ir/attend.hpp"
#include "ir/call.hpp"
#include "ir/grad_edge.hpp"
#include "ir/held.hpp"
#include "ir/relation.hpp"

namespace espalier::detail::ir {

/// Something for each of a node's operands. A node may have any number, but few have more than
/// three.
template <class T>
using PerOperand = boost::container::small_vector<T, 3>;

/// Describes the result of a Map. See `Map` and `Node` for the fields.
struct Mapped {
  DType compute, dtype;
  i64 size;
  std::string_view label = {};
  bool rounds = false, stored = false;
};

/// Elements in memory. If `buffer` is null, element i has the value i.
struct Input {
  BufferPtr buffer;
  /// Where its gradient goes, if it requires one.
  Edge edge;
  /// A GEMM may read this in place of a parameter's buffer. See runtime/stowed_weight.hpp.
  BufferPtr stowed = {};
};

/// An elementwise op. Each operand is first converted to `compute`.
struct Map {
  Map(const ScalarOp& its_op, const Mapped& result, std::span<Source* const> operands);

  const ScalarOp* op;
  DType compute;
  /// Whether a half-precision result is rounded immediately, and not only when it is stored.
  bool rounds;
  /// Whether the result must be materialised, so that all of its readers see the same bits.
  bool stored;
  /// The scalar that stands in for each null operand, as the bits of a value of `compute`'s
  /// register type. It is 0 for the other operands.
  std::array<u64, kMaxScalarOperands> scalars;
};

/// Element (r, c) is the source's element (`rows`(r), `columns`(c)), or zero if there is none.
struct Gather {
  RelationPtr rows;
  i64 width, source_width;
  /// A map with no dims means the identity, or a broadcast if `source_width` is 1.
  AffineMap columns;
  /// Whether the source is one element, so that the result is the same at any width.
  bool uniform = false;

  /// Whether the gather only swaps elements 2i and 2i + 1. The result is then the same at any even
  /// row width.
  bool swaps_pairs() const;

  /// Calls `visit` with each number that describes its columns.
  template <class Visit>
  void each_extent(const Visit& visit) const {
    for (const i64 extent : {width, source_width, columns.offset}) visit(extent);
    for (const Dim& dim : columns.dims) {
      for (const i64 extent : {dim.size, dim.stride, dim.first, dim.last}) visit(extent);
    }
  }
};

/// How a float sum bounds its error. See jit/kernels/summation.hpp.
enum class Summation : std::uint8_t {
  /// Terms are summed in blocks, so the error at any length is that of a few dozen terms.
  blocked,
  /// Only for sums across rows. Every addition is compensated, so the error is that of one
  /// rounding.
  compensated,
  /// Only for sums within a row; the result is the mean. The kernel sums the differences from a
  /// reference element, so a common offset costs no precision and a constant row gives its exact
  /// value. In a long row the reference is the smallest of a few elements, because differences from
  /// an outlier would lose their low bits.
  mean,
};

/// Reduces with `op`, starting from `start`. With a relation in `rows`, each result row combines
/// its related source rows, column by column. Without one, each source row is reduced to one
/// element.
struct Reduce {
  RelationPtr rows;
  i64 source_width;
  const ScalarOp* op;
  /// An identity of `op`. Infinities stand for an integer type's extremes.
  double start;
  Summation summation = Summation::blocked;

  bool is_sum() const { return op->id == scalar_ops::add.id; }
};

/// A GEMM over gathered rows, such as a convolution or a linear layer. Result row r is the sum over
/// taps t (kernel offsets) of source row `rows`(r, t) times the transpose of weight[:, t, :]. The
/// weight is the second operand, with shape [width, taps, source_width / groups]. Each group of
/// result columns reads only its own group of source columns.
///
/// If the node is int32, its operands have 8 bits and it accumulates exactly. A uint8 weight then
/// has the zero point 128.
struct GatherGemm {
  RelationPtr rows;
  i64 width, source_width, groups = 1;
  /// If more than 1, the weight is [stacked, width, taps / stacked, source_width].
  i64 stacked = 1;
  /// If `transposed`, this node is the transpose of another GatherGemm and uses that one's weight,
  /// with shape [source_width, taps, width / groups]. If `mirrored`, the taps are in reverse order.
  bool transposed = false, mirrored = false;
  /// The zero point of an 8-bit source. A missing source row still contributes nothing.
  int source_zero = 0;
  /// A promise that the weight is 2:4 sparse: at most two of every four inputs are non-zero.
  bool semi_structured = false;
  /// Whether float32 operands may be rounded to TF32. The builders set it from the configuration.
  bool tf32 = false;
  /// Whether the weight's taps are its last axis, as in PyTorch.
  bool taps_last = false;

  bool depthwise() const { return groups > 1 && groups == width && groups == source_width; }
  bool dense() const { return !rows && groups == 1; }
  bool on_grid() const { return rows && rows->kind == Relation::Kind::grid; }
  i64 taps() const { return rows ? rows->taps : 1; }
};

/// The gradient of a GatherGemm's weight, in float32: a sum over that node's `count` rows. The
/// operands are the GatherGemm's source and the gradient of its result. The sum uses split-K: each
/// result row is a whole weight's partial sum over one split of the rows, so a Reduce must follow.
struct WeightGrad {
  GatherGemm gemm;
  i64 count;

  i64 width() const { return gemm.width * gemm.taps() * (gemm.source_width / gemm.groups); }
};

struct Node {
  using Payload = std::variant<Input, Map, Gather, Reduce, GatherGemm, Attend, WeightGrad, Call>;

  /// Only the functions below build nodes.
  template <class Kind, class... Parts>
  Node(std::in_place_type_t<Kind> kind, DType type, i64 elements, std::string_view name,
       std::span<Value* const> its_operands, Parts&&... parts);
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

  Holding holding() const { return holding_.load(std::memory_order_acquire); }
  void set_holding(Holding next) const { holding_.store(next, std::memory_order_release); }

  Payload payload;
  /// A Map has null in place of an operand that is a number. Those of a held node may change: see
  /// ir/held.hpp.
  mutable PerOperand<Value> operands;
  mutable std::unique_ptr<const Remembered> remembered;
  /// The name of the user-facing op; empty for an op's internal nodes.
  std::string_view label;
  i64 size;
  DType dtype;
  /// Whether it requires a gradient.
  bool tracked = false;
  /// The largest number of labelled nodes on any path from an input to this node.
  int depth = 0;

 private:
  mutable std::atomic<Holding> holding_{Holding::fresh};
};

/// The type that holds a dtype in registers: float32, int32 or int64.
constexpr DType register_type(DType dtype) {
  return is_floating(dtype) ? float32 : dtype == int64 ? int64 : int32;
}

Value input(BufferPtr buffer, DType dtype, i64 size, Edge edge = {});
Value input(Input stored, DType dtype, i64 size);
/// The int64 values 0 to `size` - 1.
Value positions(i64 size);
Value map(const ScalarOp& op, const Mapped& result, Source&& x, Source&& y = {}, Source&& z = {});
/// It takes the values out of the first `op.arity` operands.
Value map(const ScalarOp& op, const Mapped& result, std::span<Source* const> operands);
Value gather(Value source, i64 rows, Gather how, std::string_view label = {});
/// The result has the source's register type.
Value reduce(Value source, i64 rows, Reduce how, std::string_view label = {});
Value gather_gemm(Value source, Value weight, i64 rows, DType dtype, GatherGemm how,
                  std::string_view label);
Value attend(Value q, Value k, Value v, DType dtype, Attend how, std::string_view label,
             Value bias = {}, Value dropout = {});
Value weight_grad(Value source, Value gradient, i64 k_splits, WeightGrad how,
                  std::string_view label);

/// No operand may be empty.
Value call(std::vector<Value> operands, DType dtype, i64 size, Call::Function function,
           std::string_view label);

/// Builds a node of any kind from an existing node's payload.
Value rebuilt(const Node::Payload& payload, DType dtype, i64 size, std::string_view label,
              std::span<Value> operands);

/// Whether a node that was built on `x` now would require a gradient.
inline bool is_tracked(const Value& x) { return x && x->tracked && grad_enabled(); }
/// The same elements, through which no gradient flows.
Value untracked(const Value& x);
/// Ops on empty tensors build no nodes, so their results would not require a gradient. In that case
/// this marks `result` as requiring one if an operand does. The gradient flows nowhere.
Value tracked_as(Value result, std::span<const Value> operands);

}  // namespace espalier::detail::ir
