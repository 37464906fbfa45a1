#include "models/point_transformer/patches.hpp"

namespace espalier::models {
namespace {

Lazy<SparseTensor> codes_along(Curve curve, const SparseTensor& cells, int depth) {
  const bool swapped = curve == Curve::z_trans || curve == Curve::hilbert_trans;
  const Int3 axes = swapped ? Int3(1, 0, 2) : Int3(0, 1, 2);
  if (curve == Curve::z || curve == Curve::z_trans) return z_order_code(cells, depth, axes);
  return hilbert_code(cells, depth, axes);
}

Patches cut_into_patches(const Lazy<SparseTensor>& codes, std::int64_t size) {
  // For each patch: how many queries and keys it has, and how many keys repeat up to its end.
  std::vector<std::int64_t> queries, keys, repeated, item_starts;
  std::int64_t rows = 0, slots = 0;
  for (const std::int64_t length : codes.seqlen()) {
    item_starts.push_back(rows);
    for (std::int64_t first = 0; first < length; first += size) {
      queries.push_back(std::min(size, length - first));
      keys.push_back(std::min(size, length));
      rows += queries.back();
      slots += keys.back();
      repeated.push_back(slots - rows);
    }
  }
  const Device device = codes.device();
  const auto for_each_item = [&](const std::vector<std::int64_t>& numbers) {
    return per_batch(Tensor(Tensor(numbers, {std::ssize(numbers)}).to(device)));
  };
  const SparseTensor order = item_argsort(codes) + for_each_item(item_starts);
  const VarLenTensor places = regroup(arange(slots, device), keys) - for_each_item(repeated);
  return {regroup(order, queries), index_select(order, places),
          order.replace(scatter_reduce(arange(rows, device), order, rows, Reduction::first))};
}

}  // namespace

Serialization::Serialization(const Lazy<SparseTensor>& x, int depth, std::vector<Curve> curves)
    : cells_(x.spatial_coords()), depth_(depth), curves_(std::move(curves)) {}

const Patches& Serialization::patches(std::size_t block, int size) {
  const std::pair key(curves_[block % curves_.size()], size);
  if (!made_.contains(key))
    made_.emplace(key, cut_into_patches(codes_along(key.first, cells_, depth_), size));
  return made_.at(key);
}

}  // namespace espalier::models
