#include "espalier/ops/random.hpp"

#include <cmath>
#include <numbers>

#include "autograd/tape/replay.hpp"
#include "espalier/core/formula_compiler.hpp"
#include "espalier/ops/activations.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/math.hpp"
#include "kernels/random.hpp"
#include "ops/rule.hpp"
#include "runtime/tasks.hpp"

namespace espalier {
namespace detail {
namespace {

/// Element `x` of the SplitMix64 sequence that starts at the key `y`.
constexpr ScalarOp kDraw = internal_op("draw", Typing::modular, [](auto x, auto y) {
  return primitive::call("scramble", 22)(x * 0x9e3779b97f4a7c15 + y);
});
constexpr ScalarOp kField = internal_op("field", Typing::same, [](auto x, auto y, auto z) {
  return primitive::infix("&")(primitive::infix(">>")(x, y), z);
});

/// A CUDA graph freezes kernel arguments, so a captured key is kept in device memory instead, where
/// a small kernel advances it at each replay. The first replay uses `first`.
Value advancing_key(Device device, u64 first) {
  const BufferPtr state = runtime::upload(device, &first, sizeof first),
                  key = runtime::allocate<u64>(device, 1);
  state->exposure = Exposure::replayed;
  runtime::run_task(device, 1,
                    kernels::NextKey{state->as<kernels::u64>(), key->as<kernels::u64>()});
  return ir::input(key, int64, 1);
}

Source draw_key(Device device, i64 size, Generator& generator) {
  const u64 key = generator.next_key();
  const Value stored = Replay::captured_key(key, [&] {
    return size > 0 && runtime::is_capturing(device) ? advancing_key(device, key) : nullptr;
  });
  return stored ? Source(in_every_row(stored, size, 1)) : whole(static_cast<i64>(key));
}

Value random_bits(std::string_view op, const Type& type, Generator& generator) {
  if (!is_floating(type.dtype)) fail(op, "the dtype must be floating-point, but is ", type.dtype);
  runtime::backend(type.device);
  const i64 size = type.shape.numel();
  return ir::map(kDraw, {int64, int64, size}, ir::positions(size),
                 draw_key(type.device, size, generator));
}

/// Returns `count` of the bits, starting at bit `first`, as a fraction in [0, 1).
Value fraction(const Value& bits, int first, int count) {
  const Value field =
      ir::map(kField, {int64, int32, bits->size}, bits, whole(first), whole((1 << count) - 1));
  return apply(scalar_ops::mul, bits->size, field, std::ldexp(1.0, -count));
}

}  // namespace

TermPtr uniform_like(const Type& type, Generator& generator) {
  // Use no more bits than the dtype's significand holds, or rounding could give 1.
  const int count = type.dtype == float16 ? 11 : type.dtype == bfloat16 ? 8 : 24;
  return make_term(
      shaped(type, type.shape),
      named(fraction(random_bits("rand", type, generator), 64 - count, count), type.dtype, "rand"));
}

// The Box-Muller transform.
TermPtr normal_like(const Type& type, Generator& generator) {
  const Value bits = random_bits("randn", type, generator);
  const i64 size = bits->size;
  const Value logarithm =
      apply(scalar_ops::log, size, apply(scalar_ops::sub, size, 1.0, fraction(bits, 40, 24)));
  const Value radius = apply(scalar_ops::sqrt, size, apply(scalar_ops::mul, size, logarithm, -2.0));
  const Value angle = apply(scalar_ops::mul, size, fraction(bits, 16, 24), 2 * std::numbers::pi);
  return make_term(shaped(type, type.shape),
                   ir::map(scalar_ops::mul, {float32, type.dtype, size, "randn"}, radius,
                           apply(scalar_ops::cos, size, angle)));
}

}  // namespace detail

std::uint64_t Generator::next_key() {
  constexpr std::uint64_t kStep = 0xd1342543de82ef95;
  return detail::Replay::key([&] { return kernels::scramble(state_.fetch_add(kStep) + kStep); });
}

Generator& default_generator() {
  static constinit Generator generator;
  return generator;
}

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

Lazy<Tensor> rand(const Shape& shape, TensorOptions options, Generator& generator) {
  return Lazy<Tensor>(detail::uniform_like(detail::dense_type(shape, options), generator));
}

Lazy<Tensor> randn(const Shape& shape, TensorOptions options, Generator& generator) {
  return Lazy<Tensor>(detail::normal_like(detail::dense_type(shape, options), generator));
}

}  // namespace espalier
