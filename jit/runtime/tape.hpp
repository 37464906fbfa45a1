// Evaluating a statement that requires gradients.
#pragma once

#include <span>

#include "ir/program.hpp"

namespace espalier::detail {

/// As `execute`, but it also saves what the derivative will read, and gives Inputs that lead back
/// to the statement.
std::vector<Value> execute_and_record(std::span<const Request> requests, Device device);

}  // namespace espalier::detail
