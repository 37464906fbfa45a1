// Finding the widths that change from call to call, so that kernels take them as arguments.
//
// Kernels are fastest with their widths compiled in, and nothing in a graph says whether a width
// counts channels or comes from the data, as the L of [B, L] does. So the first program of each
// form is compiled for its own widths. If the same form comes again with another width in some
// place, that width is *open* from then on: the kernels' text does not mention it, and one
// compilation serves all later sizes. Either text adds in the same order, so the bits are the same.
//
// A form includes the sizes of the program's parameters and the channels of its sparse operands, so
// the layers of a network are different forms, and keep their own kernels.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::runtime {

/// Records the program's extents, and returns those that are open.
std::vector<i64> find_open_extents(const ir::Program& program, Device device);

}  // namespace espalier::detail::runtime
