#include "ops/quantize.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/quantize.hpp"
#include "ops/rule.hpp"
#include "runtime/devices.hpp"

namespace espalier {
namespace detail {

struct QuantizationTables {
  std::vector<float> scales;
  std::vector<i64> zero_points;
  /// The scales and the int32 zero points, by device.
  Memo<int, std::array<BufferPtr, 2>> uploaded;

  static const std::array<BufferPtr, 2>& on(Device device, const QParams& qparams) {
    const QuantizationTables& tables = *qparams.tables_;
    return tables.uploaded.get(device.is_cuda() ? device.index() : -1, [&] {
      const std::vector<int> zeros(tables.zero_points.begin(), tables.zero_points.end());
      return std::array{runtime::upload(device, tables.scales), runtime::upload(device, zeros)};
    });
  }
};

namespace {

/// This needs no clamp, because the conversion to 8 bits saturates.
constexpr ScalarOp kQuantize = internal_op(
    "quantize", Typing::floating,
    [](auto x, auto y, auto z) { return where(x == x, round(x / y) + z, z); }, kNoDerivatives);

DType stored_as(QDType dtype) { return dtype == qint8 ? int8 : uint8; }

std::shared_ptr<const QuantizationTables> checked_tables(std::vector<float> scales,
                                                         std::vector<i64> zeros, QDType dtype) {
  if (scales.size() != zeros.size()) {
    fail("quantize", "there must be a zero point for each scale, but there are ", zeros.size(),
         " for ", scales.size());
  }
  const i64 least = dtype == qint8 ? -128 : 0;
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const auto place = [&] { return scales.size() > 1 ? str(" in channel ", i) : ""; };
    if (!std::isfinite(scales[i]) || scales[i] <= 0) {
      fail("quantize", "a scale must be positive and finite in float32, but is ", scales[i],
           place());
    }
    if (zeros[i] < least || zeros[i] > least + 255) {
      fail("quantize", "a zero point of ", dtype == qint8 ? "qint8" : "quint8", " must be from ",
           least, " to ", least + 255, ", but is ", zeros[i], place());
    }
  }
  auto tables = std::make_shared<QuantizationTables>();
  tables->scales = std::move(scales);
  tables->zero_points = std::move(zeros);
  return tables;
}

template <class T>
std::vector<T> listed_channels(std::string_view name, const Tensor& tensor) {
  constexpr bool kReal = std::is_floating_point_v<T>;
  if (tensor.ndim() != 1 || is_floating(tensor.dtype()) != kReal) {
    fail("quantize", name, " must be a vector of ", kReal ? "reals" : "integers", ", but are ",
         tensor.dtype(), " ", tensor.shape());
  }
  return tensor.to_vector<T>();
}

/// Applies `op` to each element of `x`, with that element's scale and zero point.
TermPtr with_qparams(const ScalarOp& op, const Arg& x, const QParams& qparams, DType dtype) {
  Type result = x.type;
  result.dtype = dtype;
  const i64 size = result.shape.numel();
  const std::optional<int> axis = qparams.axis();
  const AroundAxis view = axis ? around_axis(op.name, x.type, *axis) : AroundAxis{size, 1, 1};
  if (view.channels != std::ssize(qparams.scales())) {
    fail(op.name, "the axis ", axis.value_or(0), " of ", x.type.shape, " has ", view.channels,
         " channels, but there are ", qparams.scales().size(), " scales");
  }
  if (size == 0) return make_term(result, ir::input(nullptr, dtype, 0));

  const auto spread = [&](int table, DType its_dtype) {
    const BufferPtr& buffer = QuantizationTables::on(x.type.device, qparams)[table];
    const Value row =
        along_rows(ir::input(buffer, its_dtype, view.channels), view.channels, view.inner);
    return view.outer == 1 ? row : in_every_row(row, view.outer, row->size);
  };
  // If all channels have one zero point, pass it as a scalar, so that a GEMM can see if it is 0.
  const std::vector<i64>& zeros = qparams.zero_points();
  const bool shared = std::ranges::adjacent_find(zeros, std::not_equal_to()) == zeros.end();
  Source scale = view.channels == 1 ? Source(qparams.scales().front()) : spread(0, float32);
  Source zero = shared ? whole(zeros.front()) : spread(1, int32);
  return make_term(result, ir::map(op, {float32, dtype, size, op.name}, x.value, std::move(scale),
                                   std::move(zero)));
}

}  // namespace

AroundAxis around_axis(std::string_view op, const Type& x, int axis) {
  const int at = x.coord_set != nullptr ? axis_within_rows(op, x, axis) : axis_of(op, x, axis);
  AroundAxis view{1, x.shape[at], 1};
  for (int i = 0; i < x.shape.rank(); ++i) {
    if (i != at) (i < at ? view.outer : view.inner) *= x.shape[i];
  }
  check_width(op, x, view.outer == 1 ? view.inner : view.channels * view.inner);
  return view;
}

TermPtr quantized(const Arg& reals, const QParams& qparams) {
  check_floating("quantize", "the input", reals.type);
  if (ir::is_tracked(reals.value)) {
    fail("quantize",
         "it has no derivative, but the input requires a gradient: detach it, or use NoGrad");
  }
  return with_qparams(kQuantize, reals, qparams, stored_as(qparams.dtype()));
}

TermPtr dequantized(const Arg& integers, const QParams& qparams) {
  if (const DType stored = stored_as(qparams.dtype()); integers.type.dtype != stored) {
    fail("dequantize", "the integers must be ", stored, " like their zero points, but are ",
         integers.type.dtype);
  }
  return with_qparams(passes::dequantize, integers, qparams, float32);
}

}  // namespace detail

QParams::QParams(double scale, std::int64_t zero_point, QDType dtype)
    : dtype_(dtype),
      tables_(detail::checked_tables({static_cast<float>(scale)}, {zero_point}, dtype)) {}

QParams::QParams(std::vector<float> scales, std::vector<std::int64_t> zero_points, int axis,
                 QDType dtype)
    : dtype_(dtype),
      axis_(axis),
      tables_(detail::checked_tables(std::move(scales), std::move(zero_points), dtype)) {}

QParams::QParams(const Tensor& scales, const Tensor& zero_points, int axis, QDType dtype)
    : QParams(detail::listed_channels<float>("the scales", scales),
              detail::listed_channels<std::int64_t>("the zero points", zero_points), axis, dtype) {}

const std::vector<float>& QParams::scales() const { return tables_->scales; }
const std::vector<std::int64_t>& QParams::zero_points() const { return tables_->zero_points; }

}  // namespace espalier
