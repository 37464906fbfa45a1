// From a case's file to its answer's.
#pragma once

#include "case/value.hpp"

namespace conformance {

/// The case's tensors on `device`, with those that make up one value put together.
Environment read_inputs(const es::Safetensors& file, const Json& program, es::Device device);

/// Builds `program` and evaluates all that it returns together, then any gradients that it asks
/// for. Gives the tensors that stand for them in a file.
es::Safetensors answer(const Json& program, Environment environment);

}  // namespace conformance
