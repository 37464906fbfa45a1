#include "support/samples.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>
#include <utility>

#include "oracle/formats.hpp"

es::Tensor upload(const oracle::Array& values, es::DType dtype) {
  return es::Tensor::from_bytes(oracle::encode(values, dtype).data(), values.shape, dtype,
                                es::default_device());
}

es::Tensor upload(const oracle::Voxels& voxels) {
  return es::Tensor::from_bytes(voxels.data(), {std::ssize(voxels), 4}, es::int32,
                                es::default_device());
}

oracle::Array download(const es::Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.nbytes());
  tensor.copy_bytes_to(bytes.data());
  const es::Shape shape = tensor.shape();
  return oracle::decode(bytes, {shape.begin(), shape.end()}, tensor.dtype());
}

oracle::Array with_both_signs(const std::vector<std::vector<double>>& groups) {
  std::vector<double> numbers{NAN};
  for (const std::vector<double>& group : groups) {
    for (const double number : group) numbers.insert(numbers.end(), {number, -number});
  }
  return oracle::Array::vector(numbers);
}

Twin<es::Tensor> twin(const oracle::Array& values, es::DType dtype) {
  return {oracle::rounded(values, dtype), upload(values, dtype)};
}

Cloud::Cloud(oracle::Voxels listed, const es::Declared& declared)
    : voxels(std::move(listed)), set(upload(voxels), declared) {}

oracle::Array Cloud::spread(const oracle::Array& per_item) const {
  std::vector<std::int64_t> items;
  for (const oracle::Voxel& voxel : voxels) items.push_back(voxel[0]);
  return per_item.take(items);
}

std::int64_t Samples::below(std::int64_t bound) {
  return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(bound));
}

double Samples::between(double low, double high) {
  return low + (high - low) * std::ldexp(engine_() >> 11, -53);
}

oracle::Array Samples::array(const oracle::Sizes& shape, double low, double high) {
  oracle::Array drawn = oracle::Array::zeros(shape);
  for (double& value : drawn.values) value = between(low, high);
  return drawn;
}

oracle::Voxels Samples::voxels(const oracle::Sizes& lengths, int side, int corner) {
  return voxels(lengths, {side, side, side}, corner);
}

oracle::Voxels Samples::voxels(const oracle::Sizes& lengths, oracle::Triple sides, int corner) {
  const auto coordinate = [&](int axis) { return corner + static_cast<int>(below(sides[axis])); };
  const std::int64_t room = oracle::product({sides.begin(), sides.end()});
  oracle::Voxels drawn;
  for (int item = 0; item < std::ssize(lengths); ++item) {
    if (lengths[item] > room) throw std::logic_error("samples: the box is too small");
    std::set<oracle::Voxel> seen;
    while (std::ssize(seen) < lengths[item]) {
      const oracle::Voxel voxel{item, coordinate(0), coordinate(1), coordinate(2)};
      if (seen.insert(voxel).second) drawn.push_back(voxel);
    }
  }
  return drawn;
}

Cloud Samples::cloud(const oracle::Sizes& lengths) {
  int side = 1;
  for (const std::int64_t length : lengths) {
    while (std::pow(side, 3) < 2.0 * length) ++side;
  }
  return Cloud(voxels(lengths, side), {.items = std::ssize(lengths)});
}

Twin<es::Tensor> Samples::drawn(const oracle::Array& values, es::DType dtype) const {
  Twin<es::Tensor> both = twin(values, dtype);
  if (on_draw && is_floating(dtype)) on_draw(both);
  return both;
}

Twin<es::Tensor> Samples::dense(const oracle::Sizes& shape, es::DType dtype) {
  return drawn(array(shape), dtype);
}

Twin<es::Tensor> Samples::whole(const oracle::Sizes& shape, es::DType dtype) {
  const oracle::Array reals = array(shape, 0, dtype == es::boolean ? 2 : 4);
  return drawn(oracle::rounded(reals, es::int32), dtype);
}

Twin<es::Tensor> Samples::weight(const oracle::Sizes& shape, es::DType dtype) {
  const double bound = 2 / std::sqrt(oracle::product({shape.begin() + 1, shape.end()}));
  return drawn(array(shape, -bound, bound), dtype);
}

Twin<es::SparseTensor> Samples::sparse(const Cloud& cloud, oracle::Sizes row_shape,
                                       es::DType dtype) {
  row_shape.insert(row_shape.begin(), cloud.rows());
  const Twin<es::Tensor> feats = dense(row_shape, dtype);
  return {feats.plain, es::SparseTensor(feats.tensor, cloud.set)};
}
