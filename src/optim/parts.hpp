// What the optimisers and their helpers share.
#pragma once

#include <string>
#include <vector>

#include "core/text.hpp"
#include "espalier/nn/reflection.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {

/// A stored tensor's buffer under another shape. No gradient flows through it.
inline Tensor with_shape(const Tensor& x, const Shape& shape) {
  return stored_tensor(buffer_of(x), shape, x.dtype());
}

/// With one axis, so that one kernel serves every shape.
inline Tensor flattened(const Tensor& x) { return with_shape(x, {x.numel()}); }

/// Unlike `grad()`, it does not compute the initial value of a frozen parameter.
inline Tensor gradient_if_any(const nn::Parameter& parameter) {
  return parameter.requires_grad() ? parameter.grad() : Tensor();
}

/// Of the parameters' gradients, each times `factor`.
Tensor total_norm(const std::vector<nn::Parameter>& params, float norm_type, double factor);

/// Whether it has a gradient that a `GradScaler` has scaled.
bool has_scaled_gradient(const nn::Parameter& parameter);
/// Not every scaled gradient is known as such, so a step with a loss scale must ask whether the
/// gradient has been clipped without one.
void mark_plainly_clipped(const nn::Parameter& parameter);
bool is_plainly_clipped(const nn::Parameter& parameter);
/// `set_grad`, but a gradient that was scaled still counts as such.
void change_gradient(const nn::Parameter& parameter, const Tensor& gradient);

/// Both clip gradients that are `scale` times their true values.
Tensor clip_by_norm(const std::vector<nn::Parameter>& params, float max_norm, float norm_type,
                    float scale);
/// With `keep_overflows`, elements that are not finite stay as they are.
void clip_by_value(const std::vector<nn::Parameter>& params, float clip_value, float scale,
                   bool keep_overflows);

template <class T>
Tensor scalar_entry(T value) {
  return Tensor(std::vector<T>{value}, Shape{});
}

/// Takes the entries of a state dict one by one, and notes what is wrong with each.
class StateReader {
 public:
  StateReader(std::string_view owner, nn::StateDict state)
      : owner_(owner), left_(std::move(state)) {}

  bool has(const std::string& name) const { return left_.contains(name); }

  /// Undefined if it does not fit.
  Tensor take(const std::string& name, const Shape& shape, DType dtype, Device device = {});
  float real(const std::string& name);
  bool flag(const std::string& name);
  /// Not negative.
  i64 count(const std::string& name);

  /// Throws unless every entry has been taken, and has fitted.
  void finish() const;

 private:
  std::string_view owner_;
  nn::StateDict left_;
  std::string faults_;
};

}  // namespace espalier::detail
