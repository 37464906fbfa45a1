// Arrays of which some elements are absent.
#pragma once

#include "oracle/axes.hpp"

namespace oracle {

struct Masked {
  /// `given` broadcasts to the shape of `all`.
  Masked(const Array& all, const Array& given);

  /// 1 where there is a value; `values` is 0 elsewhere.
  Array mask, values;
};

/// Applies a statistic to slices of an array, as `reduce` does.
using Slicing = std::function<Array(const Array&, const Statistic&)>;

Slicing along_axes(const Indices& axes);
/// Each item's rows, and `axes`.
Slicing along_items(const Sizes& lengths, const Indices& axes = {});

/// The statistic of the values that each slice has. One that has none is absent.
Masked reduce(const Masked& x, const Slicing& slicing, const Statistic& statistic);
/// Along the last axis, the place among all elements of the extreme among those present.
Masked place_of(const Masked& x, Reduction op);
/// Along the last axis.
Masked softmax(const Masked& x);
/// Along each item's rows. `x` is [rows, channels].
Masked item_softmax(const Masked& x, const Sizes& lengths);

}  // namespace oracle
