// Advances a random key on the device, so that each replay of a CUDA graph draws new numbers.
#pragma once

#include "kernels/scalar.hpp"
#include "kernels/task.hpp"

namespace espalier::kernels {

/// Gives this replay's key, and leaves the next one's in `state`.
struct NextKey {
  ES_TASK(NextKey, "random.hpp");
  u64 *state, *key;

  ES_FN void operator()(i64) const {
    *key = *state;
    *state = scramble(*state + 0x9e3779b97f4a7c15);
  }
};

}  // namespace espalier::kernels
