// Compiled kernels on disk.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace espalier::detail {

/// The files that belong to one compilation, which differ in their suffix. Each is published by
/// renaming and ends in a checksum, so that racing or dying writers do no harm. A folder that
/// others can write to is never used, since what it holds would be run. Without a usable folder
/// nothing is found and nothing is stored.
class CacheEntry {
 public:
  /// `inputs` is all that decides the result: the source, the flags, the compiler and the target.
  explicit CacheEntry(std::initializer_list<std::string_view> inputs);

  std::filesystem::path path(std::string_view suffix) const;

  /// The contents, if they are there and whole.
  std::optional<std::string> read(std::string_view suffix) const;
  bool write(std::string_view suffix, std::string_view contents) const;

  /// Stores the source for people to read, and returns whether it could.
  bool write_source(std::string_view suffix, std::string_view text) const;
  /// Throws a `CompileError` whose path holds `text`.
  [[noreturn]] void refuse(const std::string& summary, const std::string& log,
                           std::string_view suffix, std::string_view text) const;

 private:
  std::optional<std::filesystem::path> folder_;
  std::string name_;
};

}  // namespace espalier::detail
