// Evaluating a statement that requires gradients.
#pragma once

#include <span>

#include "ir/program.hpp"

namespace espalier::detail {

/// Like `runtime::execute`, but also records a tape with the tensors that the derivative will read.
/// Returns Input nodes whose grad_fn is that tape.
std::vector<Value> execute_and_record(std::span<const ir::Request> requests, Device device);

/// Sets whether this thread's statements record tapes while it is in scope. Without a tape, a
/// result still reports whether it requires a gradient, but a backward pass through it throws.
class TapeMode {
 public:
  explicit TapeMode(bool enabled);
  TapeMode(const TapeMode&) = delete;
  ~TapeMode();

 private:
  bool before_;
};

}  // namespace espalier::detail
