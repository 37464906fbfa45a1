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

namespace {

/// Here each head of a query or a key counts as a row.
struct KeyShare {
  int64_t key;
  double share;
};

double dot_of_heads(const Array& a, int64_t row, const Array& b, int64_t other) {
  const int64_t size = a.shape.back();
  const double* first = &a.values[row * size];
  return std::inner_product(first, first + size, &b.values[other * size], 0.);
}

void add_head(Array& to, int64_t row, double factor, const Array& from, int64_t other) {
  const int64_t size = to.shape.back();
  for (int64_t c = 0; c < size; ++c)
    to.values[row * size + c] += factor * from.values[other * size + c];
}

/// Calls `f(query, weights)` for each query that sees some keys.
template <class F>
void each_softmax(const Array& q, const Array& k, const Labels& queries, const Labels& keys,
                  bool causal, double scale, F f) {
  const int64_t heads = q.shape.end()[-2];
  std::map<Voxel, std::size_t> queries_so_far;
  for (int64_t row = 0; row < std::ssize(queries); ++row) {
    std::vector<int64_t> seen;
    for (int64_t key = 0; key < std::ssize(keys); ++key) {
      if (keys[key] == queries[row]) seen.push_back(key);
    }
    if (causal) seen.resize(std::min(seen.size(), ++queries_so_far[queries[row]]));

    for (int64_t head = 0; head < heads && !seen.empty(); ++head) {
      const int64_t query = row * heads + head;
      std::vector<KeyShare> weights;
      weights.reserve(seen.size());
      for (const int64_t key : seen) {
        weights.push_back(
            {key * heads + head, dot_of_heads(q, query, k, key * heads + head) * scale});
      }
      const double largest = std::ranges::max(weights, {}, &KeyShare::share).share;
      double total = 0;
      for (KeyShare& weight : weights) total += weight.share = std::exp(weight.share - largest);
      for (KeyShare& weight : weights) weight.share /= total;
      f(query, weights);
    }
  }
}

double scale_of_scores(const Array& q, std::optional<double> given) {
  return given.value_or(1 / std::sqrt(double(q.shape.back())));
}

}  // namespace

Array attention(const Array& q, const Array& k, const Array& v, const Labels& queries,
                const Labels& keys, bool causal, std::optional<double> scale) {
  Sizes shape = q.shape;
  shape.back() = v.shape.back();
  Array result = Array::zeros(shape);
  each_softmax(q, k, queries, keys, causal, scale_of_scores(q, scale),
               [&](int64_t query, const auto& weights) {
                 for (const auto [key, share] : weights) add_head(result, query, share, v, key);
               });
  return result;
}

Array biased_attention(const Array& q, const Array& k, const Array& v, const Labels& queries,
                       const Labels& keys, const Array& bias, const Array& factors) {
  const int64_t heads = q.shape.end()[-2], count = std::ssize(keys);
  const Array zeros = Array::zeros({std::ssize(queries), count, heads}), added = zeros + bias,
              kept = zeros + factors;
  Sizes shape = q.shape;
  shape.back() = v.shape.back();
  Array result = Array::zeros(shape);
  each_softmax(q, k, queries, keys, false, scale_of_scores(q, {}),
               [&](int64_t query, auto weights) {
                 const int64_t first = query / heads * count * heads;
                 double total = 0;
                 for (auto& [key, share] : weights)
                   total += share *= std::exp(added.values[first + key]);
                 for (const auto [key, share] : weights)
                   add_head(result, query,
                            share == 0 ? 0 : share / total * kept.values[first + key], v, key);
               });
  return result;
}

std::array<Array, 3> attention_gradients(const Array& q, const Array& k, const Array& v,
                                         const Array& gradient, const Labels& queries,
                                         const Labels& keys, bool causal,
                                         std::optional<double> scale) {
  Array of_q = Array::zeros(q.shape), of_k = Array::zeros(k.shape), of_v = Array::zeros(v.shape);
  const double factor = scale_of_scores(q, scale);
  each_softmax(q, k, queries, keys, causal, factor, [&](int64_t query, const auto& weights) {
    double mean = 0;
    for (const auto [key, share] : weights) mean += share * dot_of_heads(gradient, query, v, key);
    for (const auto [key, share] : weights) {
      const double of_score = factor * share * (dot_of_heads(gradient, query, v, key) - mean);
      add_head(of_q, query, of_score, k, key);
      add_head(of_k, key, of_score, q, query);
      add_head(of_v, key, share, gradient, query);
    }
  });
  return {of_q, of_k, of_v};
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
