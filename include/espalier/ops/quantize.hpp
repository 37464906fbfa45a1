// Quantising to 8 bits, dequantising, and choosing the scales.
#pragma once

#include <cstdint>
#include <vector>

#include "espalier/expr/expr.hpp"
#include "espalier/tensor/quantized_tensor.hpp"

namespace espalier {

/// Quantises a floating-point tensor: it rounds `x` / scale half to even, adds the zero point and
/// saturates. NaN gives the zero point. There is no derivative, so it throws if `x` requires a
/// gradient.
///
/// The result is lazy. Assign a weight to a `QuantizedTensor` to store its integers, or it is
/// quantised and packed again at each use.
template <Expression X>
auto quantize(const X& x, const QParams& qparams) {
  using Integers = Lazy<detail::KindOf<X>>;
  return Quantized<Integers>(Integers(detail::quantized(detail::lowered(x), qparams)), qparams);
}

/// Calls `quantize` with one scale and one zero point, like `torch.quantize_per_tensor`.
template <Expression X>
auto quantize_per_tensor(const X& x, double scale, std::int64_t zero_point, QDType dtype) {
  return quantize(x, {scale, zero_point, dtype});
}

/// Calls `quantize` with a scale and a zero point for each index of `axis`, like
/// `torch.quantize_per_channel`. Throws unless there are as many as that axis has entries.
template <Expression X>
auto quantize_per_channel(const X& x, const Tensor& scales, const Tensor& zero_points, int axis,
                          QDType dtype) {
  return quantize(x, {scales, zero_points, axis, dtype});
}

/// Returns the lazy float32 values of a quantised tensor. Ops do this implicitly.
template <class Integers>
auto dequantize(const Quantized<Integers>& x) {
  return x.dequantize();
}

/// How scales are chosen: one for the tensor or one for each channel. A symmetric scheme puts zero
/// in the middle of the integer range, and an affine one uses the whole range.
enum class QScheme : std::uint8_t {
  per_tensor_affine,
  per_tensor_symmetric,
  per_channel_affine,
  per_channel_symmetric,
};

/// Calibrates quantisation. It finds the smallest scales that cover zero and every value that it
/// has observed.
class MinMaxObserver {
 public:
  /// `axis` is the channel axis of a per-channel scheme.
  explicit MinMaxObserver(QDType dtype = quint8, QScheme scheme = QScheme::per_tensor_affine,
                          int axis = 0)
      : dtype_(dtype), scheme_(scheme), axis_(axis) {}

  /// Evaluates the minimum and the maximum of `x`, waits for them, and widens the observed range.
  /// Throws unless `x` is floating-point and finite, and has as many channels as earlier inputs.
  template <Expression X>
  MinMaxObserver& observe(const X& x) {
    widen_to(detail::lowered(x));
    return *this;
  }

  /// Returns the scales and zero points for the observed range. Throws if nothing has been
  /// observed.
  QParams calculate_qparams() const;

 private:
  bool per_channel() const { return scheme_ >= QScheme::per_channel_affine; }
  void widen_to(const detail::Arg& x);

  QDType dtype_;
  QScheme scheme_;
  int axis_;
  bool observed_ = false;
  std::vector<float> least_, greatest_;
};

/// Calibrates a `MinMaxObserver` on `x` alone, which waits for the device, and quantises with its
/// scales.
template <Expression X>
auto quantize(const X& x, QDType dtype, QScheme scheme = QScheme::per_tensor_affine, int axis = 0) {
  return quantize(x, MinMaxObserver(dtype, scheme, axis).observe(x).calculate_qparams());
}

}  // namespace espalier
