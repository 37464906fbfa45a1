#include "io/format_version.hpp"

#include "io/lines.hpp"

namespace espalier::detail {
namespace {

constexpr const char* kVersionKey = "espalier_format";
/// Raise this only if a release that reads the previous version would misread the new files.
constexpr int kFormatVersion = 1;

}  // namespace

void save_versioned(const std::string& path, Safetensors content) {
  content.metadata[kVersionKey] = str(kFormatVersion);
  save_safetensors(path, content);
}

bool is_versioned(const Safetensors& content) { return content.metadata.contains(kVersionKey); }

void check_format_version(const std::string& path, const Safetensors& content) {
  const auto entry = content.metadata.find(kVersionKey);
  if (entry == content.metadata.end()) return;
  const std::int64_t version = parse_count(entry->second).value_or(0);
  if (version >= 1 && version <= kFormatVersion) return;
  fail("load", '\'', path, "' has the ", kVersionKey, ' ', excerpt(entry->second),
       version > 0 ? ", and needs a later release of Espalier" : ", which is no version",
       "; this release reads up to ", kFormatVersion);
}

}  // namespace espalier::detail
