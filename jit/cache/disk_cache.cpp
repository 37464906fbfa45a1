// A file is named es-KEY.SUFFIX, or es-KEY-TARGET-COMPILER.SUFFIX.
#include "cache/disk_cache.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdio>

#include "cache/files.hpp"
#include "core/text.hpp"

namespace espalier::detail::cache {
namespace {

constexpr std::size_t kDigestSize = 32;

std::vector<Build> builds_in(const CacheFolder& folder, std::string_view start,
                             std::string_view suffix) {
  constexpr std::size_t kTarget = CacheFolder::kPrefix.size() + kDigestSize + 1;
  std::vector<Build> builds;
  for (std::string name : folder.names()) {
    if (!name.starts_with(start) || !name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    const std::size_t dash = name.rfind('-');
    if (dash > kTarget) builds.push_back({name.substr(kTarget, dash - kTarget), &name[dash + 1]});
  }
  return builds;
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::array<char, kDigestSize + 1> text{};
  std::snprintf(text.data(), text.size(), "%016lx%016lx", hash.high64, hash.low64);
  return text.data();
}

std::vector<Build> cached_builds(std::string_view suffix) { return builds_in({}, "", suffix); }

DiskEntry::DiskEntry(std::initializer_list<std::string_view> inputs)
    : name_(str(CacheFolder::kPrefix, digest(join(inputs, std::string_view("\0", 1))))) {}

DiskEntry DiskEntry::of(const Build& build) const {
  DiskEntry entry = *this;
  entry.name_ += str('-', build.target, '-', build.compiler);
  return entry;
}

std::vector<Build> DiskEntry::builds(std::string_view suffix) const {
  return builds_in(folder_, name_, suffix);
}

std::filesystem::path DiskEntry::path(std::string_view suffix) const {
  return folder_.path() / str(name_, suffix);
}

std::optional<std::string> DiskEntry::read(std::string_view suffix) const {
  std::optional<std::string> contents = folder_.read(str(name_, suffix));
  if (!contents || contents->size() < kDigestSize) return std::nullopt;
  const std::string checksum = contents->substr(contents->size() - kDigestSize);
  contents->resize(contents->size() - kDigestSize);
  return checksum == digest(*contents) ? contents : std::nullopt;
}

bool DiskEntry::write(std::string_view suffix, std::string_view contents) const {
  return folder_.write(str(name_, suffix), str(contents, digest(contents)));
}

bool DiskEntry::write_source(std::string_view suffix, std::string_view text) const {
  return folder_.write(str(name_, suffix), text);
}

void DiskEntry::refuse(const std::string& summary, const std::string& log, std::string_view suffix,
                       std::string_view text) const {
  // A separate suffix ensures that every ordinary source file in the cache compiles.
  const std::string failed = str(suffix, ".failed");
  if (write_source(failed, text)) throw CompileError(summary, log, path(failed));
  TemporaryFolder folder;
  folder.keep();
  throw CompileError(summary, log, folder.write(str(name_, suffix), text));
}

void DiskEntry::miss(const std::string& name, const std::string& target,
                     const std::string& why_not) const {
  fail("compile", "the kernel '", name, "' for ", target, " is needed, but ", folder_.describe(),
       " has no whole and readable ", name_, "-*, and it cannot be compiled here (", why_not,
       "). To ship it, run this program once where kernels can be compiled, and copy that cache");
}

}  // namespace espalier::detail::cache
