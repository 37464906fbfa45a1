// Joining the two kernels of a perceptron on a GPU.
#pragma once

#include <vector>

#include "codegen/fusion.hpp"
#include "codegen/target.hpp"
#include "ir/program.hpp"

namespace espalier::detail::schedule {

using namespace ir;

/// A GPU never has a whole row of the hidden layer, so nothing but the second product may read it.
/// That is known only once all the kernels are. A joined one has at most `most_steps`.
void join_fused_mlps(const Program& program, const codegen::Target& target, int most_steps,
                     std::vector<codegen::Fusion>& fusions);

}  // namespace espalier::detail::schedule
