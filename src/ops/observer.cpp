// Min-max calibration, with the arithmetic of PyTorch's observers.
#include <algorithm>
#include <cmath>
#include <limits>

#include "espalier/expr/eval.hpp"
#include "espalier/ops/quantize.hpp"
#include "espalier/ops/reduce.hpp"
#include "ops/quantize.hpp"
#include "ops/rule.hpp"

namespace espalier {

using detail::fail;

void MinMaxObserver::widen_to(const detail::Arg& x) {
  constexpr std::string_view kObserver = "MinMaxObserver";
  detail::check_floating(kObserver, "the input", x.type);
  const detail::i64 size = x.type.shape.numel();
  const auto [outer, channels, inner] = per_channel()
                                            ? detail::around_axis(kObserver, x.type, axis_)
                                            : detail::AroundAxis{size, 1, 1};
  if (observed_ && channels != std::ssize(least_))
    fail(kObserver, "the input has ", channels, " channels, but an earlier one had ",
         least_.size());

  std::vector<float> least(channels), greatest(channels);
  if (size > 0) {
    const Lazy<Tensor> all(
        detail::make_term(detail::dense_like(x.type, {outer, channels, inner}), x.value));
    const Dims others = per_channel() ? Dims{0, 2} : Dims{};
    const auto [low, high] = eval(all.min(others), all.max(others));
    least = low.to_vector<float>();
    greatest = high.to_vector<float>();
  }
  for (detail::i64 i = 0; i < channels; ++i) {
    if (std::isfinite(least[i]) && std::isfinite(greatest[i])) continue;
    fail(kObserver, "the input must be finite, but runs from ", least[i], " to ", greatest[i]);
  }
  observed_ = true;
  least_.resize(channels);
  greatest_.resize(channels);
  std::ranges::transform(least_, least, least_.begin(), std::ranges::min);
  std::ranges::transform(greatest_, greatest, greatest_.begin(), std::ranges::max);
}

QParams MinMaxObserver::calculate_qparams() const {
  if (!observed_) fail("MinMaxObserver", "it has observed nothing");
  const bool symmetric =
      scheme_ == QScheme::per_tensor_symmetric || scheme_ == QScheme::per_channel_symmetric;
  const std::int64_t first = dtype_ == qint8 ? -128 : 0;
  std::vector<float> scales;
  std::vector<std::int64_t> zeros;
  for (std::size_t i = 0; i < least_.size(); ++i) {
    // Work with half of the range, because the whole range can overflow float32.
    const float half =
        symmetric ? std::max(-least_[i], greatest_[i]) : greatest_[i] / 2 - least_[i] / 2;
    const float scale = std::max(half / 127.5f, std::numeric_limits<float>::epsilon());
    scales.push_back(scale);
    zeros.push_back(first + (symmetric ? 128 : std::min(std::lrint(-least_[i] / scale), 255L)));
  }
  if (per_channel()) return {std::move(scales), std::move(zeros), axis_, dtype_};
  return {scales.front(), zeros.front(), dtype_};
}

}  // namespace espalier
