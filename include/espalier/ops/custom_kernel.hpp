// Whole kernels of a user's own.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "espalier/tensor/tensor.hpp"

namespace espalier {
namespace detail {
struct UserKernel;
}

/// A kernel's text for each kind of device. One may be left out.
struct KernelCode {
  std::string cpu = {}, cuda = {};
};

struct KernelGrid {
  std::int64_t blocks = 1;
  /// In each block on a GPU. On the CPU a block has one.
  int threads = 256;
  /// For each block: dynamic shared memory on a GPU, scratch memory on the CPU.
  std::size_t shared_bytes = 0;
};

/// An expression, which reaches the kernel as a pointer to its row-major features; or a number,
/// which reaches it as an `i64` or a `float`.
class KernelInput {
 public:
  template <Expression E>
  KernelInput(const E& expression) : term_(detail::collapse(expression)) {}
  template <std::integral T>
  KernelInput(T number) : number_{0, static_cast<std::int64_t>(number)} {}
  template <std::floating_point T>
  KernelInput(T number) : number_{static_cast<double>(number), 0}, real_(true) {}

 private:
  friend struct detail::UserKernel;

  detail::TermPtr term_;
  detail::Scalar number_;
  bool real_ = false;
};

struct KernelOutput {
  Shape shape;
  DType dtype = float32;
  /// Without this, the kernel must write every element.
  bool zeroed = true;
};

/// Compiled on first use for each device and list of types, through the library's cache, and
/// launched on its stream:
///
///     const es::CustomKernel twice("twice", R"(
///       ES_FN void twice(Place at, const float* x, i64 count, float* y) {
///         for (i64 i = at.index(); i < count; i += at.step()) y[i] = 2 * x[i];
///       })");
///     es::Tensor y = twice({.blocks = 8}, {x, x.numel()}, {{x.shape()}})[0];
///
/// The text defines a function `name`, which every thread of every block calls with its `Place`,
/// the inputs and the outputs. It must be trusted. If it does not compile, or does not take these
/// types, the launch throws a `CompileError`.
class CustomKernel {
 public:
  /// One text for both kinds of device. As a template, it is no candidate for a braced list.
  template <std::convertible_to<std::string_view> Text>
  CustomKernel(const std::string& name, const Text& code)
      : CustomKernel(name, KernelCode{std::string(code), std::string(code)}) {}
  CustomKernel(const std::string& name, const KernelCode& code);
  // Copying only, so that no kernel is ever left empty by a move.
  CustomKernel(const CustomKernel&) = default;
  CustomKernel& operator=(const CustomKernel&) = default;

  /// Evaluates the inputs, and runs on their device. No gradient flows through it unless
  /// `with_backward` gives it one.
  std::vector<Tensor> operator()(const KernelGrid& grid, const std::vector<KernelInput>& inputs,
                                 const std::vector<KernelOutput>& outputs) const;

 private:
  std::shared_ptr<const detail::UserKernel> kernel_;
};

}  // namespace espalier
