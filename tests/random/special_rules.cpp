// Rules with a sparse matrix, or a masked, 2:4 or quantised operand.
//
// Quantising a rounded value is ill conditioned, so only leaves are quantised.
#include <array>
#include <cmath>

#include "espalier/espalier.hpp"
#include "oracle/compression.hpp"
#include "oracle/masked.hpp"
#include "oracle/scalars.hpp"
#include "random/tree.hpp"
#include "support/scene.hpp"

namespace trees {
namespace {

using es::Reduction;
using es::SparseLayout;
using oracle::Array;

/// About a quarter of its entries are not zero.
Twin<es::SparseMatrix> any_matrix(Samples& samples, std::int64_t rows, std::int64_t columns,
                                  bool blocked = false) {
  const Array present = samples.array({rows, columns}) > 1;
  const Array plain = where(present, samples.array({rows, columns}) / std::sqrt(columns), 0);
  if (blocked) {
    const es::BlockSize block{rows % 2 == 0 ? 2 : 1, columns % 4 == 0 ? 4 : 1};
    const SparseLayout layout = samples.below(2) == 0 ? SparseLayout::bsr : SparseLayout::bsc;
    return {plain, es::to_sparse(upload(plain), layout, block)};
  }
  constexpr std::array kLayouts{SparseLayout::coo, SparseLayout::csr, SparseLayout::csc};
  return {plain, es::to_sparse(upload(plain), kLayouts.at(samples.below(kLayouts.size())))};
}

/// A step of a graph convolution.
Branch matrix_times_rows(Tree& tree, const Branch& x) {
  const auto graph = any_matrix(tree.samples(), x.cloud->rows(), x.cloud->rows());
  return {x.lazy.replace(es::matmul(graph.tensor.t(), x.lazy.feats())),
          matmul(permute(graph.plain, {1, 0}), x.plain), x.cloud};
}

Branch rows_times_blocks(Tree& tree, const Branch& x) {
  const auto weight = any_matrix(tree.samples(), x.width(), tree.any_width(), true);
  return {x.lazy.replace(es::matmul(x.lazy.feats(), weight.tensor)), matmul(x.plain, weight.plain),
          x.cloud};
}

/// Attention along a graph's edges: the matrix's values are a branch too.
Branch graph_attention(Tree& tree, const Branch& x) {
  const Branch& y = tree.partner(x);
  const auto graph = any_matrix(tree.samples(), x.cloud->rows(), x.cloud->rows());
  const auto width = static_cast<double>(x.width());
  const es::SparseMatrix scores = es::sampled_matmul(graph.tensor, es::tanh(x.lazy.feats()) / width,
                                                     es::transpose(es::tanh(y.lazy.feats())));
  const oracle::Masked plain(
      matmul(map(oracle::tanh, x.plain) / width, permute(map(oracle::tanh, y.plain), {1, 0})),
      graph.plain * graph.plain > 0);
  return {x.lazy.replace(es::matmul(es::softmax(scores), y.lazy.feats())),
          matmul(softmax(plain).values, y.plain), x.cloud};
}

struct MaskedBranch {
  es::Masked<LazySparse> lazy;
  oracle::Masked plain;
};

/// About half of `x`, with NaN under the mask.
MaskedBranch with_gaps(Tree& tree, const Branch& x) {
  const auto mask = random_mask(tree.samples(), x.plain.shape);
  const auto present = es::per_row(mask.tensor);
  return {es::masked(es::where(present, x.lazy, NAN), present), {x.plain, mask.plain}};
}

Branch masked_softmax(Tree& tree, const Branch& x) {
  const MaskedBranch a = with_gaps(tree, x), b = with_gaps(tree, tree.partner(x));
  const oracle::Masked shares = oracle::softmax(
      {a.plain.values + map(oracle::tanh, b.plain.values), a.plain.mask * b.plain.mask});
  return {es::softmax(a.lazy + es::tanh(b.lazy)).to_tensor(x.lazy),
          where(shares.mask, shares.values, x.plain), x.cloud};
}

Branch masked_pool(Tree& tree, const Branch& x) {
  const MaskedBranch a = with_gaps(tree, x);
  const Reduction op = tree.samples().below(2) == 0 ? Reduction::mean : Reduction::max;
  const oracle::Masked pooled =
      reduce(a.plain, oracle::along_items(x.sparse().lengths()), oracle::statistic(op));
  return {(x.lazy - es::global_pool(a.lazy, op)).to_tensor(1),
          where(x.cloud->spread(pooled.mask), x.plain - x.cloud->spread(pooled.values), 1),
          x.cloud};
}

/// The channels are padded to a multiple of four by repeating the first ones.
Branch semi_structured_linear(Tree& tree, const Branch& x) {
  oracle::Indices channels;
  for (std::int64_t i = 0; i < (x.width() + 3) / 4 * 4; ++i) channels.push_back(i % x.width());
  const std::int64_t width = std::ssize(channels);
  const std::vector copies((width + x.width() - 1) / x.width(), x.lazy);
  const LazySparse padded =
      width == x.width() ? x.lazy : LazySparse(es::slice(es::cat(copies, 1), 1, {0, width}));
  const auto weight = tree.samples().weight({tree.any_width(), width});
  return {
      es::linear(padded, es::to_sparse_semi_structured(es::prune_semi_structured(weight.tensor))),
      oracle::linear(take(x.plain, 1, channels), oracle::prune_fours(weight.plain)), x.cloud};
}

/// `plain` is the reals that the integers stand for.
template <class Kind>
Twin<es::Quantized<es::Lazy<Kind>>> in_eight_bits(const Twin<Kind>& x, double scale, int zero,
                                                  es::QDType dtype) {
  const Array integers = oracle::quantize(x.plain, scale, zero, dtype == es::qint8 ? -128 : 0);
  return {(integers - zero) * scale, es::quantize_per_tensor(x.tensor, scale, zero, dtype)};
}

Branch quantized_weight(Tree& tree, const Branch& x) {
  const auto weight =
      in_eight_bits(tree.samples().weight({tree.any_width(), x.width()}), 1. / 128, 3, es::qint8);
  return {es::linear(x.lazy, weight.tensor), oracle::linear(x.plain, weight.plain), x.cloud};
}

/// An integer product, whose epilogue reads the branch.
Branch quantized_conv(Tree& tree, const Branch& x) {
  const std::int64_t width = tree.any_width();
  const auto input =
      in_eight_bits(tree.samples().sparse(*x.cloud, {width}), 1. / 64, 120, es::quint8);
  const auto weight =
      in_eight_bits(tree.samples().weight({x.width(), 3, 3, 3, width}), 1. / 512, 0, es::qint8);
  return {x.lazy + es::subm_conv(input.tensor, weight.tensor),
          x.plain + oracle::subm_conv(x.cloud->voxels, input.plain, weight.plain, {1, 1, 1}),
          x.cloud};
}

}  // namespace

const std::vector<Rule>& special_rules() {
  static const std::vector<Rule> all{
      {"matrix_times_rows", matrix_times_rows},
      {"rows_times_blocks", rows_times_blocks},
      {"masked_softmax", masked_softmax},
      {"masked_pool", masked_pool},
      {"quantized_weight", quantized_weight, false},
      {"quantized_conv", quantized_conv, false},
      {"semi_structured_linear", semi_structured_linear, false},
      {"graph_attention", graph_attention},
  };
  return all;
}

}  // namespace trees
