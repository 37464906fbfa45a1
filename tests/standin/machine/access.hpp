// Takes a warp's memory request to the state space that it names.
#pragma once

#include "machine/shared_memory.hpp"
#include "machine/warp.hpp"

namespace standin {

/// A request for `base + displacement` in each of `lanes`, which must be aligned to its size.
Request make_request(Warp& warp, Operand base, int64_t displacement, Mask lanes, unsigned bytes,
                     Access access);

/// Checks and counts the request, and finds the bytes of each of its lanes. A store passes what it
/// is going to write. Space::Register stands for a call's parameters: they are kept in local
/// memory, but not counted, since hardware passes them in registers.
Lanes<std::byte*> resolve(Warp& warp, Space space, Request& request,
                          const Lanes<Payload>* payloads = nullptr);

}  // namespace standin
