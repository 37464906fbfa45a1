#include "espalier/ops/matmul.hpp"

#include "codegen/fusion.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/linear.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/view.hpp"
#include "ops/broadcast.hpp"
#include "ops/moves.hpp"
#include "ops/nested.hpp"
#include "ops/product.hpp"
#include "ops/rule.hpp"
#include "runtime/batched_gemm.hpp"

namespace espalier::detail {
namespace {

constexpr std::string_view kMatmul = "matmul";

/// If the matrix `a` is the transpose of a value with many rows, returns that value.
Value untransposed(const Lazy<Tensor>& a) {
  const Value& value = Access::term(a).value;
  if (a.ndim() != 2 || a.shape()[1] <= codegen::kLargestFixedExtent) return nullptr;
  const i64 height = a.shape()[0], width = a.shape()[1];
  const ir::Gather* view = value->as<ir::Gather>();
  if (view == nullptr) return before_transposing(value, height, width);
  const bool transposes = view->rows && view->width == 1 && view->source_width == 1 &&
                          view->rows->affine == ir::AffineMap{{{height, 1}, {width, height}}};
  const Value source = transposes ? operand_of(*value, 0) : nullptr;
  return source && source->size == value->size ? source : nullptr;
}

/// [items, m, k] times [items, k, n], in float32 on the CPU.
Value batched_product(const Value& left, const Value& right, i64 m, i64 k, i64 n) {
  const i64 items = left->size / (m * k);
  const auto run = [=](ir::Call::Operands in) {
    return runtime::batched_gemm(*in[0], *in[1], items, m, k, n);
  };
  const auto derivative = [=](int index, const Value& gradient, const Value& other) {
    return index == 0 ? batched_product(gradient, transpose_planes(other, k, n), m, n, k)
                      : batched_product(transpose_planes(other, m, k), gradient, k, m, n);
  };
  return ir::call({converted(left, float32), converted(right, float32)}, float32, items * m * n,
                  {run, derivative, ir::Call::kOther}, kMatmul);
}

/// Multiplies operands that both have at least two axes. Their other axes broadcast to `batch`.
Lazy<Tensor> of_matrices(const Lazy<Tensor>& a, const Lazy<Tensor>& b, const Shape& batch) {
  const DType dtype = promote(a.dtype(), b.dtype());
  if (b.ndim() == 2 && is_floating(dtype)) {
    const auto floating = [&](const Lazy<Tensor>& x) {
      return is_floating(x.dtype()) ? x : Lazy<Tensor>(x.to(dtype));
    };
    // xᵀ y sums over rows, as a weight's gradient does, and so needs no transposed copies.
    const Value x = a.dtype() == b.dtype() && b.numel() > 0 ? untransposed(a) : nullptr;
    if (const Shape shape{a.shape()[0], b.shape()[1]}; x && shape.numel() <= kMaxWidth) {
      const Value sums =
          weight_gradient({nullptr, shape[0], shape[1]}, Access::term(b).value, x, a.device());
      return Lazy<Tensor>(
          make_term({shape, nullptr, a.device(), dtype}, named(sums, dtype, kMatmul)));
    }
    // A GEMM reads a stored `b` as it lies, as the gradient of a linear layer reads its weight.
    const Value &left = Access::term(a).value, &right = Access::term(b).value;
    if (a.dtype() == b.dtype() && right->as<ir::Input>() != nullptr && a.numel() > 0 &&
        b.numel() > 0) {
      const Type weight = dense_like(type_of(b), {b.shape()[1], b.shape()[0]});
      const Type result = check_product(kMatmul, type_of(a), weight, {.role = Role::absent});
      const ir::GatherGemm how{
          .width = b.shape()[1], .source_width = b.shape()[0], .transposed = true};
      return Lazy<Tensor>(make_term(
          result, ir::gather_gemm(left, right, a.numel() / how.source_width, dtype, how, kMatmul)));
    }
    return linear(floating(a), transpose(floating(b)));
  }
  // A GatherGemm uses one weight for all rows, so a batch of products is a broadcast multiply and
  // sum. That fuses with its neighbours, but on the CPU only small matrices are better off for it.
  constexpr i64 kLeastSide = 8;
  const i64 m = a.shape()[-2], k = a.shape()[-1], n = b.shape()[-1];
  if (a.device().is_cuda() || !is_floating(dtype) || std::min({m, k, n}) < kLeastSide ||
      a.numel() == 0 || b.numel() == 0)
    return sum(unsqueeze(a, -1) * unsqueeze(b, -3), -2).to(dtype);
  const auto for_each_item = [&](const Lazy<Tensor>& x) {
    Arg operand = lowered(x);
    broadcast(operand, dense_like(operand.type, batch.join(x.shape().slice(x.ndim() - 2))));
    return operand.value;
  };
  return Lazy<Tensor>(
      make_term({batch.join({m, n}), nullptr, a.device(), dtype},
                converted(batched_product(for_each_item(a), for_each_item(b), m, k, n), dtype)));
}

}  // namespace

TermPtr matmul(const Arg& a, const Arg& b) {
  const Shape &left = a.type.shape, &right = b.type.shape;
  check_device(kMatmul, "the second operand", b.type, a.type);
  const i64 inner = channels_of(kMatmul, a.type);
  if (right.rank() == 0 || right[right.rank() == 1 ? 0 : -2] != inner) {
    fail(kMatmul, "the inner sizes of ", left, " and ", right, " differ");
  }
  if (right.rank() == 3 && a.type.coord_set != nullptr) return item_matmul(a, b);
  if (right.rank() > 2 && (a.type.coord_set != nullptr || a.type.role != Role::plain)) {
    fail(kMatmul, "rows are multiplied by a vector, a matrix or a matrix for each item, not by ",
         right);
  }
  const auto batch_of = [](const Shape& shape) {
    return shape.slice(0, std::max(shape.rank() - 2, 0));
  };
  const std::optional<Shape> batch = broadcast_shapes(batch_of(left), batch_of(right));
  if (!batch) fail(kMatmul, "the batches of ", left, " and ", right, " do not broadcast");

  const Lazy<Tensor> rows(
      make_term(dense_like(a.type, left.rank() == 1 ? Shape{1, inner} : left), a.value));
  const Lazy<Tensor> columns(
      make_term(dense_like(b.type, right.rank() == 1 ? Shape{inner, 1} : right), b.value));
  Lazy<Tensor> product = of_matrices(rows, columns, *batch);
  if (left.rank() == 1) product = squeeze(product, -2);
  if (right.rank() == 1) product = squeeze(product, -1);
  const Term& term = Access::term(product);
  return make_term({term.type.shape, a.type.coord_set, a.type.device, term.type.dtype, a.type.role},
                   term.value);
}

}  // namespace espalier::detail
