// From a case's file to its answer's.
#pragma once

#include "case/value.hpp"

namespace conformance {

/// The case's tensors on `device`, with those that make up one value put together.
Scope read_inputs(const es::Safetensors& file, es::Device device);

/// The values that `program` returns. Only masks and indices are evaluated.
Scope build(const Json& program, Scope scope, es::Device device);

/// Evaluates `results` together, and gives the tensors that stand for them in a file.
es::Safetensors evaluate(const Scope& results);

}  // namespace conformance
