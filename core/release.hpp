// Freeing long chains of shared pointers without recursion.
#pragma once

#include <memory>

namespace espalier::detail {

/// Drops `owned`. A nested call, made by a destructor, only queues its pointer for the outermost
/// call to drop, so a chain of any length cannot overflow the stack. It works even when memory has
/// run out, as destructors must.
void release(std::shared_ptr<const void> owned) noexcept;

}  // namespace espalier::detail
