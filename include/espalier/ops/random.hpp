// Lazy random tensors. Each call draws a key; an element is a hash of that key and of its place. So
// an expression gives the same values whenever it is computed, and on every device.
#pragma once

#include <atomic>
#include <cstdint>

#include "espalier/ops/create.hpp"

namespace espalier {

/// A stream of keys. Threads may share one.
class Generator {
 public:
  constexpr explicit Generator(std::uint64_t seed = 0) : state_(seed) {}

  void manual_seed(std::uint64_t seed) { state_ = seed; }
  /// Passing this to `manual_seed` resumes the stream from here.
  std::uint64_t state() const { return state_; }
  std::uint64_t next_key();

 private:
  std::atomic<std::uint64_t> state_;
};

/// The generator that is used when none is given. It starts with the seed 0.
Generator& default_generator();
void manual_seed(std::uint64_t seed);

namespace detail {

TermPtr uniform_like(const Type& type, Generator& generator);
TermPtr normal_like(const Type& type, Generator& generator);

}  // namespace detail

ESPALIER_DETAIL_COMPOSITE(rand, Lazy<Tensor>, dense, "Uniform in [0, 1).",
                          option(const Shape&, shape), option(TensorOptions, options, {}),
                          option(Generator&, generator, default_generator()));
ESPALIER_DETAIL_COMPOSITE(
    randn, Lazy<Tensor>, dense,
    "Standard normal. Devices agree to within the rounding of `log` and `cos`.",
    option(const Shape&, shape), option(TensorOptions, options, {}),
    option(Generator&, generator, default_generator()));

ESPALIER_DETAIL_COMPOSITE(rand_like, auto, like(x), "`rand`, with the type and the rows of `x`.",
                          model(x), option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(detail::uniform_like(detail::type_of(x), generator));
}

ESPALIER_DETAIL_COMPOSITE(randn_like, auto, like(x), "`randn`, with the type and the rows of `x`.",
                          model(x), option(Generator&, generator, default_generator())) {
  return Lazy<detail::KindOf<decltype(x)>>(detail::normal_like(detail::type_of(x), generator));
}

}  // namespace espalier
