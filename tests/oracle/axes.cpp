#include "oracle/axes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/scalars.hpp"

namespace oracle {
namespace {

std::int64_t size_before(const Array& x, int axis) {
  return product({x.shape.begin(), x.shape.begin() + axis});
}

std::int64_t size_after(const Array& x, int axis) {
  return product({x.shape.begin() + axis + 1, x.shape.end()});
}

int rank_of(const Array& x) { return static_cast<int>(x.shape.size()); }

Array with_axis(const Array& x, int axis) {
  Sizes shape = x.shape;
  shape.insert(shape.begin() + axis, 1);
  return x.reshaped(shape);
}

/// Reduces one axis to a size of 1.
Array along(const Array& x, int axis, Reduction op) {
  return with_axis(reduce(x, {axis}, statistic(op)), axis);
}

double combined(const Values& values, Reduction op) {
  if (values.empty()) return op == Reduction::prod ? 1 : 0;
  const auto fold = [&](const auto& function) {
    return std::accumulate(values.begin() + 1, values.end(), values[0], function);
  };
  switch (op) {
    case Reduction::sum: return fold(std::plus());
    case Reduction::mean: return fold(std::plus()) / static_cast<double>(values.size());
    case Reduction::prod: return fold(std::multiplies());
    case Reduction::max: return fold(maximum);
    case Reduction::min: return fold(minimum);
    case Reduction::first: break;
  }
  return values[0];
}

}  // namespace

Indices steps(std::int64_t start, std::int64_t stop, std::int64_t step) {
  Indices all;
  for (std::int64_t i = start; step > 0 ? i < stop : i > stop; i += step) all.push_back(i);
  return all;
}

Indices nonzero(const Array& mask) {
  Indices places = steps(0, std::ssize(mask.values));
  std::erase_if(places, [&](std::int64_t place) { return mask.values[place] == 0; });
  return places;
}

Array listed(const Indices& indices) { return Array::vector({indices.begin(), indices.end()}); }

Array take(const Array& x, int axis, const Indices& indices) {
  const std::int64_t inner = size_after(x, axis);
  Values values;
  for (std::int64_t outer = 0; outer < size_before(x, axis); ++outer) {
    for (const std::int64_t index : indices) {
      for (std::int64_t i = 0; i < inner; ++i) {
        values.push_back(index < 0 ? 0 : x.values.at((outer * x.shape[axis] + index) * inner + i));
      }
    }
  }
  Sizes shape = x.shape;
  shape[axis] = std::ssize(indices);
  return {shape, values};
}

Array permute(const Array& x, const Indices& order) {
  Sizes shape, strides;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape.at(axis));
    strides.push_back(size_after(x, static_cast<int>(axis)));
  }
  Array y = Array::zeros(shape);
  for (std::int64_t target = 0; target < std::ssize(y.values); ++target) {
    std::int64_t source = 0, rest = target;
    for (int axis = rank_of(y) - 1; axis >= 0; rest /= shape[axis--]) {
      source += rest % shape[axis] * strides[axis];
    }
    y.values[target] = x.values[source];
  }
  return y;
}

Array cat(const std::vector<Array>& parts, int axis) {
  Sizes shape = parts.at(0).shape;
  shape[axis] = 0;
  for (const Array& part : parts) shape[axis] += part.shape[axis];
  Values values;
  for (std::int64_t outer = 0; outer < size_before(parts[0], axis); ++outer) {
    for (const Array& part : parts) {
      const std::int64_t run = part.shape[axis] * size_after(part, axis);
      std::copy_n(part.values.begin() + outer * run, run, std::back_inserter(values));
    }
  }
  return {shape, values};
}

Array matmul(const Array& a, const Array& b) {
  const Array terms = with_axis(a, rank_of(a)) * with_axis(b, rank_of(b) - 2);
  return reduce(terms, {rank_of(terms) - 2}, statistic(Reduction::sum));
}

Statistic statistic(Reduction op) {
  return [op](const Values& values) { return combined(values, op); };
}

Statistic variance(int correction) {
  return [correction](const Values& values) {
    const double mean = combined(values, Reduction::mean);
    double total = 0;
    for (const double value : values) {
      total += (value - mean) * (value - mean) / (static_cast<double>(values.size()) - correction);
    }
    return total;
  };
}

Statistic place_of(Reduction op) {
  return [op](const Values& values) {
    const double best = combined(values, op);
    const auto is_best = [&](double value) { return value == best || std::isnan(value); };
    return static_cast<double>(std::ranges::find_if(values, is_best) - values.begin());
  };
}

Array reduce(const Array& x, const Indices& axes, const Statistic& statistic) {
  Indices order;
  Sizes kept;
  for (int axis = 0; axis < rank_of(x); ++axis) {
    if (std::ranges::count(axes, axis) > 0) continue;
    order.push_back(axis);
    kept.push_back(x.shape[axis]);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  const Values runs = permute(x, order).values;
  Array y = Array::zeros(kept);
  for (std::int64_t i = 0; i < std::ssize(y.values); ++i) {
    const std::int64_t run = std::ssize(runs) / std::ssize(y.values);
    y.values[i] = statistic({runs.begin() + i * run, runs.begin() + (i + 1) * run});
  }
  return y;
}

Array reduce_groups(const Array& x, const std::vector<Indices>& groups, const Statistic& statistic,
                    Indices axes) {
  axes.insert(axes.begin(), 0);
  Sizes shape = reduce(x.take({}), axes, statistic).shape;
  shape.insert(shape.begin(), std::ssize(groups));
  Values values;
  for (const Indices& group : groups) {
    std::ranges::copy(reduce(x.take(group), axes, statistic).values, std::back_inserter(values));
  }
  return {shape, values};
}

std::vector<Indices> items_of(const Sizes& lengths) {
  std::vector<Indices> items;
  std::int64_t start = 0;
  for (const std::int64_t length : lengths) {
    items.push_back(steps(start, start + length));
    start += length;
  }
  return items;
}

Array softmax(const Array& x, int axis) {
  const Array powers =
      map([](double value) { return std::exp(value); }, x - along(x, axis, Reduction::max));
  return powers / along(powers, axis, Reduction::sum);
}

Array rms_norm(const Array& x, double eps) {
  return x / map(sqrt, along(x * x, rank_of(x) - 1, Reduction::mean) + eps);
}

Array group_norm(const Array& x, const Sizes& lengths, std::int64_t groups, double eps) {
  const Array grouped = x.reshaped({x.shape[0], groups, x.shape[1] / groups});
  Indices owners;
  for (int item = 0; item < std::ssize(lengths); ++item) {
    owners.insert(owners.end(), lengths[item], item);
  }
  const auto for_rows = [&](const Statistic& of_group) {
    return with_axis(reduce_groups(grouped, items_of(lengths), of_group, {2}).take(owners), 2);
  };
  const Array centred = grouped - for_rows(statistic(Reduction::mean));
  return (centred / map(sqrt, for_rows(variance()) + eps)).reshaped(x.shape);
}

}  // namespace oracle
