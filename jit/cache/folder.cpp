#include "cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <memory>
#include <tuple>

#include "cache/files.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace espalier::detail::cache {
namespace {

constexpr i64 kDiskBlock = 4096;
constexpr std::size_t kKeySize = 32;

std::filesystem::path configured_folder() {
  if (std::string own = environment("ESPALIER_CACHE"); !own.empty()) return own;
  if (std::string caches = environment("XDG_CACHE_HOME"); !caches.empty())
    return caches + "/espalier";
  if (std::string home = environment("HOME"); !home.empty()) return home + "/.cache/espalier";
  return {};
}

i64 configured_limit() {
  const std::string text = environment("ESPALIER_CACHE_MB");
  int megabytes = 1024;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (!text.empty() && (error != std::errc() || *end != '\0' || megabytes < 1)) {
    fail("ESPALIER_CACHE_MB", "'", text, "' is not a whole number of megabytes, from 1 up");
  }
  return i64{megabytes} << 20;
}

bool is_owned(const struct stat& file) { return file.st_uid == ::geteuid() || file.st_uid == 0; }

bool is_trusted(const struct stat& file) {
  // Many systems give each user a private group, and make new files group-writable by default.
  const bool own_group = file.st_gid == ::getegid() && ::getegid() == ::geteuid();
  return is_owned(file) && (file.st_mode & (own_group ? S_IWOTH : S_IWOTH | S_IWGRP)) == 0;
}

bool is_entry(std::string_view name) {
  constexpr std::size_t kStart = CacheFolder::kPrefix.size();
  return name.starts_with(CacheFolder::kPrefix) &&
         name.find_first_not_of("0123456789abcdef", kStart) == kStart + kKeySize;
}

/// Adds `bytes` to the total that all processes have written. If the total now exceeds `most`,
/// resets it and returns true. The total is stored as the length of the file `tally`, one byte for
/// each disk block, because appending needs no lock.
bool overflows(const std::filesystem::path& tally, i64 bytes, i64 most) {
  const Descriptor file(::open(tally.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644));
  const bool counted = file.write(std::string(round_up(bytes, kDiskBlock) / kDiskBlock, '.'));
  if (counted && ::lseek(file, 0, SEEK_CUR) * kDiskBlock <= most) return false;
  std::ignore = ::ftruncate(file, 0);
  return true;
}

}  // namespace

CacheFolder::CacheFolder() {
  std::error_code error;
  path_ = std::filesystem::absolute(configured_folder(), error);
  if (error) return;
  if (!path_.has_filename()) path_ = path_.parent_path();
  std::filesystem::create_directories(path_.parent_path(), error);
  ::mkdir(path_.c_str(), 0700);

  struct stat folder {};
  if (::stat(path_.c_str(), &folder) != 0 || !S_ISDIR(folder.st_mode)) return;
  if (is_trusted(folder)) {
    const bool writable = (folder.st_mode & S_IWUSR) != 0 &&
                          ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0;
    state_ = writable ? State::writable : State::read_only;
    return;
  }
  state_ = is_owned(folder) ? State::shared : State::foreign;
  if (static constinit std::atomic<bool> warned{false}; warned.exchange(true)) return;
  std::fprintf(stderr, "espalier: not caching kernels in %s, because %s\n", path_.c_str(), fault());
}

const char* CacheFolder::fault() const {
  if (state_ == State::absent) return "it is no folder";
  return state_ == State::shared ? "other users can write to it"
                                 : "another user owns it, who is not root";
}

bool CacheFolder::has_trusted_path() const {
  for (std::filesystem::path place = path_; place.has_relative_path();
       place = place.parent_path()) {
    struct stat folder {};
    if (::lstat(place.c_str(), &folder) != 0 || !S_ISDIR(folder.st_mode)) return false;
    const bool sticky = is_owned(folder) && (folder.st_mode & S_ISVTX) != 0;
    if (!sticky && !is_trusted(folder)) return false;
  }
  return true;
}

std::string CacheFolder::describe() const {
  if (path_.empty()) return "a kernel cache (set ESPALIER_CACHE)";
  return str("the kernel cache '", path_.string(), '\'',
             is_usable() ? "" : str(" (unused, as ", fault(), ")"));
}

std::vector<std::string> CacheFolder::names() const {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      is_usable() ? ::opendir(path_.c_str()) : nullptr, ::closedir);
  while (const dirent* file = listing ? ::readdir(listing.get()) : nullptr) {
    if (is_entry(file->d_name)) names.emplace_back(file->d_name);
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> CacheFolder::read(const std::string& name) const {
  if (!is_usable()) return std::nullopt;
  // The file is checked too, since it may date from a time when anyone could write to the folder.
  // `O_NONBLOCK` stops a named pipe from hanging the open.
  const Descriptor file(::open((path_ / name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (::fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || !is_trusted(status)) {
    return std::nullopt;
  }
  // Eviction goes by modification time, so record this use there.
  if (state_ == State::writable) ::futimens(file, nullptr);
  return file.read_rest();
}

bool CacheFolder::write(const std::string& name, std::string_view contents) const {
  if (state_ != State::writable) return false;
  const i64 limit = configured_limit();
  const bool written = publish_file(path_ / name, contents);
  // Measuring the folder is slow, so each trim leaves room for many writes.
  const i64 room = limit / 8;
  if (written && overflows(path_ / str(kPrefix, "written"), std::ssize(contents), room)) {
    trim(limit - room);
  }
  return written;
}

// Temporary files left by killed writers are never read, so they age and are evicted like the rest.
void CacheFolder::trim(std::uintmax_t bytes) const {
  std::vector<std::tuple<i64, i64, std::uintmax_t, std::string>> files;
  std::uintmax_t total = 0;
  for (const std::string& name : names()) {
    struct stat file {};
    if (::lstat((path_ / name).c_str(), &file) != 0) continue;
    const std::uintmax_t size = round_up(file.st_size, kDiskBlock);
    files.emplace_back(file.st_mtim.tv_sec, file.st_mtim.tv_nsec, size, name);
    total += size;
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, size, name] : files) {
    if (total <= bytes) break;
    ::unlink((path_ / name).c_str());
    total -= size;
  }
}

}  // namespace espalier::detail::cache
