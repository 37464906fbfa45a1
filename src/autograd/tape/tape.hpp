// Evaluating a statement that requires gradients.
#pragma once

#include <span>

#include "ir/program.hpp"

namespace espalier::detail {

/// As `execute`, but it also saves what the derivative will read, and gives Inputs that lead back
/// to the statement.
std::vector<Value> execute_and_record(std::span<const ir::Request> requests, Device device);

/// Sets, for as long as it lives, whether this thread's statements keep tapes. Without one, a
/// result still tells whether it requires a gradient, but refuses to take one.
class TapeMode {
 public:
  explicit TapeMode(bool enabled);
  TapeMode(const TapeMode&) = delete;
  ~TapeMode();

 private:
  bool before_;
};

}  // namespace espalier::detail
