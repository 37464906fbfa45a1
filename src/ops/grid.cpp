#include "ops/grid.hpp"

namespace espalier::detail {

GridAxes::GridAxes(std::string_view op, const Type& x, int count, Channels channels)
    : op_(op), count_(count), channels_first_(channels == Channels::first) {
  bool fits = count >= 1 && x.shape.rank() == count + 2;
  for (int i = 0; fits && i < count; ++i) fits = x.shape[axis(i)] > 0;
  if (fits) return;
  const std::string sizes = count >= 1 ? str(count, " sizes") : "sizes…";
  fail(op, "the input must be [items, ",
       channels_first_ ? "channels, " + sizes : sizes + ", channels",
       "] with no empty size, but is ", x.shape);
}

std::vector<i64> GridAxes::each(std::string_view name, const Dims& given, i64 least) const {
  // Kernels add products of these in an int.
  constexpr i64 kMost = 1 << 20;
  std::vector<i64> values = given.values();
  if (values.size() == 1) values.resize(count_, values.front());
  if (std::ssize(values) != count_ ||
      std::ranges::any_of(values, [&](i64 value) { return value < least || value > kMost; })) {
    fail(op_, name, " must be one number or ", count_, ", from ", least, " to ", kMost,
         ", but is [", join(given.values()), "]");
  }
  return values;
}

i64 GridAxes::places(i64 size, i64 span, i64 stride, i64 padding, bool ceil_mode) const {
  const i64 room = size + 2 * padding - span + (ceil_mode ? stride - 1 : 0);
  if (room < 0)
    fail(op_, "a window of ", span, " cells does not fit in ", size, " with a padding of ",
         padding);
  // The last window must start before the padding on the far side.
  return room / stride + (ceil_mode && room / stride * stride >= size + padding ? 0 : 1);
}

}  // namespace espalier::detail
