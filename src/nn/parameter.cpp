#include "espalier/nn/parameter.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "core/text.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "ir/graph_inputs.hpp"
#include "nn/parts.hpp"
#include "runtime/devices.hpp"
#include "runtime/stowed_weight.hpp"
#include "tensor/stored.hpp"

namespace espalier {
namespace detail {

struct Cell::State {
  Type type;
  /// Exactly one of `initial`, `value` and `stowed` is defined. The first read computes one of the
  /// others under `lock`.
  Lazy<Tensor> initial;
  Tensor value;
  /// A large weight that requires no gradient, of which only the packed form need stay in memory.
  std::shared_ptr<const runtime::StowedWeight> stowed;
  LongMutex lock;
  /// The grad_fn of every value that the cell holds, so that the gradient survives an assignment.
  std::shared_ptr<Leaf> leaf;
  bool frozen = false;
  /// The epoch of the last assignment, not counting those made inside a `with_backward` function.
  u64 assigned = 0;

  /// Sets the value and the leaf, or neither if it throws. An undefined tensor keeps `initial`.
  void bind(const Tensor& tensor, std::shared_ptr<Leaf> next_leaf) {
    if (tensor.defined()) {
      constexpr i64 kLeastStowed = 1 << 14;
      const Term& term = Access::term(tensor);
      const BufferPtr& buffer = buffer_of(term);
      buffer->fixed_size = tensor.numel();
      const bool stows = !next_leaf && tensor.ndim() >= 2 && tensor.numel() >= kLeastStowed &&
                         is_floating(tensor.dtype()) && !buffer->may_change() &&
                         buffer->bytes == tensor.nbytes();
      auto handle =
          stows ? std::make_shared<const runtime::StowedWeight>(buffer, tensor.dtype()) : nullptr;
      Tensor bound = stows ? Tensor()
                           : Tensor(make_term(term.type, ir::input(buffer, term.type.dtype,
                                                                   tensor.numel(), {next_leaf})));
      Lazy<Tensor> former;
      const NoFork all_or_none;
      std::swap(value, bound);
      std::swap(stowed, handle);
      std::swap(initial, former);
    }
    // Write only on a change: a first read gets here too, and other threads read `leaf` unlocked.
    if (leaf != next_leaf) leaf = std::move(next_leaf);
  }

  void compute() {
    if (initial.defined()) bind(initial.detach().to(type.device, type.dtype), leaf);
  }
  /// Undefined if it has not been computed.
  Tensor tensor() const { return stowed ? Tensor(stored_term(type, stowed->plain())) : value; }
  /// It changes with each assignment.
  BufferPtr identity() const {
    return stowed ? stowed : value.defined() ? buffer_of(value) : nullptr;
  }
};

Cell::Cell(const Lazy<Tensor>& initial)
    : TrackedMember(sizeof(Cell)), state_(std::make_shared<State>()) {
  state_->type = dense_type(initial.shape(), {initial.dtype(), initial.device()});
  state_->initial = initial;
}

Cell::Cell(const Cell& other)
    : Methods(other), TrackedMember(other), state_(Cloning::counterpart(other.state_, [&] {
        const State& original = other.computed();
        auto copy = std::make_shared<State>();
        copy->type = original.type;
        copy->frozen = original.frozen;
        copy->bind(original.tensor().detach().clone(),
                   original.leaf ? std::make_shared<Leaf>(other.device(), other.dtype()) : nullptr);
        return copy;
      })) {}

Cell::State& Cell::state() const {
  if (!state_) fail("Parameter", "it is undefined: absent from its module, or moved from");
  return *state_;
}

const Type& Cell::type() const { return state().type; }

Cell::State& Cell::computed() const {
  State& cell = state();
  const std::lock_guard guard(cell.lock);
  cell.compute();
  if (ir::GraphInputs::capturing != nullptr) {
    ir::GraphInputs::capturing->checks.try_emplace(
        &cell, [self = state_, seen = cell.identity()] { return self->identity() == seen; });
  }
  return cell;
}

Arg Cell::lower() const {
  if (Replay::is_active()) return {type(), Access::term(value()).value};
  const State& cell = computed();
  return {cell.type, cell.stowed ? runtime::plain_value(cell.stowed, dtype())
                                 : Access::term(cell.value).value};
}

Tensor Cell::value() const {
  const State& cell = computed();
  Tensor tensor = cell.tensor();
  if (!Replay::is_active()) return tensor;
  const Value& current = Access::term(tensor).value;
  Value seen = Replay::parameter(state_, current, cell.assigned);
  if (seen->dtype != dtype() || seen->as<ir::Input>()->buffer->device != device()) {
    fail("checkpoint", "a parameter was cast or moved between the forward and the backward pass");
  }
  return Tensor(make_term(cell.type, std::move(seen)));
}

void Cell::assign(const Tensor& value) const {
  if (value.shape() != shape() || value.dtype() != dtype() || value.device() != device()) {
    fail("assign", "the parameter is ", dtype(), ' ', shape(), " on ", device(),
         ", but the new value is ", value.dtype(), ' ', value.shape(), " on ", value.device());
  }
  if (Replay::is_replaying())
    return Replay::assign(state_, ir::input(buffer_of(value), dtype(), numel(), {state().leaf}));
  state().bind(value, state().leaf);
  if (!Replay::is_deriving()) state().assigned = Buffer::epochs;
}

void Cell::initialize(const Lazy<Tensor>& initial) const {
  if (initial.shape() != shape()) {
    fail("initialize", "the parameter is ", shape(), ", but the new value is ", initial.shape());
  }
  state().initial = initial;
  state().value = {};
  state().stowed = nullptr;
  state().assigned = Buffer::epochs;
}

void Cell::convert(TensorOptions options) const {
  State& cell = state();
  runtime::backend(options.device);
  if (options.dtype == dtype() && options.device == device()) return;
  const Tensor value =
      cell.initial.defined() ? Tensor() : converted(cell.tensor().detach(), options);
  auto leaf = cell.leaf ? std::make_shared<Leaf>(options.device, options.dtype) : nullptr;
  if (leaf) {
    std::unique_lock lock(Leaf::gradients_mutex);
    const BufferPtr gradient = cell.leaf->gradient;
    leaf->gradient_is_scaled = cell.leaf->gradient_is_scaled;
    leaf->clipped_as_unscaled = cell.leaf->clipped_as_unscaled;
    lock.unlock();
    if (gradient)
      leaf->gradient = buffer_of(converted(stored_tensor(gradient, shape(), dtype()), options));
  }
  if (!value.defined() && options.dtype != dtype()) {
    // Round to the old dtype first, so that the value does not depend on when it is first read.
    cell.initial = cast(cast(cell.initial, dtype()), options.dtype);
  }
  cell.bind(value, std::move(leaf));
  cell.type = dense_type(shape(), options);
}

const Cell& Cell::requires_grad_(bool wanted) const {
  State& cell = state();
  if (wanted && !is_floating(dtype()))
    fail("requires_grad_", "the dtype must be floating-point, but is ", dtype());
  if (wanted != requires_grad())
    cell.bind(cell.tensor(), wanted ? std::make_shared<Leaf>(device(), dtype()) : nullptr);
  cell.frozen = !wanted;
  return *this;
}

bool Cell::requires_grad() const { return state().leaf != nullptr; }

bool Cell::is_frozen() const { return state().frozen; }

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

double kaiming_deviation(const char* op, const Parameter& weight, KaimingOptions options) {
  const Fans fans = fans_of(op, weight);
  const double slope = options.negative_slope;
  return std::sqrt(2 / (1 + slope * slope) / (options.mode == Fan::in ? fans.in : fans.out));
}

/// The inverse error function: Winitzki's approximation, refined by two Newton steps.
constexpr detail::ScalarOp kInverseErf = detail::internal_op(
    "erfinv", detail::Typing::floating,
    [](auto p) {
      const auto w = log(1 - p * p);
      const auto t = 4.3307467f + 0.5f * w;
      const auto newton = [=](auto root) {
        return root - (erf(root) - abs(p)) * 0.88622693f * exp(root * root);
      };
      const auto root = newton(newton(sqrt(abs(sqrt(t * t - w / 0.147f) - t))));
      return where(p < 0, -root, root);
    },
    detail::kNoDerivatives);

}  // namespace

void constant(const Parameter& parameter, float value) {
  parameter.initialize(full(parameter.shape(), value));
}

void zeros(const Parameter& parameter) { constant(parameter, 0); }

void ones(const Parameter& parameter) { constant(parameter, 1); }

void uniform(const Parameter& parameter, float low, float high, Generator& generator) {
  parameter.initialize(rand(parameter.shape(), {}, generator) * (high - low) + low);
}

void normal(const Parameter& parameter, float mean, float deviation, Generator& generator) {
  parameter.initialize(randn(parameter.shape(), {}, generator) * deviation + mean);
}

void trunc_normal(const Parameter& parameter, float mean, float deviation, float low, float high,
                  Generator& generator) {
  if (!(deviation > 0 && low < high)) {
    detail::fail("trunc_normal", "it needs a positive deviation and low < high, but has ",
                 deviation, ", ", low, " and ", high);
  }
  // Nearer to ±1 than this, float32's error function is too flat to invert.
  constexpr double kFarthest = 1 - 0x1p-20;
  const double scale = std::sqrt(2.0) * deviation;
  const auto level = [&](double x) {
    return std::clamp(std::erf((x - mean) / scale), -kFarthest, kFarthest);
  };
  const auto levels =
      rand(parameter.shape(), {}, generator) * (level(high) - level(low)) + level(low);
  parameter.initialize(clamp(detail::elementwise(kInverseErf, levels) * scale + mean, low, high));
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

void kaiming_uniform(const Parameter& weight, KaimingOptions options, Generator& generator) {
  const double bound = std::sqrt(3.0) * kaiming_deviation("kaiming_uniform", weight, options);
  uniform(weight, -bound, bound, generator);
}

void kaiming_normal(const Parameter& weight, KaimingOptions options, Generator& generator) {
  normal(weight, 0, kaiming_deviation("kaiming_normal", weight, options), generator);
}

}  // namespace nn::init
}  // namespace espalier
