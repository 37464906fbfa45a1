// The CPU as a device.
#pragma once

#include "backend/backend.hpp"

namespace espalier::detail {

Backend& cpu_backend();

}  // namespace espalier::detail
