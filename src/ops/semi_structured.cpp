#include <algorithm>
#include <limits>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/view.hpp"
#include "espalier/tensor/semi_structured_tensor.hpp"
#include "ops/checks.hpp"
#include "passes/passes.hpp"
#include "runtime/stowed_weight.hpp"

namespace espalier {
namespace {

using detail::fail;
using detail::i64;

constexpr std::string_view kSemiStructuredOp = "to_sparse_semi_structured";

/// Checks that `x` is a matrix with a multiple of `each` columns: 4 if dense, or 2 if compressed.
void check_fours(std::string_view op, std::string_view name, const Lazy<Tensor>& x, i64 each = 4) {
  detail::check_floating(op, name, detail::type_of(x));
  if (x.ndim() == 2 && x.shape()[1] % each == 0) return;
  fail(op, "for 2:4, ", name, " must be a matrix with a multiple of ", each,
       " columns, but has the shape ", x.shape());
}

/// Marks the two largest magnitudes in each group of four. Of equal ones, the earlier is larger.
Lazy<Tensor> greatest_two(const Lazy<Tensor>& weight) {
  const Shape shape = weight.shape(), in_fours{shape[0], shape[1] / 4, 2, 2};
  const auto size = [](const Lazy<Tensor>& x) -> Lazy<Tensor> {
    return where(isnan(x), std::numeric_limits<float>::infinity(), abs(x));
  };
  const Lazy<Tensor> own = size(weight), column = arange(shape[1], weight.device()).to(int32);
  // The three flips of a 2×2 group align each element with each of the other three. The other comes
  // first, and so wins a tie, if the element's column has `bit` set.
  const auto loses = [&](const Dims& axes, int bit) -> Lazy<Tensor> {
    const Lazy<Tensor> rival = size(flip(weight.reshape(in_fours), axes).reshape(shape));
    return where(bitwise_and(column, bit) != 0, rival >= own, rival > own).to(int32);
  };
  return loses({3}, 1) + loses({2}, 2) + loses({2, 3}, 2) < 2;
}

/// Returns boolean [fours, 2, 4]: the one-hot form of `indices`.
Lazy<Tensor> named_places(const Tensor& indices) {
  return indices.reshape({indices.numel() / 2, 2, 1}) == arange(4, indices.device());
}

/// Checks the 2:4 pattern. Memory that the host program may write is copied first, so that the
/// pattern cannot change after the check.
Tensor checked_pattern(const Tensor& weight) {
  check_fours(kSemiStructuredOp, "the weight", weight);
  Tensor dense(detail::snapshot(detail::Access::lower(weight)));
  if (dense.numel() == 0) return dense;
  const Tensor counts = sum(dense.reshape({-1, 4}) != 0, -1);
  if (counts.max().item<int>() <= 2) return dense;

  const std::vector<int> all = counts.to_vector<int>();
  const i64 at = std::ranges::find_if(all, [](int count) { return count > 2; }) - all.begin();
  const i64 width = dense.shape()[1], column = 4 * at % width;
  fail(kSemiStructuredOp, "a 2:4 weight has at most 2 of each 4 elements not zero, but row ",
       4 * at / width, " has ", all[at], " in the columns ", column, " to ", column + 3,
       "; prune_semi_structured makes it so");
}

Tensor decompressed(const Tensor& values, const Tensor& indices) {
  check_fours(kSemiStructuredOp, "the values", values, 2);
  detail::check_device(kSemiStructuredOp, "the indices", detail::type_of(indices),
                       detail::type_of(values));
  const Shape shape = values.shape();
  if (is_floating(indices.dtype()) || indices.shape() != shape) {
    fail(kSemiStructuredOp, "2:4 indices must be integers of the values' shape ", shape,
         ", but are ", indices.dtype(), " ", indices.shape());
  }
  const std::vector<i64> places = indices.to_vector<i64>();
  for (i64 at = 0; at < std::ssize(places); at += 2) {
    if (0 <= places[at] && places[at] < places[at + 1] && places[at + 1] < 4) continue;
    fail(kSemiStructuredOp, "each pair of 2:4 indices must ascend from 0 to 3, but row ",
         at / shape[1], " has ", places[at], " and ", places[at + 1]);
  }
  const Lazy<Tensor> placed =
      where(named_places(indices), values.reshape({values.numel() / 2, 2, 1}), 0);
  return sum(placed, 1).reshape({shape[0], 2 * shape[1]});
}

/// The same matrix, of which only the compressed form is in memory.
Lazy<Tensor> compressed(const Tensor& dense) {
  if (dense.requires_grad() || dense.numel() == 0) return dense;
  const auto weight = std::make_shared<const detail::runtime::StowedWeight>(
      *detail::buffer_of(dense), dense.dtype(), dense.shape()[0], dense.shape()[1]);
  return Lazy<Tensor>(make_term(detail::type_of(dense), plain_value(weight, dense.dtype())));
}

detail::TermPtr marked_semi_structured(const Lazy<Tensor>& dense) {
  const detail::Arg weight = detail::Access::lower(dense);
  const detail::ir::Mapped same{dense.dtype(), dense.dtype(), dense.numel()};
  return make_term(weight.type,
                   detail::ir::map(detail::passes::semi_structured_mark, same, weight.value));
}

}  // namespace

SparseSemiStructuredTensor::SparseSemiStructuredTensor(const Tensor& dense)
    : dense_(compressed(checked_pattern(dense))) {
  Lazy::operator=(Lazy(marked_semi_structured(dense_)));
}

SparseSemiStructuredTensor::SparseSemiStructuredTensor(const Tensor& values, const Tensor& indices)
    : SparseSemiStructuredTensor(decompressed(values, indices)) {}

Tensor SparseSemiStructuredTensor::indices() const {
  const Shape whole = dense_.shape();
  const i64 fours = whole.numel() / 4;
  const Lazy<Tensor> kept = greatest_two(dense_).reshape({fours, 4}), places = arange(4, device());
  const Lazy<Tensor> first = where(kept, places, 3).min(-1, true);
  const Lazy<Tensor> second = where(kept, places, 0).max(-1, true);
  const Lazy<Tensor> both = where(arange(2, device()) == 0, first, second);
  return both.reshape({fours, 2}).to(uint8).reshape(whole.with(1, whole[1] / 2));
}

Tensor SparseSemiStructuredTensor::values() const {
  const Tensor places = indices();
  const Lazy<Tensor> picked = where(named_places(places), dense_.reshape({numel() / 4, 1, 4}), 0);
  return picked.sum(-1).reshape(places.shape());
}

SparseSemiStructuredTensor SparseSemiStructuredTensor::to(Device target) const {
  return target == device() ? *this : SparseSemiStructuredTensor(dense_.to(target));
}

Lazy<Tensor> prune_semi_structured(const Lazy<Tensor>& weight) {
  check_fours("prune_semi_structured", "the weight", weight);
  return where(greatest_two(weight), weight, 0);
}

}  // namespace espalier
