// Random tensors. Each call draws a key from a generator, and each element is a hash of that key
// and of its index. So a random tensor is lazy, and has the same values whenever and on whichever
// device it is computed. Its dtype must be floating-point.
#pragma once

#include <atomic>
#include <cstdint>

#include "espalier/ops/create.hpp"

namespace espalier {

/// A seeded source of random keys. Threads may share one.
class Generator {
 public:
  constexpr explicit Generator(std::uint64_t seed = 0) : state_(seed) {}

  /// Restarts the sequence from `seed`.
  void manual_seed(std::uint64_t seed) { state_ = seed; }
  /// Returns the current state. Passing it to `manual_seed` resumes the sequence from this point.
  std::uint64_t state() const { return state_; }
  /// Advances the sequence, and returns the key for one random tensor.
  std::uint64_t next_key();

 private:
  std::atomic<std::uint64_t> state_;
};

/// Returns the generator that is used when none is given. It starts with the seed 0.
Generator& default_generator();
/// Seeds `default_generator()`.
void manual_seed(std::uint64_t seed);

namespace detail {

TermPtr uniform_like(const Type& type, Generator& generator);
TermPtr normal_like(const Type& type, Generator& generator);

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(rand, Lazy<Tensor>, dense,
                          "Returns a tensor of `shape` with values that are uniform in [0, 1).",
                          option(const Shape&, shape), option(TensorOptions, options, {}),
                          option(Generator&, generator, default_generator()));
ESPALIER_DETAIL_COMPOSITE(randn, Lazy<Tensor>, dense,
                          "Returns a tensor of `shape` with standard normal values. Devices agree "
                          "to within the rounding of `log` and `cos`.",
                          option(const Shape&, shape), option(TensorOptions, options, {}),
                          option(Generator&, generator, default_generator()));

ESPALIER_DETAIL_COMPOSITE(rand_like, auto, like(x),
                          "Like `rand`, with the kind, shape, voxels, dtype and device of `x`.",
                          model(x), option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(detail::uniform_like(detail::type_of(x), generator));
}

ESPALIER_DETAIL_COMPOSITE(randn_like, auto, like(x),
                          "Like `randn`, with the kind, shape, voxels, dtype and device of `x`.",
                          model(x), option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(detail::normal_like(detail::type_of(x), generator));
}

}  // namespace espalier
