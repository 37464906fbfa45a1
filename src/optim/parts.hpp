// What the optimisers and their helpers share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "espalier/expr/eval.hpp"
#include "espalier/nn/reflection.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {

/// Views a tensor's buffer with another shape. No gradient flows through the result.
inline Tensor with_shape(const Tensor& x, const Shape& shape) {
  return stored_tensor(buffer_of(x), shape, x.dtype());
}

/// Views a tensor with one axis, so that one kernel serves parameters of every shape.
inline Tensor flattened(const Tensor& x) { return with_shape(x, {x.numel()}); }

/// Returns the gradient, if any. Unlike `grad()`, it does not compute a frozen parameter's value.
inline Tensor gradient_if_any(const nn::Parameter& parameter) {
  return parameter.requires_grad() ? parameter.grad() : Tensor();
}

/// Collects a statement for each parameter, so that a GPU can run many of them in one launch.
class ParameterBatch {
 public:
  using Take = std::function<void(std::vector<Tensor>)>;

  /// `take` is given the results, by this call, a later one or `finish`.
  void add(const std::vector<Lazy<Tensor>>& wanted, Take take);
  void finish();

 private:
  std::vector<std::vector<Lazy<Tensor>>> statements_;
  std::vector<Take> takers_;
  i64 bytes_ = 0;
};

/// Returns the norm of all the parameters' gradients, each multiplied by `factor`.
Tensor total_norm(const std::vector<nn::Parameter>& params, float norm_type, double factor);

/// Whether the parameter's gradient came from a loss that a `GradScaler` scaled.
bool has_scaled_gradient(const nn::Parameter& parameter);
/// These record and test that a gradient was clipped as if it had no loss scale. The clipping
/// functions cannot detect a loss that was scaled by hand, so a step with a `loss_scale` checks
/// this.
void mark_plainly_clipped(const nn::Parameter& parameter);
bool is_plainly_clipped(const nn::Parameter& parameter);
/// Like `set_grad`, but a gradient that was marked as scaled stays so.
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

/// Takes the entries of a state dict one by one, and collects their faults for `finish`.
class StateReader {
 public:
  StateReader(std::string_view owner, nn::StateDict state)
      : owner_(owner), left_(std::move(state)) {}

  bool has(const std::string& name) const { return left_.contains(name); }

  /// Removes and returns an entry, or an undefined tensor if it is missing or does not match.
  Tensor take(const std::string& name, const Shape& shape, DType dtype, Device device = {});
  float real(const std::string& name);
  bool flag(const std::string& name);
  /// Takes an int64 entry, which must not be negative.
  i64 count(const std::string& name);

  /// Throws if any entry was faulty, or was never taken.
  void finish() const;

 private:
  std::string_view owner_;
  nn::StateDict left_;
  std::string faults_;
};

}  // namespace espalier::detail
