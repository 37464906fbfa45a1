#include "espalier/ops/strided.hpp"

#include "coords/resampling.hpp"
#include "ops/fold.hpp"
#include "ops/product.hpp"

namespace espalier::detail::rules {
namespace {

RulePtr convolved(std::string_view op, const Type& x, const Type& weight, const Type& bias,
                  const Type& checked, const Level& step, bool backward) {
  const Type result = moved_to(checked, *step.coord_set);
  return rule(op, result, [=, taps = step.maps->taps(backward)](Values in) {
    // If the forward convolution clipped every voxel away, its inverse has no input rows to read.
    const Value source = in[0]->size > 0 ? in[0] : constant(0, x.dtype, x.shape[1]);
    return lower_product(op, taps, result, {x, source}, {weight, in[1]}, {bias, in[2]});
  });
}

RulePtr windowed(std::string_view op, const Type& x, const Type& weight, const Type& bias,
                 Window window) {
  window.kernel = kernel_of(op, x, weight, window.dilation);
  window.check(op);
  const Type checked = check_product(op, x, weight, bias);
  return convolved(op, x, weight, bias, checked, step_down(op, *x.coord_set, window), false);
}

RulePtr pooled(const Type& x, Reduction op, Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) {
  const std::string_view name = op == Reduction::max ? "max_pool" : "avg_pool";
  const Window window{Window::Mode::sliding, kernel, stride, padding, dilation};
  window.check(name);
  const Level step = step_down(name, *x.coord_set, window);
  return reduced_groups(name, x, moved_to(x, *step.coord_set), step.maps->groups(), op);
}

}  // namespace

RulePtr conv(const Type& x, const Type& weight, const Type& bias, Int3 stride, Int3 padding,
             Int3 dilation) {
  return windowed("conv", x, weight, bias, {Window::Mode::sliding, 1, stride, padding, dilation});
}

RulePtr conv_transpose(const Type& x, const Type& weight, const Type& bias, Int3 stride,
                       Int3 padding, Int3 dilation, Int3 output_padding) {
  return windowed("conv_transpose", x, weight, bias,
                  {Window::Mode::transposed, 1, stride, padding, dilation, output_padding});
}

RulePtr inverse_conv(const Type& x, const Type& weight, const Type& bias) {
  constexpr std::string_view kOp = "inverse_conv";
  const Int3 kernel = kernel_of(kOp, x, weight, 1);
  const auto& [finer, window] = x.coord_set->parent();
  if (!finer) fail(kOp, "there is nothing to invert: no conv or pooling made these voxels");
  if (kernel != window.kernel) {
    fail(kOp, "the weight's kernel is ", kernel, ", but these voxels were made with ",
         window.kernel);
  }
  const Type checked = check_product(kOp, x, weight, bias);
  return convolved(kOp, x, weight, bias, checked, step_up(*x.coord_set), true);
}

RulePtr max_pool(const Type& x, Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) {
  return pooled(x, Reduction::max, kernel, stride, padding, dilation);
}

RulePtr avg_pool(const Type& x, Int3 kernel, Int3 stride, Int3 padding, Int3 dilation) {
  return pooled(x, Reduction::mean, kernel, stride, padding, dilation);
}

}  // namespace espalier::detail::rules
