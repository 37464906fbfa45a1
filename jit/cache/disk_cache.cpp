#include "cache/disk_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdio>

#include "cache/files.hpp"
#include "core/text.hpp"

namespace espalier::detail {
namespace {

constexpr std::size_t kDigestSize = 32;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::array<char, kDigestSize + 1> text{};
  std::snprintf(text.data(), text.size(), "%016lx%016lx", hash.high64, hash.low64);
  return text.data();
}

std::filesystem::path configured_folder() {
  if (std::string own = environment("ESPALIER_CACHE"); !own.empty()) return own;
  if (std::string caches = environment("XDG_CACHE_HOME"); !caches.empty())
    return caches + "/espalier";
  if (std::string home = environment("HOME"); !home.empty()) return home + "/.cache/espalier";
  return {};
}

std::optional<std::filesystem::path> trusted_folder() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::absolute(configured_folder(), error);
  if (error) return std::nullopt;
  if (std::filesystem::create_directories(folder, error)) ::chmod(folder.c_str(), 0700);

  struct stat status {};
  if (::stat(folder.c_str(), &status) != 0) return std::nullopt;
  const bool owned = status.st_uid == ::geteuid() || status.st_uid == 0;
  // Many systems give each user a group of their own, and let it write to all that they make.
  const bool own_group = status.st_gid == ::getegid() && ::getegid() == ::geteuid();
  const bool shared = (status.st_mode & (own_group ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0;
  if (owned && !shared) return folder;
  [[maybe_unused]] static const int warned = std::fprintf(
      stderr, "espalier: not caching kernels in %s, because other users can write to it\n",
      folder.c_str());
  return std::nullopt;
}

}  // namespace

CacheEntry::CacheEntry(std::initializer_list<std::string_view> inputs)
    : folder_(trusted_folder()), name_(digest(join(inputs, std::string_view("\0", 1)))) {}

std::filesystem::path CacheEntry::path(std::string_view suffix) const {
  return folder_.value_or("") / str(name_, suffix);
}

std::optional<std::string> CacheEntry::read(std::string_view suffix) const {
  std::optional<std::string> contents = folder_ ? read_file(path(suffix)) : std::nullopt;
  if (!contents || contents->size() < kDigestSize) return std::nullopt;
  const std::string checksum = contents->substr(contents->size() - kDigestSize);
  contents->resize(contents->size() - kDigestSize);
  return checksum == digest(*contents) ? contents : std::nullopt;
}

bool CacheEntry::write(std::string_view suffix, std::string_view contents) const {
  return folder_ && publish_file(path(suffix), str(contents, digest(contents)));
}

bool CacheEntry::write_source(std::string_view suffix, std::string_view text) const {
  return folder_ && publish_file(path(suffix), text);
}

void CacheEntry::refuse(const std::string& summary, const std::string& log, std::string_view suffix,
                        std::string_view text) const {
  // Under a name of its own, so that the cache's sources are all ones that compile.
  const std::string failed = str(suffix, ".failed");
  if (write_source(failed, text)) throw CompileError(summary, log, path(failed));
  TemporaryFolder folder;
  folder.keep();
  throw CompileError(summary, log, folder.write(str(name_, suffix), text));
}

}  // namespace espalier::detail
