// `pad`, `pixel_shuffle` and `pixel_unshuffle`.
#include "espalier/ops/compare.hpp"
#include "espalier/ops/create.hpp"
#include "espalier/ops/dense.hpp"
#include "ops/grid.hpp"
#include "ops/lower_view.hpp"
#include "ops/moves.hpp"
#include "ops/resample.hpp"

namespace espalier::detail::rules {
namespace {

/// The entry of an axis of `size` that stands at `place`, which may lie outside it.
i64 wrapped_entry(PadMode mode, i64 place, i64 size) {
  if (mode == PadMode::replicate) return std::clamp<i64>(place, 0, size - 1);
  if (mode == PadMode::circular) return (place + size) % size;
  return place < size ? std::abs(place) : 2 * (size - 1) - place;
}

RulePtr shuffled(std::string_view op, const Type& x, i64 factor, Channels channels, bool spreads) {
  const int axes = x.shape.rank() == 5 ? 3 : 2;
  const GridAxes grid(op, x, axes, channels);
  grid.each("factor", factor, 1);
  const i64 block = Shape(std::vector<i64>(axes, factor)).numel(),
            width = x.shape[grid.channel_axis()];
  if (spreads && width % block != 0)
    fail(op, "the ", width, " channels of ", x.shape, " are no multiple of ", block);

  // Both layouts have the same axes in different orders. An axis is named by a number: 0 for the
  // items, 1 for the channels that remain, 2 + 2i for the coarse cells along i, and 3 + 2i for a
  // block's.
  std::vector<i64> sizes{x.shape[0], spreads ? width / block : width};
  std::vector<int> coarse{0}, fine{0}, stacked{1};
  Shape shape = x.shape.with(grid.channel_axis(), spreads ? width / block : width * block);
  for (int i = 0; i < axes; ++i) {
    const i64 size = x.shape[grid.axis(i)];
    if (!spreads && size % factor != 0)
      fail(op, "the sizes of ", x.shape, " are not multiples of ", factor);
    shape = shape.with(grid.axis(i), spreads ? size * factor : size / factor);
    sizes.insert(sizes.end(), {spreads ? size : size / factor, factor});
    coarse.push_back(2 + 2 * i);
    fine.insert(fine.end(), {2 + 2 * i, 3 + 2 * i});
    stacked.push_back(3 + 2 * i);
  }
  coarse.insert(grid.channels_first() ? coarse.begin() + 1 : coarse.end(), stacked.begin(),
                stacked.end());
  fine.insert(grid.channels_first() ? fine.begin() + 1 : fine.end(), 1);

  // A view whose innermost axis is as short as a block is slow. So the view keeps the cells along
  // the last axis innermost, and a transpose interleaves them with the block's.
  const i64 cells = grid.channels_first() ? sizes.end()[-2] : 1;
  if (grid.channels_first()) std::swap(fine.end()[-1], fine.end()[-2]);

  const std::vector<int>&from = spreads ? coarse : fine, &to = spreads ? fine : coarse;
  std::vector<i64> source;
  View view;
  for (std::size_t i = 0; i < from.size(); ++i) {
    source.push_back(sizes[from[i]]);
    view.push_back({int(std::ranges::find(from, to[i]) - from.begin()), {sizes[to[i]], 1}});
  }
  return rule(op, shaped(x, shape), [=, type = shaped(x, source)](Values in) {
    return spreads ? transpose_planes(lower_view(in[0], type, view, op), factor, cells)
                   : lower_view(transpose_planes(in[0], cells, factor), type, view, op);
  });
}

}  // namespace

RulePtr pad(const Type& x, const Dims& sizes, PadMode mode, double value) {
  constexpr std::string_view kOp = "pad";
  const std::vector<i64>& given = sizes.values();
  if (given.size() % 2 != 0)
    fail(kOp, "the sizes come in pairs, but are [", detail::join(given), "]");
  View view = whole_view(x.shape);
  Shape shape = x.shape;
  std::vector<AxisFilter> filters;
  for (int pair = 0; 2 * pair < std::ssize(given); ++pair) {
    const int axis = axis_within_rows(kOp, x, -1 - pair);
    const i64 before = given[2 * pair], after = given[2 * pair + 1], size = x.shape[axis],
              most = std::max(before, after);
    if (most > kMaxWidth || std::min(before, after) < -size ||
        size + std::min<i64>(before, 0) + std::min<i64>(after, 0) < 0)
      fail(kOp, "an axis of ", size, " cannot take the sizes ", before, " and ", after);
    const i64 total = before + size + after;
    shape = shape.with(axis, total);
    view[axis] = {
        axis, {total, 1, std::max<i64>(before, 0), std::min(before + size, total)}, -before};
    if (mode == PadMode::constant) continue;
    // As in PyTorch, a circular axis wraps around what is left after cropping.
    const bool wraps = mode == PadMode::circular;
    const i64 first = wraps ? std::max<i64>(-before, 0) : 0,
              left = size - first + (wraps ? std::min<i64>(after, 0) : 0);
    if (left == 0 || (mode != PadMode::replicate && most > left - (mode == PadMode::reflect)))
      fail(kOp, "an axis of ", left, " is too short to give ", most, " more entries in this mode");
    AxisFilter& filter = *filters.insert(filters.begin(), {axis, AxisFilter::Kind::copy});
    for (i64 place = -before; place < size + after; ++place) {
      filter.add(first + wrapped_entry(mode, place - first, left));
      filter.end_entry();
    }
  }
  if (mode != PadMode::constant) return resampled(kOp, x, std::move(filters));
  return rule(kOp, shaped(x, shape), [=](Values in) {
    const Type& type = in.arg(0).type;
    Value filler = filled_like(in.result(), Number(value))->value;
    if (in[0]->size == 0) return filler;
    Value padded = lower_view(in[0], type, view, kOp);
    if (value == 0) return padded;
    const Value inside = lower_view(constant(1, boolean, in[0]->size), type, view, {});
    return ir::map(scalar_ops::where, {type.dtype, type.dtype, padded->size, kOp}, inside, padded,
                   filler);
  });
}

RulePtr pixel_shuffle(const Type& x, i64 factor, Channels channels) {
  return shuffled("pixel_shuffle", x, factor, channels, true);
}

RulePtr pixel_unshuffle(const Type& x, i64 factor, Channels channels) {
  return shuffled("pixel_unshuffle", x, factor, channels, false);
}

}  // namespace espalier::detail::rules
