// Compiled kernels on disk.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/folder.hpp"

namespace espalier::detail::cache {

/// The target that a binary runs on, and the compiler that made it. Both are in the file's name, so
/// that a machine without that compiler can still find the file. Neither may contain '.', and
/// `compiler` may not contain '-'.
struct Build {
  std::string target, compiler;
};

/// A 128-bit hash, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

/// The build of each file in the cache that has this suffix.
std::vector<Build> cached_builds(std::string_view suffix);

/// The cache files of one compilation, which differ only in their suffix. Each is published by an
/// atomic rename and ends in a checksum, so concurrent or killed writers cannot corrupt the cache.
class DiskEntry {
 public:
  /// `inputs` must include everything that affects the result, such as the source and the flags.
  explicit DiskEntry(std::initializer_list<std::string_view> inputs);

  /// The entry of one build of these inputs.
  DiskEntry of(const Build& build) const;
  /// The builds of these inputs that have a file with this suffix.
  std::vector<Build> builds(std::string_view suffix) const;

  const CacheFolder& folder() const { return folder_; }
  std::filesystem::path path(std::string_view suffix) const;

  /// The file's contents, if it exists and its checksum matches.
  std::optional<std::string> read(std::string_view suffix) const;
  bool write(std::string_view suffix, std::string_view contents) const;

  /// Stores the source for people to read, and returns whether it could.
  bool write_source(std::string_view suffix, std::string_view text) const;
  /// Saves `text`, which failed to compile, and throws a `CompileError` that gives its path.
  [[noreturn]] void refuse(const std::string& summary, const std::string& log,
                           std::string_view suffix, std::string_view text) const;
  /// Throws to report that the kernel `name` has no usable cached build, and cannot be compiled
  /// here.
  [[noreturn]] void miss(const std::string& name, const std::string& target,
                         const std::string& why_not) const;

 private:
  CacheFolder folder_;
  std::string name_;
};

}  // namespace espalier::detail::cache
