// Rearranging and reducing the axes of an array.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "espalier/core/options.hpp"
#include "oracle/array.hpp"

namespace oracle {

using espalier::Reduction;
using Indices = std::vector<std::int64_t>;
using Values = std::vector<double>;
using Statistic = std::function<double(const Values&)>;

/// From `start` up to, or down to, but not including `stop`.
Indices steps(std::int64_t start, std::int64_t stop, std::int64_t step = 1);
/// The places of the elements that are not zero.
Indices nonzero(const Array& mask);
Array listed(const Indices& indices);

/// Entries `indices` of an axis; zeros for -1.
Array take(const Array& x, int axis, const Indices& indices);
Array permute(const Array& x, const Indices& order);
Array cat(const std::vector<Array>& parts, int axis);
/// Both are [..., rows, columns], and the leading axes broadcast.
Array matmul(const Array& a, const Array& b);

Statistic statistic(Reduction op);
Statistic variance(int correction = 0);
/// The place of the first largest or smallest value, or of the first NaN.
Statistic place_of(Reduction op);

/// Replaces `axes`, which ascend, with a statistic of their values.
Array reduce(const Array& x, const Indices& axes, const Statistic& statistic);
/// A row for each group: the statistic of those rows of `x`, in the order listed, and of `axes`.
Array reduce_groups(const Array& x, const std::vector<Indices>& groups, const Statistic& statistic,
                    Indices axes = {});
/// The rows of each item.
std::vector<Indices> items_of(const Sizes& lengths);

Array softmax(const Array& x, int axis);
Array rms_norm(const Array& x, double eps = 1e-6);
/// `x` is [rows, channels].
Array group_norm(const Array& x, const Sizes& lengths, std::int64_t groups, double eps = 1e-5);

}  // namespace oracle
