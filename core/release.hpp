// Freeing chains of owners.
#pragma once

#include <memory>

namespace espalier::detail {

/// Drops `owned`. Called from within another such call, it leaves that one to do so, which keeps a
/// chain of any length off the stack. It works when memory has run out, as destructors must.
void release(std::shared_ptr<const void> owned) noexcept;

}  // namespace espalier::detail
