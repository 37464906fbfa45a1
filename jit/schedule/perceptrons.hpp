// Joining the two kernels of a perceptron on a GPU.
#pragma once

#include <vector>

#include "emit/fusion.hpp"
#include "emit/target.hpp"
#include "ir/program.hpp"

namespace espalier::detail {

/// A GPU never has a whole row of the hidden layer, so nothing but the second product may read it.
/// That is known only once all the kernels are. A joined one has at most `most_steps`.
void join_perceptrons(const Program& program, const Target& target, int most_steps,
                      std::vector<Fusion>& fusions);

}  // namespace espalier::detail
