#include "espalier/tensor/borrow.hpp"

#include <algorithm>
#include <numeric>

#include "autograd/tape/replay.hpp"
#include "core/text.hpp"
#include "cuda/cuda_backend.hpp"
#include "espalier/expr/rule.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/versions.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace detail {
namespace {

constexpr std::string_view kFromBlob = "from_blob";

struct BorrowedBuffer : Buffer {
  std::shared_ptr<const void> owner;
};

/// The memory that a strided view covers. `places.offset` is the distance from the lowest address
/// to the view's first element, and `span` is the whole length, both in elements.
struct Footprint {
  ir::AffineMap places;
  i64 span = 1;
};

Footprint footprint_of(const Shape& shape, const std::vector<i64>& strides) {
  constexpr i64 kFarthest = i64{1} << 56;
  if (strides.empty()) return {{{{shape.numel(), 1}}}, shape.numel()};
  Footprint result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const i64 steps = shape[axis] - 1, stride = strides[axis];
    if (const i64 most = kFarthest / steps; stride > most || stride < -most) {
      fail(kFromBlob, "the strides [", join(strides), "] of the shape ", shape,
           " reach beyond any memory");
    }
    result.places.dims.push_back({shape[axis], stride});
    result.places.offset += std::max<i64>(-steps * stride, 0);
    result.span += std::abs(steps * stride);
  }
  return result;
}

/// Lowers a strided view to a Gather. If its last axis is contiguous and fits in rows of a common
/// pitch, it is read by rows, with vector loads. Otherwise it is read element by element.
Value through_strides(const BufferPtr& buffer, DType dtype, const Footprint& footprint) {
  constexpr i64 kLongestPitch = 1 << 20;
  ir::AffineMap rows = footprint.places;
  const ir::Dim last = rows.dims.back();
  rows.dims.pop_back();
  i64 pitch = 0;
  for (const ir::Dim& dim : rows.dims) pitch = std::gcd(pitch, dim.stride);
  if (pitch == 0) pitch = last.size;
  if (last.stride != 1 || pitch < last.size || pitch > kLongestPitch) {
    return ir::gather(ir::input(buffer, dtype, footprint.span), footprint.places.size(),
                      {ir::affine_relation(footprint.places.simplified()), 1, 1, {}}, kFromBlob);
  }
  for (ir::Dim& dim : rows.dims) dim.stride /= pitch;
  rows.offset /= pitch;
  // Rounding up to the pitch may overstate the buffer's size, but the excess is never read.
  return ir::gather(ir::input(buffer, dtype, round_up(footprint.span, pitch)), rows.size(),
                    {ir::affine_relation(rows.simplified()), last.size, pitch, {{last}}},
                    kFromBlob);
}

/// Frozen memory is treated as the library's own, so it must meet the same guarantees. Booleans
/// must be 0 or 1, and integers may be coordinates, which are read 16 bytes at a time.
bool can_freeze(const Buffer& buffer, DType dtype) {
  if (dtype == boolean) return false;
  return is_floating(dtype) ? runtime::is_aligned(buffer, dtype) : address(buffer.data) % 16 == 0;
}

TermPtr borrowed(const void* data, const Shape& shape, DType dtype, const BlobOptions& options,
                 Exposure exposure) {
  if (!options.strides.empty() && options.strides.size() != shape.size()) {
    fail(kFromBlob, "the shape ", shape, " needs ", shape.rank(), " strides, but there are ",
         options.strides.size());
  }
  const Type type{.shape = shape, .device = options.device, .dtype = dtype};
  backend::Backend& runner = runtime::backend(options.device);
  if (shape.numel() == 0) return stored_term(type, runner.allocate(0));
  if (data == nullptr) fail(kFromBlob, "the pointer is null, but the shape is ", shape);
  cuda::check_location(kFromBlob, data, options.device);

  const Footprint footprint = footprint_of(shape, options.strides);
  const auto view = std::make_shared<BorrowedBuffer>();
  view->data = reinterpret_cast<void*>(address(data) - footprint.places.offset * size_of(dtype));
  view->bytes = footprint.span * size_of(dtype);
  view->device = options.device;
  view->exposure = options.frozen ? Exposure::frozen : exposure;
  if (options.owner.use_count() > 0) view->owner = runner.borrow(*view, options.owner);
  if (options.version && !options.frozen)
    view->version = std::make_shared<runtime::HostVersion>(*view, options.version,
                                                           options.version_misses_writes);
  const BufferPtr buffer =
      options.frozen && !can_freeze(*view, dtype) ? runtime::copy_of(*view, dtype) : view;
  if (footprint.places.simplified().is_identity(shape.numel())) return stored_term(type, buffer);
  return make_term(type, through_strides(buffer, dtype, footprint));
}

}  // namespace

TermPtr snapshot(const Arg& operand) {
  TermPtr term = evaluate(operand);
  Replay::check_unchanged(buffer_of(*term));
  BufferPtr fixed =
      runtime::frozen(Replay::read(buffer_of(*term), term->type.dtype), term->type.dtype);
  if (fixed == buffer_of(*term)) return term;
  const ir::Node& given = *term->value;
  return make_term(term->type, ir::input(std::move(fixed), given.dtype, given.size,
                                         given.as<ir::Input>()->edge));
}

}  // namespace detail

Lazy<Tensor> from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  return Lazy<Tensor>(detail::borrowed(data, shape, dtype, options, detail::Exposure::writable));
}

Lazy<Tensor> from_blob(const void* data, const Shape& shape, DType dtype,
                       const BlobOptions& options) {
  return Lazy<Tensor>(detail::borrowed(data, shape, dtype, options, detail::Exposure::read_only));
}

std::shared_ptr<void> to_blob(const Tensor& tensor, ExportOptions options) {
  using detail::Exposure;
  detail::BufferPtr buffer = buffer_of(tensor);
  if (tensor.numel() == 0) return nullptr;
  Exposure before = buffer->exposure == Exposure::replayed ? Exposure::replayed : Exposure::none;
  if (!options.read_only) {
    if (buffer->exposure.compare_exchange_strong(before, Exposure::writable) ||
        before == Exposure::writable) {
      detail::runtime::back_up(*buffer, before == Exposure::replayed);
      if (buffer->version) detail::runtime::HostVersion::count_write(*buffer);
    } else {
      buffer = detail::runtime::copy_of(*buffer, tensor.dtype());
    }
  }
  detail::runtime::backend(buffer->device).hand_over(*buffer);
  return {buffer, buffer->data};
}

}  // namespace espalier
