#include "espalier/tensor/sparse_tensor.hpp"

#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

using detail::fail;

void check_rows(std::string_view op, const Tensor& feats, std::int64_t rows,
                std::string_view giver) {
  const Shape shape = detail::type_of(feats, op).shape;
  if (shape.rank() == 0) fail(op, "feats must have an axis of rows, but its shape is []");
  if (shape[0] != rows) fail(op, "feats has ", shape[0], " rows, but ", giver, " ", rows);
}

detail::TermPtr on_coord_set(const Tensor& feats, const detail::CoordSet& coord_set) {
  const detail::Term& dense = detail::Access::term(feats);
  detail::Type type = dense.type;
  type.coord_set = &coord_set;
  return make_term(type, dense.value);
}

detail::TermPtr in_items(const Tensor& feats, std::vector<std::int64_t> offsets) {
  auto layout = std::make_shared<detail::Layout>(feats.device(), std::move(offsets));
  return on_coord_set(feats, *std::make_shared<detail::CoordSet>(std::move(layout)));
}

detail::TermPtr with_lengths(const Tensor& feats, const std::vector<std::int64_t>& lengths) {
  std::vector<std::int64_t> offsets{0};
  for (const std::int64_t length : lengths) {
    if (length < 0 || length > detail::kMaxRows) {
      fail("VarLenTensor", "the length ", length, " of item ", offsets.size() - 1,
           length < 0 ? " is negative" : detail::str(" is beyond the limit of ", detail::kMaxRows));
    }
    offsets.push_back(offsets.back() + length);
  }
  check_rows("VarLenTensor", feats, offsets.back(), "the lengths add up to");
  return in_items(feats, std::move(offsets));
}

detail::TermPtr with_set(const Tensor& feats, const CoordinateSet& set) {
  check_rows("SparseTensor", feats, set.rows(), "the coordinates have");
  return on_coord_set(feats, detail::coord_set_of(set.to(feats.device())));
}

}  // namespace

VarLenTensor::VarLenTensor(const Tensor& feats, const std::vector<std::int64_t>& lengths)
    : VarLenTensor(with_lengths(feats, lengths)) {}

VarLenTensor VarLenTensor::from_offsets(const Tensor& feats,
                                        const std::vector<std::int64_t>& offsets) {
  constexpr std::string_view kOp = "from_offsets";
  detail::check_offsets(kOp, offsets);
  check_rows(kOp, feats, offsets.back(), "the last offset is");
  return VarLenTensor(in_items(feats, offsets));
}

VarLenTensor VarLenTensor::from_offsets(const Tensor& feats, const Tensor& offsets) {
  if ((offsets.dtype() != int32 && offsets.dtype() != int64) || offsets.ndim() != 1) {
    fail("from_offsets", "the offsets must be int32 or int64 along one axis, but are ",
         offsets.dtype(), " ", offsets.shape());
  }
  return from_offsets(feats, offsets.to_vector<std::int64_t>());
}

SparseTensor::SparseTensor(const Tensor& feats, const CoordinateSet& set)
    : SparseTensor(with_set(feats, set)) {}

SparseTensor::SparseTensor(const Tensor& feats, const Tensor& coords, const Declared& declared)
    : SparseTensor(feats, CoordinateSet(coords, declared)) {}

}  // namespace espalier
