// Kernels that you write yourself, which the library compiles, caches and launches.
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

/// A kernel's source for each kind of device: `cpu` and `cuda`. One of them may be left empty.
struct KernelCode {
  std::string cpu = {}, cuda = {};
};

/// The launch shape of a `CustomKernel`.
struct KernelGrid {
  /// The number of thread blocks.
  std::int64_t blocks = 1;
  /// The number of threads in each block on a GPU. On the CPU a block has one thread.
  int threads = 256;
  /// The bytes that each block gets: dynamic shared memory on a GPU, scratch memory on the CPU.
  std::size_t shared_bytes = 0;
};

/// An argument of a `CustomKernel`. A tensor or an expression reaches the kernel as a pointer to
/// its row-major features. A number reaches it as an `i64` or a `float`.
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

/// Describes a tensor that the library allocates for a `CustomKernel` to write: its `shape` and its
/// `dtype`.
struct KernelOutput {
  Shape shape;
  DType dtype = float32;
  /// Whether the tensor starts as zeros. If not, the kernel must write every element.
  bool zeroed = true;
};

/// A kernel that is compiled on first use for each device and list of argument types, stored in the
/// library's kernel cache, and launched on the current stream:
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
  /// Takes one source for both kinds of device, or a `KernelCode` with one for each. Throws unless
  /// `name` is a C++ identifier.
  // As a template, this is no candidate for a braced list.
  template <std::convertible_to<std::string_view> Text>
  CustomKernel(const std::string& name, const Text& code)
      : CustomKernel(name, KernelCode{std::string(code), std::string(code)}) {}
  CustomKernel(const std::string& name, const KernelCode& code);
  // Copying only, so that no kernel is ever left empty by a move.
  CustomKernel(const CustomKernel&) = default;
  CustomKernel& operator=(const CustomKernel&) = default;

  /// Evaluates the inputs, launches the kernel on their device, and returns the outputs. At least
  /// one input must be a tensor, and all tensors must be on one device. No gradient flows through
  /// the kernel unless `with_backward` gives it one.
  std::vector<Tensor> operator()(const KernelGrid& grid, const std::vector<KernelInput>& inputs,
                                 const std::vector<KernelOutput>& outputs) const;

 private:
  std::shared_ptr<const detail::UserKernel> kernel_;
};

}  // namespace espalier
