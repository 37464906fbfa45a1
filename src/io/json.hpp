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

/// Parses JSON. Throws as `check_json_limits` does, and also if the text is not JSON.
///
/// Do not copy any part of the tree. The destructor of a `Json` array or object allocates, and so
/// ends the process if memory has run out. The returned pointer's deleter avoids that.
std::shared_ptr<Json> parse_json(const std::string& subject, std::string_view text);

/// Like `parse_json`, but also accepts `NaN`, `Infinity` and `-Infinity`, as Python writes them.
std::shared_ptr<Json> parse_python_json(const std::string& subject, std::string_view text);

}  // namespace espalier::detail
