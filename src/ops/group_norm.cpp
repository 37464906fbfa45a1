// The mean and variance take one pass over the input, in two stages. Each stage subtracts its first
// term from the others. That term is close enough to the mean to avoid catastrophic cancellation.
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"
#include "espalier/ops/norm.hpp"
#include "ops/fold.hpp"

namespace espalier::detail::rules {
namespace {

constexpr std::string_view kGroupNorm = "group_norm";

/// Per-channel statistics, in which each row summarises several input rows. For the input itself,
/// `mean` is the data, and `squares` and `count` are null.
struct Moments {
  Value mean;
  /// The sum of squared deviations from the mean, and the number of input rows summarised.
  Value squares, count;
};

Value with(const ScalarOp& op, const Value& x, Source y) {
  return apply(op, x->size, x, std::move(y));
}

/// Merges the rows of `parts` into one row for each item of `layout`, which is one of the `stages`,
/// and pools each `group` adjacent channels. `count` is the number of input rows in each item.
Moments merge(const Moments& parts, const Layout::Stages& stages, const Layout& layout,
              const Value& count, i64 width, i64 group) {
  const i64 items = layout.items(), groups = width / group;
  // Broadcasts every `stride`th column across a group of channels.
  const auto across_group = [&](const Value& x, i64 rows, i64 stride) {
    return ir::gather(x, rows, {nullptr, width, groups * stride, {{{groups, stride}, {group, 0}}}});
  };
  const auto total = [&](Value terms) {
    if (group > 1) {
      terms = ir::reduce(terms, layout.rows() * groups, {nullptr, group, &scalar_ops::add, 0});
      terms = across_group(with(scalar_ops::div, terms, double(group)), layout.rows(), 1);
    }
    return ir::reduce(terms, items, {stages.relation(layout), width, &scalar_ops::add, 0},
                      "moments");
  };

  // The moments do not depend on the pivot, so no gradient needs to flow through it.
  const Value pivot = ir::untracked(
      across_group(take_rows(parts.mean, layout.groups().first(), items, width), items, group));
  const Value offset = with(scalar_ops::sub, parts.mean,
                            take_rows(pivot, layout.item_of_row(), layout.rows(), width));
  const Value weighted = parts.count ? with(scalar_ops::mul, offset, parts.count) : offset;
  Value squares = with(scalar_ops::mul, weighted, offset);
  if (parts.squares) squares = with(scalar_ops::add, squares, parts.squares);

  const Value sum = total(weighted), shift = with(scalar_ops::div, sum, count);
  squares = with(scalar_ops::sub, total(squares), with(scalar_ops::mul, sum, shift));
  return {with(scalar_ops::add, shift, pivot), with(scalar_ops::clamp_min, squares, 0.0), count};
}

Value normalized(const Value& x, const Layout& layout, i64 width, i64 group, float eps) {
  const auto rows_in = [&](const Layout& each) {
    return along_rows(apply(scalar_ops::maximum, each.items(), group_sizes(each.groups()), 1.0),
                      each.items(), width);
  };
  const auto per_row = [&](const Value& of_item) {
    return take_rows(of_item, layout.item_of_row(), layout.rows(), width);
  };
  const Layout::Stages& stages = layout.stages();
  const Moments runs = merge({x}, stages, *stages.runs, rows_in(*stages.runs), width, 1);
  const Moments all = merge(runs, stages, *stages.items, rows_in(layout), width, group);
  const Value variance = with(scalar_ops::add, with(scalar_ops::div, all.squares, all.count), eps);
  return with(scalar_ops::mul, with(scalar_ops::sub, x, per_row(all.mean)),
              per_row(apply(scalar_ops::rsqrt, variance->size, variance)));
}

}  // namespace

RulePtr group_norm(const Type& x, i64 groups, const Type& gain, const Type& bias, float eps) {
  Type result = check_norm(kGroupNorm, shaped(x, x.shape), gain, bias, eps);
  const i64 width = x.shape[-1];
  if (x.coord_set != nullptr ? x.shape.rank() != 2 : x.shape.rank() < 2) {
    fail(kGroupNorm, "the input must be ",
         x.coord_set != nullptr ? "[rows, channels]" : "[items, …, channels]",
         ", but its shape is ", x.shape);
  }
  if (groups < 1 || width % groups != 0)
    fail(kGroupNorm, width, " channels do not divide into ", groups, " groups");
  const LayoutPtr layout = x.coord_set != nullptr
                               ? x.coord_set->layout().shared_from_this()
                               : Layout::uniform(kGroupNorm, x.device, x.shape[0],
                                                 x.shape.slice(1, x.shape.rank() - 1).numel());
  return rule(kGroupNorm, result, [=](Values in) {
    return scale_and_shift(normalized(in[0], *layout, width, width / groups, eps), in[1], in[2],
                           result, kGroupNorm);
  });
}

}  // namespace espalier::detail::rules
