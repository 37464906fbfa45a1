// JSON from files, within limits that keep a small text from becoming a large tree.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace espalier::detail {

using Json = nlohmann::json;

/// The safetensors format's own limit for a header.
inline constexpr std::uint64_t kMaxJsonBytes = 100'000'000;

/// Throws "subject reason" if the text is too long, too deep or has too many values.
void check_json_limits(const std::string& subject, std::string_view text);

/// Likewise, and if it is not JSON. Copy no part of the tree: the destructor of an array or an
/// object allocates, and so ends the process if memory has run out. This one is freed another way.
std::shared_ptr<Json> parse_json(const std::string& subject, std::string_view text);

/// Likewise, but it also takes `NaN`, `Infinity` and `-Infinity`, which Python's json module
/// writes.
std::shared_ptr<Json> parse_python_json(const std::string& subject, std::string_view text);

}  // namespace espalier::detail
