// Running and describing graphs.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "codegen/target.hpp"
#include "ir/program.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// If set, this thread's kernels read what it returns in place of each input buffer. A backward
/// pass that repeats a user's function sets it, so that the function sees the forward pass's
/// values.
using InputSubstitution = BufferPtr (*)(const BufferPtr&, DType);
inline constinit thread_local InputSubstitution substitute_input = nullptr;

/// Computes each request into the same place of `results`. None may be empty.
void execute(std::span<const Request> requests, Device device, std::span<BufferPtr> results);

/// Likewise, into buffers that may also be operands, but do not overlap each other. Each request
/// needs a kernel.
void execute_into(std::span<const Request> requests, Device device,
                  std::span<const BufferPtr> destinations);

/// One value's elements in memory.
BufferPtr execute(const Value& value, Device device);

std::string explain(std::span<const Request> requests, Device device);
std::string explain(const Program& program, const codegen::Target& target, std::string_view device);
std::string source(std::span<const Request> requests, Device device);

struct Routine;

/// While one lives, it is shown each fused kernel that this thread is about to launch. Benchmarks
/// use this to count arithmetic.
class LaunchObserver {
 public:
  using Visit = std::function<void(const Program&, const Routine&)>;

  explicit LaunchObserver(Visit visit);
  LaunchObserver(const LaunchObserver&) = delete;
  ~LaunchObserver();

 private:
  Visit visit_;
  const Visit* outer_;
};

}  // namespace espalier::detail::runtime
