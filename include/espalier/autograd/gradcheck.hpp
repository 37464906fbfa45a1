// Checking a function's gradients against finite differences.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "espalier/tensor/tensor.hpp"

namespace espalier {

/// The options of `gradcheck`.
struct GradcheckOptions {
  /// The finite-difference step, as a fraction of the element or of 1, whichever is larger. The
  /// default suits float32.
  double eps = 1e-3;
  /// A gradient may differ from the slope by `atol` + `rtol` · |slope|, and by the rounding of the
  /// result. If all of an input's gradient is below 1, `atol` is scaled down with it.
  double atol = 1e-3, rtol = 1e-2;
  /// The largest number of elements of each input that are perturbed. They are spread evenly.
  std::int64_t max_elements = 64;
  /// Whether a difference throws an `Error` that names it, or only makes the result false.
  bool raise_exception = true;
};

/// Compares the gradient of a fixed random combination of `function`'s results with central
/// differences, for each float32 input. Integer inputs are passed as they are. The function must
/// give the same result each time, and should be smooth near the inputs. If rounding hides a
/// gradient, as it does for the mean of many elements, the check throws whatever the options.
bool gradcheck(const std::function<Lazy<Tensor>(const std::vector<Tensor>&)>& function,
               const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

}  // namespace espalier
