#include "oracle/attention.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numeric>

namespace oracle {

using std::int64_t;

Labels item_labels(const Sizes& lengths) {
  Labels labels;
  for (int item = 0; item < std::ssize(lengths); ++item) {
    labels.insert(labels.end(), lengths[item], {item});
  }
  return labels;
}

Labels window_labels(const Voxels& voxels, Triple size, Triple shift) {
  Labels labels = voxels;
  for (Voxel& label : labels) {
    for (int axis = 0; axis < 3; ++axis) {
      label[axis + 1] = int(std::floor(double(label[axis + 1] + shift[axis]) / size[axis]));
    }
  }
  return labels;
}

Array attention(const Array& q, const Array& k, const Array& v, const Labels& queries,
                const Labels& keys, bool causal, std::optional<double> scale) {
  const int64_t heads = q.shape.end()[-2], depth = q.shape.back(), width = v.shape.back();
  Sizes shape = q.shape;
  shape.back() = width;
  Array result = Array::zeros(shape);

  std::map<Voxel, std::size_t> queries_so_far;
  for (int64_t row = 0; row < std::ssize(queries); ++row) {
    std::vector<int64_t> seen;
    for (int64_t key = 0; key < std::ssize(keys); ++key) {
      if (keys[key] == queries[row]) seen.push_back(key);
    }
    if (causal) seen.resize(std::min(seen.size(), ++queries_so_far[queries[row]]));

    for (int64_t head = 0; head < heads && !seen.empty(); ++head) {
      const double* query = &q.values[(row * heads + head) * depth];
      std::vector<double> scores;
      for (const int64_t key : seen) {
        const double* other = &k.values[(key * heads + head) * depth];
        scores.push_back(std::inner_product(query, query + depth, other, 0.) *
                         scale.value_or(1 / std::sqrt(double(depth))));
      }
      const double largest = std::ranges::max(scores);
      double total = 0;
      for (double& score : scores) total += score = std::exp(score - largest);
      for (std::size_t i = 0; i < seen.size(); ++i) {
        for (int64_t c = 0; c < width; ++c) {
          result.values[(row * heads + head) * width + c] +=
              scores[i] / total * v.values[(seen[i] * heads + head) * width + c];
        }
      }
    }
  }
  return result;
}

Array rope(const Voxels& voxels, const Array& x, double first, double base) {
  const int64_t heads = x.shape[1], depth = x.shape[2], count = depth / 6;
  Array result = x;
  for (int64_t head = 0; head < x.shape[0] * heads; ++head) {
    for (int64_t pair = 0; pair < 3 * count; ++pair) {
      const double frequency = first / std::pow(base, double(pair % count) / double(count));
      double* parts = &result.values[head * depth + 2 * pair];
      const std::complex<double> turned =
          std::complex(parts[0], parts[1]) *
          std::polar(1., voxels[head / heads][1 + pair / count] * frequency);
      parts[0] = turned.real();
      parts[1] = turned.imag();
    }
  }
  return result;
}

Array absolute_position_embedding(const Voxels& voxels, int64_t channels) {
  const int64_t count = channels / 6;
  Array result = Array::zeros({std::ssize(voxels), channels});
  for (int64_t row = 0; row < std::ssize(voxels); ++row) {
    for (int axis = 0; axis < 3; ++axis) {
      for (int64_t j = 0; j < count; ++j) {
        const double angle = voxels[row][1 + axis] / std::pow(10000., double(j) / double(count));
        result.values[row * channels + 2 * axis * count + j] = std::sin(angle);
        result.values[row * channels + (2 * axis + 1) * count + j] = std::cos(angle);
      }
    }
  }
  return result;
}

}  // namespace oracle
