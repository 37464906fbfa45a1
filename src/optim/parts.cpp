#include "optim/parts.hpp"

#include "autograd/tape/grad_fns.hpp"

namespace espalier::detail {
namespace {

/// The parameter must require gradients.
Leaf& leaf_of_parameter(const nn::Parameter& parameter) {
  return static_cast<Leaf&>(*Access::term(parameter.value()).value->as<ir::Input>()->edge.grad_fn);
}

}  // namespace

bool has_scaled_gradient(const nn::Parameter& parameter) {
  if (!parameter.requires_grad()) return false;
  const Leaf& leaf = leaf_of_parameter(parameter);
  const std::lock_guard lock(Leaf::gradients_mutex);
  return leaf.gradient_is_scaled;
}

void mark_plainly_clipped(const nn::Parameter& parameter) {
  if (!parameter.requires_grad()) return;
  Leaf& leaf = leaf_of_parameter(parameter);
  const std::lock_guard lock(Leaf::gradients_mutex);
  leaf.clipped_as_unscaled = leaf.gradient != nullptr;
}

bool is_plainly_clipped(const nn::Parameter& parameter) {
  if (!parameter.requires_grad()) return false;
  const Leaf& leaf = leaf_of_parameter(parameter);
  const std::lock_guard lock(Leaf::gradients_mutex);
  return leaf.clipped_as_unscaled;
}

void ParameterBatch::add(const std::vector<Lazy<Tensor>>& wanted, Take take) {
  // A batch's results exist beside the tensors that they replace, so this bounds the extra memory.
  // It is about 100 microseconds of an H100's work, beside which a launch is nothing.
  constexpr i64 kMostBytes = 128 << 20;
  statements_.push_back(wanted);
  takers_.push_back(std::move(take));
  for (const Lazy<Tensor>& result : wanted)
    bytes_ += result.shape().numel() * i64(size_of(result.dtype()));
  if (bytes_ >= kMostBytes || !wanted.front().device().is_cuda()) finish();
}

void ParameterBatch::finish() {
  if (statements_.empty()) return;
  std::vector<std::vector<Arg>> operands;
  operands.reserve(statements_.size());
  for (const auto& wanted : statements_) operands.push_back(lower_all(wanted, "eval"));
  const std::vector<std::vector<TermPtr>> results = evaluate_each(operands);
  operands.clear();
  statements_.clear();
  for (std::size_t i = 0; i < results.size(); ++i)
    takers_[i](std::vector<Tensor>(results[i].begin(), results[i].end()));
  takers_.clear();
  bytes_ = 0;
}

void change_gradient(const nn::Parameter& parameter, const Tensor& gradient) {
  Leaf& leaf = leaf_of_parameter(parameter);
  BufferPtr buffer = buffer_of(gradient);
  const std::lock_guard lock(Leaf::gradients_mutex);
  leaf.gradient.swap(buffer);
}

Tensor StateReader::take(const std::string& name, const Shape& shape, DType dtype, Device device) {
  const auto entry = left_.extract(name);
  if (entry.empty() || !entry.mapped().defined()) {
    faults_ += str("\n  missing: ", name);
    return {};
  }
  const Tensor& given = entry.mapped();
  if (given.shape() == shape && given.dtype() == dtype) return given.detach().to(device);
  faults_ += str("\n  misshapen: ", name, " is ", given.dtype(), ' ', given.shape(), ", not ",
                 dtype, ' ', shape);
  return {};
}

float StateReader::real(const std::string& name) {
  const Tensor entry = take(name, {}, float32);
  return entry.defined() ? entry.item() : 0;
}

bool StateReader::flag(const std::string& name) {
  const Tensor entry = take(name, {}, boolean);
  return entry.defined() && entry.item<bool>();
}

i64 StateReader::count(const std::string& name) {
  const Tensor entry = take(name, {}, int64);
  const i64 value = entry.defined() ? entry.item<i64>() : 0;
  if (value < 0) faults_ += str("\n  negative: ", name, " is ", value);
  return value;
}

void StateReader::finish() const {
  std::string lines = faults_;
  for (const auto& entry : left_) lines += str("\n  extra: ", entry.first);
  if (lines.empty()) return;
  fail("load_state_dict", "the state does not fit the ", owner_, ", which is unchanged", lines);
}

}  // namespace espalier::detail
