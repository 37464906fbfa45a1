// How many numbers make a record, in a file that does not say.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "io/binary.hpp"

namespace espalier::detail {

/// Infers a width from 3 to 64, or nothing if it is ambiguous. The last record may be incomplete.
std::optional<std::size_t> infer_record_width(std::string_view bytes, Encoding encoding);

}  // namespace espalier::detail
