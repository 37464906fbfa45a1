// Parameters and buffers, and the functions in `nn::init` that initialise them.
//
// Layers start with PyTorch's default values, drawn from the generator that `manual_seed` seeds. A
// random initialiser advances the generator at once, but the values are computed only when they are
// first read, so those that a checkpoint replaces cost nothing. They are computed on the CPU, and
// so have the same bits on every device.
//
// Fan-in and fan-out are computed from a weight of the shape [outputs, kernel…, inputs], which
// needs at least two axes.
#pragma once

#include <memory>

#include "espalier/nn/cloning.hpp"
#include "espalier/nn/tracked_member.hpp"
#include "espalier/ops/cast.hpp"
#include "espalier/ops/random.hpp"
#include "espalier/tensor/tensor.hpp"

namespace espalier {
namespace detail {

/// `nn::Parameter` and `nn::Buffer` are shared, assignable cells that hold a tensor, and stand for
/// it in any expression. They have a tensor's members and those below. Copying a cell ties two
/// weights. An expression keeps the tensor that the cell held when the expression was built.
/// Several threads may read a cell at once, but not while another assigns to it.
///
/// A large weight that requires no gradient is kept in memory only in the packed form that its
/// kernel reads. Reading or saving it unpacks it, with the same bits.
class Cell : public Methods<Cell, Tensor, Tensor::Lookup>, public TrackedMember {
 public:
  /// Creates an undefined cell, such as an absent bias.
  Cell() : TrackedMember(sizeof(Cell)) {}
  /// `initial` is computed at the first read, so it costs nothing if a checkpoint replaces it.
  explicit Cell(const Lazy<Tensor>& initial);
  Cell(const Cell& other);
  Cell(Cell&&) noexcept = default;
  Cell& operator=(const Cell&) = default;
  Cell& operator=(Cell&&) noexcept = default;

  /// Returns false for a default-constructed cell, which holds no tensor.
  bool defined() const { return state_ != nullptr; }
  /// Returns the current tensor. Throws if the cell is undefined.
  Tensor value() const;

  /// Replaces the tensor in this cell and all its copies. Throws unless the shape, dtype and device
  /// match.
  void assign(const Tensor& value) const;
  /// Like `assign`, but lazy: `initial` is computed at the first read, and is then cast and moved
  /// to the cell's dtype and device.
  void initialize(const Lazy<Tensor>& initial) const;
  /// Casts and moves the tensor and its gradient, for this and all its copies.
  void convert(TensorOptions options) const;

  /// Sets whether this cell and all its copies require gradients. A new parameter does not until
  /// this is called or it is given to an optimiser, so that inference saves no tensors.
  const Cell& requires_grad_(bool wanted = true) const;
  /// Returns whether the cell requires gradients.
  bool requires_grad() const;
  /// Whether the last call of `requires_grad_` passed false. Optimisers skip such a parameter.
  bool is_frozen() const;

  /// Whether both are copies of the same cell.
  bool is(const Cell& other) const { return state_ == other.state_; }

  /// Lets a cell be passed as an optional operand, such as a bias or a gain, even if undefined.
  operator Handle() const { return defined() ? Handle(value()) : Handle(); }

 private:
  friend struct Access;
  struct State;

  State& state() const;
  /// The state, once the initial value has been computed.
  State& computed() const;
  const Type& type() const;
  Arg lower() const;

  std::shared_ptr<State> state_;
};

}  // namespace detail

namespace nn {

/// A tensor that is learned. Copies share it, so an optimiser's copy updates the module's too.
struct Parameter : detail::Cell {
  using Cell::Cell;
};

/// A tensor that is saved and moved with its module, but is not learned.
struct Buffer : detail::Cell {
  using Cell::Cell;
};

namespace init {

/// `constant` sets every element to `value`. `zeros` and `ones` set them to 0 and to 1.
void constant(const Parameter& parameter, float value);
void zeros(const Parameter& parameter);
void ones(const Parameter& parameter);
/// Draws uniformly between `low` and `high`.
void uniform(const Parameter& parameter, float low, float high,
             Generator& generator = default_generator());
/// Draws from a normal distribution with this mean and standard deviation.
void normal(const Parameter& parameter, float mean, float deviation,
            Generator& generator = default_generator());
/// Draws from a normal distribution truncated to [`low`, `high`]. The bounds are absolute values,
/// not numbers of standard deviations.
void trunc_normal(const Parameter& parameter, float mean, float deviation, float low = -2,
                  float high = 2, Generator& generator = default_generator());

/// Draws uniformly from ±sqrt(1 / fan-in), which is PyTorch's default for its layers.
void fan_in_uniform(const Parameter& weight, Generator& generator = default_generator());
/// Draws uniformly from ±sqrt(6 / (fan-in + fan-out)).
void xavier_uniform(const Parameter& weight, Generator& generator = default_generator());

/// Whether Kaiming initialisation scales by the fan-in or by the fan-out.
enum class Fan : std::uint8_t { in, out };

/// The options of `kaiming_uniform` and `kaiming_normal`.
struct KaimingOptions {
  /// The negative slope of the leaky ReLU that follows the layer.
  float negative_slope = 0;
  /// Which fan scales the variance.
  Fan mode = Fan::in;
};

/// `kaiming_uniform` and `kaiming_normal` draw values with the variance 2 / ((1 + negative_slope²)
/// · fan).
void kaiming_uniform(const Parameter& weight, KaimingOptions options = {},
                     Generator& generator = default_generator());
void kaiming_normal(const Parameter& weight, KaimingOptions options = {},
                    Generator& generator = default_generator());

}  // namespace init
}  // namespace nn
}  // namespace espalier
