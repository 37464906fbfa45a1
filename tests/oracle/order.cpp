#include "oracle/order.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace oracle {
namespace {

double squared_distance(const Array& a, std::int64_t row, const Array& b, std::int64_t other) {
  double total = 0;
  for (int axis = 0; axis < 3; ++axis)
    total += std::pow(a.values[3 * row + axis] - b.values[3 * other + axis], 2);
  return total;
}

}  // namespace

Array along(const Array& x, int axis, const LineFunction& function, std::int64_t length) {
  Sizes shape = x.shape;
  if (length >= 0) shape[axis] = length;
  Array result = Array::zeros(shape);
  const std::int64_t outer = product({shape.begin(), shape.begin() + axis}),
                     inner = product({shape.begin() + axis + 1, shape.end()});
  for (std::int64_t o = 0; o < outer; ++o) {
    for (std::int64_t i = 0; i < inner; ++i) {
      Values line(x.shape[axis]);
      for (std::int64_t at = 0; at < x.shape[axis]; ++at)
        line[at] = x.values[(o * x.shape[axis] + at) * inner + i];
      line = function(line);
      for (std::int64_t at = 0; at < shape[axis]; ++at)
        result.values[(o * shape[axis] + at) * inner + i] = line[at];
    }
  }
  return result;
}

Array along_items(const Array& x, const Sizes& lengths, const LineFunction& function) {
  std::vector<Array> parts;
  for (const Indices& rows : items_of(lengths)) parts.push_back(along(x.take(rows), 0, function));
  return cat(parts, 0);
}

LineFunction sorting_places(bool descending) {
  return [=](const Values& line) {
    Values places(line.size());
    std::iota(places.begin(), places.end(), 0);
    const auto less = [](double a, double b) { return !std::isnan(a) && !(a >= b); };
    std::ranges::stable_sort(places, [&](double i, double j) {
      const double a = line[std::size_t(i)], b = line[std::size_t(j)];
      return descending ? less(b, a) : less(a, b);
    });
    return places;
  };
}

LineFunction sorting(bool descending) {
  return [=](const Values& line) {
    Values sorted = sorting_places(descending)(line);
    for (double& place : sorted) place = line[std::size_t(place)];
    return sorted;
  };
}

Values running_sum(const Values& line) {
  Values sums(line.size());
  std::partial_sum(line.begin(), line.end(), sums.begin());
  return sums;
}

Array z_order(const Array& cells, int depth) {
  Array codes = Array::zeros({cells.shape[0]});
  for (std::int64_t row = 0; row < cells.shape[0]; ++row) {
    for (int bit = depth - 1; bit >= 0; --bit) {
      for (int axis = 0; axis < 3; ++axis)
        codes.values[row] = 2 * codes.values[row] + (int(cells.values[3 * row + axis]) >> bit & 1);
    }
  }
  return codes;
}

Nearest nearest(const Array& queries, const Sizes& query_lengths, const Array& points,
                const Sizes& point_lengths, std::int64_t k, double radius) {
  const Array zeros = Array::zeros({queries.shape[0], k});
  Nearest found{zeros - 1., zeros + double(INFINITY)};
  const std::vector<Indices> asking = items_of(query_lengths), asked = items_of(point_lengths);
  for (std::size_t item = 0; item < asking.size(); ++item) {
    for (const std::int64_t query : asking[item]) {
      std::vector<std::pair<double, std::int64_t>> near;
      for (const std::int64_t row : asked[item]) {
        const double distance = squared_distance(queries, query, points, row);
        if (distance < radius * radius) near.emplace_back(distance, row);
      }
      std::ranges::sort(near);
      for (std::int64_t i = 0; i < std::min(k, std::ssize(near)); ++i) {
        found.squared_distances.values[query * k + i] = near[i].first;
        found.indices.values[query * k + i] = double(near[i].second);
      }
    }
  }
  return found;
}

Array farthest_points(const Array& points, const Sizes& lengths, std::int64_t count) {
  Values chosen;
  for (const Indices& rows : items_of(lengths)) {
    Values distances(rows.size(), INFINITY);
    for (std::int64_t turn = 0; turn < count; ++turn) {
      if (turn >= std::ssize(rows)) {
        chosen.push_back(-1);
        continue;
      }
      const auto next = std::ranges::max_element(distances) - distances.begin();
      chosen.push_back(double(rows[next]));
      for (std::size_t i = 0; i < rows.size(); ++i)
        distances[i] =
            std::min(distances[i], squared_distance(points, rows[i], points, rows[next]));
      distances[next] = -1;
    }
  }
  return {{std::ssize(lengths), count}, chosen};
}

}  // namespace oracle
