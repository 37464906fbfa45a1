// The cost of a request to shared memory.
#pragma once

#include "machine/global_memory.hpp"

namespace standin {

/// The wavefronts that a request needs beyond those of a conflict-free one.
unsigned bank_conflicts(const Request& request);

}  // namespace standin
