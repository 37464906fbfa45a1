#include "espalier/ops/nested.hpp"

#include <bit>

#include "coords/runs.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/reduce.hpp"
#include "espalier/ops/view.hpp"
#include "ops/lower_view.hpp"
#include "ops/nested.hpp"
#include "ops/rule.hpp"

namespace espalier::detail {
namespace {

/// Each tile of the GEMM checks every item, so the GEMM no longer pays beyond this many items.
constexpr i64 kMostItemsInProduct = 1024;
constexpr i64 kFewestItemsInProduct = 8;

/// The fallback without a GEMM: a broadcast multiply, which a row kernel sums.
Value sums_by_item(const Arg& a, const Arg& b, DType dtype) {
  const Lazy<VarLenTensor> rows(make_term(a));
  const Lazy<Tensor> matrices(make_term(b));
  return Access::lower(sum((unsqueeze(rows, -1) * matrices).feats(), -2).to(dtype)).value;
}

/// Runs a GatherGemm with one tap for each item. The number of taps is compiled in, so it is
/// rounded up to a power of two, and most batch sizes reuse a kernel.
Value product_by_item(const Arg& a, const Arg& b, DType dtype) {
  const Shape& shape = b.type.shape;
  const Layout& layout = a.type.coord_set->layout();
  const i64 taps = std::max<i64>(std::bit_ceil(u64(shape[0])), kFewestItemsInProduct);
  const bool tracked = ir::is_tracked(a.value) || ir::is_tracked(b.value);
  if (tracked && taps * layout.rows() > kMaxRows) return sums_by_item(a, b, dtype);
  const View whole = whole_view(shape);
  const Value weight =
      lower_view(b.value, b.type, {whole[2], {0, {taps, 1, 0, shape[0]}}, whole[1]}, {});
  const ir::RelationPtr rows = tracked ? items_as_table(layout, taps) : items_as_taps(layout, taps);
  return ir::gather_gemm(a.value, weight, layout.rows(), dtype, {rows, shape[2], shape[1]},
                         "matmul");
}

/// Returns a number for each of `items`. `given` has one for each, or a single one for all.
std::vector<i64> for_each_item(std::string_view op, std::string_view name, const Dims& given,
                               i64 items) {
  const std::vector<i64>& numbers = given.values();
  if (numbers.size() == 1) return std::vector<i64>(items, numbers.front());
  if (std::ssize(numbers) != items)
    fail(op, "there are ", numbers.size(), " ", name, " for ", items, " items");
  return numbers;
}

}  // namespace

RulePtr rules::regroup(const Type& x, const Dims& lengths) {
  return retyped("regroup", moved_to(x, *items_of_lengths("regroup", x, lengths.values())));
}

TermPtr item_matmul(const Arg& a, const Arg& b) {
  const Shape &left = a.type.shape, &right = b.type.shape;
  const i64 items = a.type.coord_set->layout().items();
  if (left.rank() != 2 || right[0] != items) {
    fail("matmul", "a matrix for each item takes features [rows, D] and matrices [", items,
         ", D, E], but the shapes are ", left, " and ", right);
  }
  Type result = shaped(a.type, {left[0], right[2]});
  result.dtype = promote(a.type.dtype, b.type.dtype);
  const bool is_product = is_floating(a.type.dtype) && is_floating(b.type.dtype) &&
                          items <= kMostItemsInProduct && left.numel() > 0 && right.numel() > 0;
  return make_term(result, (is_product ? product_by_item : sums_by_item)(a, b, result.dtype));
}

RulePtr rules::narrow_items(const Type& x, const Dims& starts, const Dims& lengths) {
  constexpr std::string_view kOp = "narrow_items";
  const bool dense = x.coord_set == nullptr;
  if (dense && x.shape.rank() < 2)
    fail(kOp, "a dense input must be [items, length, channels…], but its shape is ", x.shape);
  const LayoutPtr layout = dense ? Layout::uniform(kOp, x.device, x.shape[0], x.shape[1])
                                 : x.coord_set->layout().shared_from_this();
  const std::vector<i64> available = layout->lengths(),
                         firsts = for_each_item(kOp, "starts", starts, layout->items()),
                         counts = for_each_item(kOp, "lengths", lengths, layout->items());
  for (i64 item = 0; item < layout->items(); ++item) {
    const i64 first = firsts[item], count = counts[item];
    if (first >= 0 && count >= 0 && count <= available[item] - first) continue;
    fail(kOp, "item ", item, " has ", available[item], " rows, which do not include ", count,
         " from row ", first);
  }
  const Selection kept = select_runs(*layout, firsts, counts);
  const Type rows = dense_like(x, Shape{layout->rows()}.join(x.shape.slice(dense ? 2 : 1)));
  return picked_rows(kOp, rows, moved_to(rows, *kept.coord_set), kept.sources);
}

}  // namespace espalier::detail
