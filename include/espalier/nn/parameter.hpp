// The tensors that a module keeps.
#pragma once

#include <memory>

#include "espalier/nn/tracked_member.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/random.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {
namespace detail {

/// A shared place that holds a tensor, and stands for it in expressions. An expression keeps the
/// tensor that it was built with. Threads may read a cell together, but not while one rebinds it.
class Cell : public Methods<Cell, Tensor, Tensor::Lookup>, public TrackedMember {
 public:
  /// Undefined, as an absent bias is.
  Cell() : TrackedMember(sizeof(Cell)) {}
  /// `initial` is not computed until it is first read, so one that is loaded over costs nothing.
  explicit Cell(const Lazy<Tensor>& initial);

  bool defined() const { return state_ != nullptr; }
  Tensor value() const;

  /// Rebinds this and all its copies. The shape, the dtype and the device must stay as they are.
  void assign(const Tensor& value) const;
  /// Likewise, but `initial` waits until it is first read, and is then cast and moved to suit.
  void initialize(const Lazy<Tensor>& initial) const;
  /// Casts and moves the tensor, for this and all its copies.
  void convert(TensorOptions options) const;

  /// For this and all its copies. A new parameter requires none, so that inference saves nothing,
  /// until this is called or an optimiser is given it.
  const Cell& requires_grad_(bool wanted = true) const;
  bool requires_grad() const;
  /// Whether `requires_grad_(false)` was called last. Optimisers leave such a parameter alone.
  bool is_frozen() const;

  /// Whether one is a copy of the other.
  bool is(const Cell& other) const { return state_ == other.state_; }

  /// For a bias or a gain, which may be undefined.
  operator Handle() const { return defined() ? Handle(value()) : Handle(); }

 private:
  friend struct Access;
  struct State;

  State& state() const;
  const Type& type() const;
  Arg lower() const;

  std::shared_ptr<State> state_;
};

}  // namespace detail

namespace nn {

/// A tensor that is learned. Copies share it, so an optimiser that holds one rebinds the module's.
struct Parameter : detail::Cell {
  using Cell::Cell;
};

/// A tensor that is saved and moved with its module, but is not learned.
struct Buffer : detail::Cell {
  using Cell::Cell;
};

/// Initial values. Random ones draw their key at once, and have the same bits on every device.
namespace init {

void constant(const Parameter& parameter, float value);
void zeros(const Parameter& parameter);
void ones(const Parameter& parameter);
void uniform(const Parameter& parameter, float low, float high,
             Generator& generator = default_generator());
void normal(const Parameter& parameter, float mean, float deviation,
            Generator& generator = default_generator());
/// The normal distribution within [`low`, `high`], which are values and not deviations.
void trunc_normal(const Parameter& parameter, float mean, float deviation, float low = -2,
                  float high = 2, Generator& generator = default_generator());

// Of a weight that is [outputs, taps…, inputs].

/// Within ±sqrt(1 / fan-in), which is PyTorch's default for its layers.
void fan_in_uniform(const Parameter& weight, Generator& generator = default_generator());
/// Within ±sqrt(6 / (fan-in + fan-out)).
void xavier_uniform(const Parameter& weight, Generator& generator = default_generator());

enum class Fan : std::uint8_t { in, out };

struct KaimingOptions {
  /// Of the leaky ReLU that follows.
  float negative_slope = 0;
  Fan mode = Fan::in;
};

/// With the variance 2 / ((1 + negative_slope²) · fan).
void kaiming_uniform(const Parameter& weight, KaimingOptions options = {},
                     Generator& generator = default_generator());
void kaiming_normal(const Parameter& weight, KaimingOptions options = {},
                    Generator& generator = default_generator());

}  // namespace init
}  // namespace nn
}  // namespace espalier
