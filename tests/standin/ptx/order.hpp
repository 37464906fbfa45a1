#pragma once

#include "machine/kernel.hpp"

namespace standin {

/// Ranks the steps so that each comes after all that lead to it, loops apart, and a loop's exits
/// come after its whole body. Always running the lowest rank then brings divergent lanes together
/// at the first place they have in common, however the compiler laid the text out.
void rank_steps(Kernel& kernel);

}  // namespace standin
