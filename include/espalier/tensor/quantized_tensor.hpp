// Real numbers stored in 8 bits: an integer q represents (q − zero point) · scale.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier {

/// The quantised dtypes: signed and unsigned 8-bit integers.
enum class QDType : std::uint8_t { qint8, quint8 };

/// `qint8` and `quint8` are short names for the values of `QDType`.
inline constexpr QDType qint8 = QDType::qint8;
inline constexpr QDType quint8 = QDType::quint8;

namespace detail {
struct QuantizationTables;
}

/// A scale and a zero point for a whole tensor, or for each index of one axis. Scales must be
/// positive and finite, and zero points in the dtype's range. A `QParams` works on any device.
class QParams {
 public:
  /// A scale of 1 and a zero point of 0, for qint8.
  QParams() : QParams(1.0, 0, qint8) {}
  /// Quantises a whole tensor with one scale and one zero point.
  QParams(double scale, std::int64_t zero_point, QDType dtype);
  /// Quantises each index of `axis` with its own scale and zero point.
  QParams(std::vector<float> scales, std::vector<std::int64_t> zero_points, int axis, QDType dtype);
  /// Takes a floating-point vector and an integer vector, and copies them to the host at once.
  QParams(const Tensor& scales, const Tensor& zero_points, int axis, QDType dtype);
  // There are no move operations, so that `tables_` is never null.
  QParams(const QParams&) = default;
  QParams& operator=(const QParams&) = default;

  /// Returns the integer type.
  QDType dtype() const { return dtype_; }
  /// The axis of the channels, or nothing for per-tensor quantisation.
  std::optional<int> axis() const { return axis_; }
  /// `scales` and `zero_points` have one element for each channel, or a single one for per-tensor
  /// quantisation.
  const std::vector<float>& scales() const;
  const std::vector<std::int64_t>& zero_points() const;

 private:
  friend struct detail::QuantizationTables;

  QDType dtype_;
  std::optional<int> axis_;
  std::shared_ptr<const detail::QuantizationTables> tables_;
};

namespace detail {

TermPtr quantized(const Arg& reals, const QParams& qparams);
TermPtr dequantized(const Arg& integers, const QParams& qparams);

}  // namespace detail

/// 8-bit integers, as a tensor or a `Lazy`, with their quantisation parameters. Every op accepts it
/// as a lazy float32 expression of the dequantised values. If both their operands are quantised,
/// `linear` and the convolutions multiply the integers directly.
template <class Integers>
class Quantized : public Lazy<detail::KindOf<Integers>> {
  using Kind = detail::KindOf<Integers>;

 public:
  Quantized() = default;

  /// `int_repr` is int8 for qint8, and uint8 for quint8.
  Quantized(Integers int_repr, const QParams& qparams)
      : Lazy<Kind>(detail::dequantized(detail::lowered(int_repr), qparams)),
        int_repr_(std::move(int_repr)),
        qparams_(qparams) {}

  /// Converts from another `Quantized`. If `Integers` is a tensor, this evaluates the integers.
  template <class Other>
  Quantized(const Quantized<Other>& other)
      : Quantized(Integers(other.int_repr()), other.qparams()) {}

  /// `int_repr` returns the integers, and `qparams` their parameters. To save a quantised tensor,
  /// save both, and pass them to the constructor later.
  const Integers& int_repr() const { return int_repr_; }
  const QParams& qparams() const { return qparams_; }
  /// Returns the lazy float32 values.
  Lazy<Kind> dequantize() const { return static_cast<const Lazy<Kind>&>(*this); }

  using Lazy<Kind>::to;
  /// Moves the integers to a device. `cpu` and `cuda` are short forms.
  Quantized<Kind> to(Device target) const { return {int_repr_.to(target), qparams_}; }
  Quantized<Kind> cpu() const { return to(Device::cpu()); }
  Quantized<Kind> cuda(int index = 0) const { return to(Device::cuda(index)); }

 private:
  Integers int_repr_;
  QParams qparams_;
};

/// `QuantizedTensor`, `QuantizedVarLenTensor` and `QuantizedSparseTensor` store their integers.
/// Assigning the result of `quantize` to one evaluates it.
using QuantizedTensor = Quantized<Tensor>;
using QuantizedVarLenTensor = Quantized<VarLenTensor>;
using QuantizedSparseTensor = Quantized<SparseTensor>;

}  // namespace espalier
