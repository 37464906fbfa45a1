// Rules that add a term of any dtype to a branch.
//
// Each term is made of small whole numbers, which no dtype rounds. So the branch's tolerance still
// serves, and the term does not depend on where kernels are cut.
#include <array>
#include <cmath>

#include "espalier/espalier.hpp"
#include "oracle/scalars.hpp"
#include "random/tree.hpp"
#include "support/scene.hpp"

namespace trees {
namespace {

using oracle::Array;

es::DType any_dtype(Tree& tree) {
  constexpr std::array kAll{es::boolean, es::uint8,   es::int8,     es::int32,
                            es::int64,   es::float16, es::bfloat16, es::float32};
  return tree.note(kAll.at(tree.samples().below(kAll.size())));
}

Branch whole_leaf(Tree& tree, const Branch& x, std::int64_t width, es::DType dtype) {
  const auto leaf = tree.samples().whole({x.cloud->rows(), width}, dtype);
  return {x.lazy.replace(leaf.tensor), leaf.plain, x.cloud};
}

/// Finite differences nudge a leaf, which must not change what is compared or truncated.
Array unnudged(const Array& x) {
  return map([](double v) { return std::round(v); }, x);
}

/// `term` goes through one more dtype on its way.
Branch plus_term(Tree& tree, const Branch& x, const LazySparse& term, const Array& plain) {
  const es::DType dtype = any_dtype(tree);
  const Array cast = dtype == es::boolean ? unnudged(plain) > 0
                     : is_floating(dtype) ? plain
                                          : unnudged(plain);
  return {x.lazy + es::cast(term, dtype).float32() / 8, x.plain + cast / 8, x.cloud};
}

Branch typed_arithmetic(Tree& tree, const Branch& x) {
  const Branch a = whole_leaf(tree, x, x.width(), any_dtype(tree));
  const Branch b = whole_leaf(tree, x, 1, any_dtype(tree));
  return plus_term(tree, x, es::where(a.lazy > b.lazy, a.lazy * b.lazy, a.lazy + 2),
                   where(unnudged(a.plain) > unnudged(b.plain), a.plain * b.plain, a.plain + 2));
}

Branch typed_cat(Tree& tree, const Branch& x) {
  const es::DType dtype = any_dtype(tree);
  std::vector<LazySparse> lazy;
  std::vector<Array> plain;
  for (std::int64_t left = x.width(); left > 0; left -= plain.back().shape[1]) {
    const Branch part = whole_leaf(tree, x, 1 + tree.samples().below((left + 1) / 2), dtype);
    lazy.push_back(part.lazy);
    plain.push_back(part.plain);
  }
  return plus_term(tree, x, es::slice(es::cat(lazy, 1), 1, {{}, {}, -1}),
                   take(oracle::cat(plain, 1), 1, oracle::steps(x.width() - 1, -1, -1)));
}

Branch typed_reduction(Tree& tree, const Branch& x) {
  const Branch a = whole_leaf(tree, x, tree.any_width(), any_dtype(tree));
  const bool sums = tree.samples().below(2) == 0;
  const LazySparse lazy = sums ? LazySparse(x.lazy.replace(es::sum(a.lazy.feats(), 1, true)))
                               : es::argmax(a.lazy, 1, true);
  const Array plain = sums ? reduce(a.plain, {1}, oracle::statistic(es::Reduction::sum))
                           : reduce(unnudged(a.plain), {1}, oracle::place_of(es::Reduction::max));
  return plus_term(tree, x, lazy, plain.reshaped({x.cloud->rows(), 1}));
}

/// No sum of its 9 terms exceeds 81.
Branch half_conv(Tree& tree, const Branch& x) {
  const es::DType dtype = tree.note(tree.samples().below(2) == 0 ? es::float16 : es::bfloat16);
  const Branch a = whole_leaf(tree, x, 3, dtype);
  const auto weight = tree.samples().whole({x.width(), 1, 3, 1, 3}, dtype);
  return plus_term(tree, x, es::subm_conv(a.lazy, weight.tensor),
                   oracle::subm_conv(x.cloud->voxels, a.plain, weight.plain));
}

}  // namespace

const std::vector<Rule>& dtype_rules() {
  static const std::vector<Rule> all{{"typed_arithmetic", typed_arithmetic},
                                     {"typed_cat", typed_cat},
                                     {"typed_reduction", typed_reduction},
                                     {"half_conv", half_conv}};
  return all;
}

}  // namespace trees
