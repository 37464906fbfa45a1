// The axes of a dense image or volume, and windows along them.
#pragma once

#include <vector>

#include "ops/rule.hpp"

namespace espalier::detail {

class GridAxes {
 public:
  /// Throws unless `x` has `count` spatial axes, none of them empty.
  GridAxes(std::string_view op, const Type& x, int count, Channels channels);

  int count() const { return count_; }
  /// The tensor's axis for the spatial axis `i`, and for the channels.
  int axis(int i) const { return i + (channels_first_ ? 2 : 1); }
  int channel_axis() const { return channels_first_ ? 1 : count_ + 1; }
  bool channels_first() const { return channels_first_; }

  /// An argument's number for each spatial axis, each of which must be at least `least`.
  std::vector<i64> each(std::string_view name, const Dims& given, i64 least) const;
  /// The places of a window of `span` cells in `size`, with that padding on both sides.
  i64 places(i64 size, i64 span, i64 stride, i64 padding, bool ceil_mode = false) const;

 private:
  std::string_view op_;
  int count_;
  bool channels_first_;
};

}  // namespace espalier::detail
