// Kernel text is written with fmt's named fields: `format("{x} + 1", "x"_a = name)`.
#pragma once

#include <fmt/format.h>

namespace espalier::detail::codegen {

using fmt::format;
using namespace fmt::literals;

}  // namespace espalier::detail::codegen
