#include "espalier/tensor/sparse_tensor.hpp"

#include "coords/coord_set.hpp"
#include "core/text.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace {

using detail::fail;

void check_rows(std::string_view op, const Shape& shape, std::int64_t rows,
                std::string_view giver) {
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
  return on_coord_set(
      feats, *items_of_lengths("VarLenTensor", detail::type_of(feats, "VarLenTensor"), lengths));
}

detail::TermPtr with_set(const Tensor& feats, const CoordinateSet& set) {
  check_rows("SparseTensor", detail::type_of(feats, "SparseTensor").shape, set.rows(),
             "the coordinates have");
  return on_coord_set(feats, detail::coord_set_of(set.to(feats.device())));
}

}  // namespace

detail::CoordSetPtr detail::items_of_lengths(std::string_view op, const Type& feats,
                                             const std::vector<i64>& lengths) {
  std::vector<i64> offsets{0};
  for (const i64 length : lengths) {
    if (length < 0 || length > kMaxRows) {
      fail(op, "the length ", length, " of item ", offsets.size() - 1,
           length < 0 ? " is negative" : str(" is beyond the limit of ", kMaxRows));
    }
    offsets.push_back(offsets.back() + length);
  }
  espalier::check_rows(op, feats.shape, offsets.back(), "the lengths add up to");
  return std::make_shared<CoordSet>(std::make_shared<Layout>(feats.device, std::move(offsets)));
}

VarLenTensor::VarLenTensor(const Tensor& feats, const std::vector<std::int64_t>& lengths)
    : VarLenTensor(with_lengths(feats, lengths)) {}

VarLenTensor VarLenTensor::from_offsets(const Tensor& feats,
                                        const std::vector<std::int64_t>& offsets) {
  constexpr std::string_view kOp = "from_offsets";
  detail::check_offsets(kOp, offsets);
  check_rows(kOp, detail::type_of(feats, kOp).shape, offsets.back(), "the last offset is");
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
