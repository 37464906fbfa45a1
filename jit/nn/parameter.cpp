#include "espalier/nn/parameter.hpp"

#include <cmath>
#include <mutex>

#include "core/text.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "nn/parts.hpp"
#include "runtime/devices.hpp"

namespace espalier {
namespace detail {

struct Cell::State {
  Type type;
  /// Exactly one of these is defined. The first reader computes the value, under the lock.
  Lazy<Tensor> initial;
  Tensor value;
  std::mutex lock;
};

Cell::Cell(const Lazy<Tensor>& initial) : state_(std::make_shared<State>()) {
  state_->type = dense_type(initial.shape(), {initial.dtype(), initial.device()});
  state_->initial = initial;
}

Cell::State& Cell::state() const {
  if (!state_) fail("Parameter", "it is undefined: absent from its module, or moved from");
  return *state_;
}

const Type& Cell::type() const { return state().type; }

Arg Cell::lower() const { return {type(), Access::term(value()).value}; }

Tensor Cell::value() const {
  State& cell = state();
  const std::lock_guard guard(cell.lock);
  if (cell.initial.defined()) {
    cell.value = cell.initial.to(device(), dtype());
    cell.initial = {};
  }
  return cell.value;
}

void Cell::assign(const Tensor& value) const {
  if (value.shape() != shape() || value.dtype() != dtype() || value.device() != device()) {
    fail("assign", "the parameter is ", dtype(), ' ', shape(), " on ", device(),
         ", but the new value is ", value.dtype(), ' ', value.shape(), " on ", value.device());
  }
  state().initial = {};
  state().value = value;
}

void Cell::initialize(const Lazy<Tensor>& initial) const {
  if (initial.shape() != shape()) {
    fail("initialize", "the parameter is ", shape(), ", but the new value is ", initial.shape());
  }
  state().initial = initial;
  state().value = {};
}

void Cell::convert(TensorOptions options) const {
  State& cell = state();
  backend(options.device);
  if (cell.value.defined()) {
    cell.value = converted(cell.value, options);
  } else if (options.dtype != dtype()) {
    // So that rounding does not depend on when the value is first read.
    cell.initial = cast(cast(cell.initial, dtype()), options.dtype);
  }
  cell.type = dense_type(shape(), options);
}

// The cast is done on a GPU if either side is one, so that loading needs no host compiler.
Tensor converted(const Tensor& tensor, TensorOptions options) {
  const Tensor source = options.device.is_cuda() ? tensor.to(options.device) : tensor;
  return source.to(options.device, options.dtype);
}

}  // namespace detail

namespace nn::init {
namespace {

struct Fans {
  double in, out;
};

Fans fans_of(const char* op, const Parameter& weight) {
  const Shape shape = weight.shape();
  if (shape.rank() < 2) detail::fail(op, "a weight has two axes or more, but this is ", shape);
  return {double(shape.slice(1).numel()), double(shape.with(-1, 1).numel())};
}

}  // namespace

void constant(const Parameter& parameter, float value) {
  parameter.initialize(full(parameter.shape(), value));
}

void zeros(const Parameter& parameter) { constant(parameter, 0); }

void uniform(const Parameter& parameter, float low, float high, Generator& generator) {
  parameter.initialize(rand(parameter.shape(), {}, generator) * (high - low) + low);
}

void normal(const Parameter& parameter, float mean, float deviation, Generator& generator) {
  parameter.initialize(randn(parameter.shape(), {}, generator) * deviation + mean);
}

void fan_in_uniform(const Parameter& weight, Generator& generator) {
  const double bound = 1 / std::sqrt(fans_of("fan_in_uniform", weight).in);
  uniform(weight, -bound, bound, generator);
}

void xavier_uniform(const Parameter& weight, Generator& generator) {
  const Fans fans = fans_of("xavier_uniform", weight);
  const double bound = std::sqrt(6 / (fans.in + fans.out));
  uniform(weight, -bound, bound, generator);
}

}  // namespace nn::init
}  // namespace espalier
