// Running and describing graphs.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ir/program.hpp"
#include "templates/target.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// If set, this thread's kernels read what it returns in place of each input buffer. A backward
/// pass that repeats a user's function sets it, so that the function sees the forward pass's
/// values.
using InputSubstitution = BufferPtr (*)(const BufferPtr&, DType);
inline constinit thread_local InputSubstitution substitute_input = nullptr;

/// Computes `requests[i]` into `results[i]`. No request may have zero elements.
void execute(std::span<const Request> requests, Device device, std::span<BufferPtr> results);

/// The same for a statement whose tape is being recorded. It uses the values that nodes remember
/// even if they require gradients, and leaves it to the caller to make nodes remember.
void execute_for_tape(std::span<const Request> requests, Device device,
                      std::span<BufferPtr> results);

/// Tests and benchmarks clear this, so that evaluating an expression again runs its kernels again.
inline std::atomic<bool> remembering_allowed = true;

/// Whether nodes may remember what this thread computes on the device now.
bool can_remember(Device device);

/// Like `execute`, but writes into existing buffers. They may also be operands, but must not
/// overlap each other. Each request must need a kernel, so it cannot be a stored input.
void execute_into(std::span<const Request> requests, Device device,
                  std::span<const BufferPtr> destinations);

/// The arguments of one `execute`.
struct Statement {
  std::span<const Request> requests;
  std::span<BufferPtr> results;
};

/// Executes statements that do not read each other's results. On a GPU, those that have the same
/// plan share its launches of row kernels, whatever their number and their sizes.
void execute_each(std::span<const Statement> statements, Device device);

/// Computes one value, and returns its buffer.
BufferPtr execute(const Value& value, Device device);

std::string explain(std::span<const Request> requests, Device device);
std::string explain(const Program& program, const templates::Target& target,
                    std::string_view device);
std::string source(std::span<const Request> requests, Device device);

struct Routine;

/// While an observer exists, this thread calls `visit` just before it launches each fused kernel.
/// Benchmarks use this to count arithmetic.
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
