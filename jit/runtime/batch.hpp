// Running one row kernel for many statements in a single launch, as an optimiser's step needs.
#pragma once

#include <span>
#include <vector>

#include "runtime/plan.hpp"

namespace espalier::detail::runtime {

/// The form of a kernel that reads each block's arguments from a table. It is compiled when it is
/// first needed.
class BatchKernel {
 public:
  explicit BatchKernel(codegen::Fusion fusion) : fusion_(std::move(fusion)) {}

  /// `program` must have the same key as the plan.
  const backend::Kernel& get(const Program& program, Device device) const;

 private:
  codegen::Fusion fusion_;
  Once<backend::KernelPtr> kernel_;
};

/// Calls of one routine, to be launched together. Their buffers must live until then.
class Batch {
 public:
  explicit Batch(const Routine& routine) : routine_(routine) {}

  void add(std::span<const std::byte> arguments, BufferUses uses, i64 rows, std::size_t bytes_used);
  void launch(const backend::Kernel& kernel, Device device);

 private:
  const Routine& routine_;
  std::vector<std::byte> arguments_;
  std::vector<i64> first_blocks_{0};
  std::vector<BufferUse> uses_;
  std::size_t bytes_used_ = 0;
};

}  // namespace espalier::detail::runtime
