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

/// What a binary runs on and what made it. Both are in its file's name, so that a machine without
/// that compiler can find it. Neither has a '.', and the compiler has no '-'.
struct Build {
  std::string target, compiler;
};

/// 32 hexadecimal digits.
std::string digest(std::string_view bytes);

/// The build of each file in the cache that has this suffix.
std::vector<Build> cached_builds(std::string_view suffix);

/// The files that belong to one compilation, which differ in their suffix. Each is published by
/// renaming and ends in a checksum, so that racing or dying writers do no harm.
class DiskEntry {
 public:
  /// `inputs` is all that decides the result's meaning, such as the source and the flags.
  explicit DiskEntry(std::initializer_list<std::string_view> inputs);

  /// The entry of one build of these inputs.
  DiskEntry of(const Build& build) const;
  /// The builds of these inputs that have a file with this suffix.
  std::vector<Build> builds(std::string_view suffix) const;

  const CacheFolder& folder() const { return folder_; }
  std::filesystem::path path(std::string_view suffix) const;

  /// The contents, if they are there and whole.
  std::optional<std::string> read(std::string_view suffix) const;
  bool write(std::string_view suffix, std::string_view contents) const;

  /// Stores the source for people to read, and returns whether it could.
  bool write_source(std::string_view suffix, std::string_view text) const;
  /// Throws a `CompileError` whose path holds `text`.
  [[noreturn]] void refuse(const std::string& summary, const std::string& log,
                           std::string_view suffix, std::string_view text) const;
  /// Throws for the kernel `name`, of which no build serves on a machine that cannot compile it.
  [[noreturn]] void miss(const std::string& name, const std::string& target,
                         const std::string& why_not) const;

 private:
  CacheFolder folder_;
  std::string name_;
};

}  // namespace espalier::detail::cache
