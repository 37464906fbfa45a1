#include "espalier/autograd/gradcheck.hpp"

#include <cmath>

#include "core/text.hpp"
#include "espalier/autograd.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/random.hpp"

namespace espalier {
namespace {

using CheckedFunction = std::function<Lazy<Tensor>(const std::vector<Tensor>&)>;

struct Slope {
  double value = 0;
  /// What the rounding of the function's results may have added.
  double noise = 0;
};

/// The slope of `weights` · `function` along one element of one input.
Slope slope_along(const CheckedFunction& function, std::vector<Tensor> inputs, std::size_t input,
                  std::int64_t element, const std::vector<float>& weights, double eps) {
  const NoGrad plain;
  const Tensor original = inputs[input];
  std::vector<float> values = original.to_vector<float>();
  const double centre = values[element], step = eps * std::max(std::abs(centre), 1.0);
  const auto at = [&](float value) {
    values[element] = value;
    inputs[input] = Tensor(values, original.shape()).to(original.device());
    return function(inputs).to_vector<float>();
  };
  const auto low = float(centre - step), high = float(centre + step);
  const std::vector<float> below = at(low), above = at(high);
  Slope slope;
  const bool unchanged = above == below;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double rounding = std::abs(weights[i] * above[i]) * 0x1p-22 / (high - low);
    // Rounding may have hidden the whole step, in any one result.
    if (unchanged) slope.noise = std::max(slope.noise, rounding);
    if (above[i] == below[i]) continue;
    slope.value += weights[i] * (double{above[i]} - below[i]) / (high - low);
    slope.noise += rounding;
  }
  return slope;
}

}  // namespace

bool gradcheck(const CheckedFunction& function, const std::vector<Tensor>& inputs,
               const GradcheckOptions& options) {
  using detail::fail;
  constexpr std::string_view kOp = "gradcheck";
  if (!(options.eps > 0) || options.max_elements < 1)
    fail(kOp, "eps and max_elements must be positive, but are ", options.eps, " and ",
         options.max_elements);
  const EnableGrad tracking;
  std::vector<Tensor> given, leaves;
  for (const Tensor& input : inputs) {
    given.push_back(input.detach());
    if (!is_floating(input.dtype())) continue;
    if (input.dtype() != float32)
      fail(kOp, "input ", given.size() - 1, " is ", input.dtype(),
           ", but differences need float32");
    leaves.push_back(given.back().requires_grad_());
  }
  if (leaves.empty()) fail(kOp, "no input is float32");
  const Tensor result = function(given);
  Generator generator(1);
  const Tensor weights = rand(result.shape(), result.device(), generator) + 0.5f;
  const std::vector<Tensor> gradients = result.requires_grad()
                                            ? grad(result, leaves, weights, {.allow_unused = true})
                                            : std::vector<Tensor>(leaves.size());
  const std::vector<float> combination = weights.to_vector<float>();

  auto next = gradients.begin();
  for (std::size_t input = 0; input < given.size(); ++input) {
    if (!is_floating(given[input].dtype())) continue;
    const std::int64_t size = given[input].numel(), count = std::min(size, options.max_elements);
    const std::vector<float> found =
        next->defined() ? next->to_vector<float>() : std::vector<float>(size);
    ++next;
    std::vector<std::pair<std::int64_t, Slope>> slopes;
    double largest = 0, noise = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      // The offset keeps the elements from all falling in one column.
      const std::int64_t element = i * size / count + i % (size / count);
      const Slope slope = slope_along(function, given, input, element, combination, options.eps);
      slopes.emplace_back(element, slope);
      largest = std::max({largest, std::abs(slope.value), std::abs(double{found[element]})});
      noise = std::max(noise, slope.noise);
    }
    for (const auto& [element, slope] : slopes) {
      if (std::abs(found[element] - slope.value) <=
          options.atol * std::min(largest, 1.) + options.rtol * std::abs(slope.value) + slope.noise)
        continue;
      if (!options.raise_exception) return false;
      fail(kOp, "element ", element, " of input ", input, " has the gradient ", found[element],
           ", but differences give ", slope.value);
    }
    const bool is_zero = std::ranges::all_of(found, [](float value) { return value == 0; });
    if (!is_zero && noise > largest / 8) {
      fail(kOp, "the gradient of input ", input, ", about ", largest,
           ", is lost in the rounding of "
           "the result: check the terms before they are summed, or give fewer elements or a larger "
           "eps");
    }
  }
  return true;
}

}  // namespace espalier
