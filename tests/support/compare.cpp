#include "support/compare.hpp"

#include <cmath>
#include <cstddef>
#include <sstream>

#include "oracle/formats.hpp"
#include "support/samples.hpp"

namespace {

template <class... Parts>
Verdict fault(const Parts&... parts) {
  std::ostringstream text;
  text.precision(10);
  (text << ... << parts);
  return {text.str()};
}

double typical_size(const oracle::Array& x) {
  double squares = 0, count = 0;
  for (const double value : x.values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

bool acceptable(double got, double want, double typical, const Precision& precision) {
  if (is_floating(precision.dtype) && precision.signed_zeros && got == 0 && want == 0) {
    return std::signbit(got) == std::signbit(want);
  }
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  const double slack =
      precision.relative * std::abs(want) + precision.absolute + precision.of_typical * typical;
  // An integer answer is taken as it is: rounding would hide one that is out of range.
  const auto stored = [&](double value) {
    return is_floating(precision.dtype) ? oracle::rounded(value, precision.dtype) : value;
  };
  return stored(want - slack) <= got && got <= stored(want + slack);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
  return out << (verdict ? "as expected" : verdict.fault);
}

Verdict tensor_agrees(const es::Tensor& got, const oracle::Array& want,
                      const Precision& precision) {
  if (got.dtype() != precision.dtype) return fault(got.dtype(), ", not ", precision.dtype);
  if (got.shape() != want.shape) return fault(got.shape(), ", not ", es::Shape(want.shape));

  constexpr int kShown = 6;
  const oracle::Array found = download(got);
  // Exact answers may be so large that their mean square is infinite.
  const double typical = precision.of_typical == 0 ? 0 : typical_size(want);
  std::string examples;
  int wrong = 0;
  for (std::size_t i = 0; i < want.values.size(); ++i) {
    if (acceptable(found.values[i], want.values[i], typical, precision)) continue;
    if (wrong++ >= kShown) continue;
    examples += fault("\nelement ", i, " is ", found.values[i], ", not ", want.values[i]).fault;
  }
  return wrong == 0 ? Verdict{} : fault(wrong, " wrong in ", got.shape(), examples);
}

Verdict same_bits(const es::Tensor& a, const es::Tensor& b) {
  return tensor_agrees(a, download(b), exactly(b.dtype()));
}
