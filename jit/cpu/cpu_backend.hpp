// The CPU as a device.
#pragma once

#include "backend/backend.hpp"

namespace espalier::detail::cpu {

backend::Backend& cpu_backend();

}  // namespace espalier::detail::cpu
