// The kernel cache's folder: where it is, whether to trust it, and how large it may grow.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace espalier::detail::cache {

/// The cache holds executable code, so nothing is read from a folder or a file that other users can
/// write to. Without a usable folder, every lookup misses and nothing is stored.
class CacheFolder {
 public:
  /// The prefix of every cache file. Files without it are never removed.
  static constexpr std::string_view kPrefix = "es-";

  /// Chooses the folder from the environment, and creates it if necessary.
  CacheFolder();

  const std::filesystem::path& path() const { return path_; }
  /// A prebuilt cache is usually read-only. A folder without write permission counts as read-only
  /// even for root.
  bool is_read_only() const { return state_ == State::read_only; }
  bool is_writable() const { return state_ == State::writable; }
  /// Whether every ancestor is trusted too, so that no other user can swap the folder for another.
  bool has_trusted_path() const;
  /// The folder and what is wrong with it, for a message.
  std::string describe() const;

  /// The names of the cache's files, sorted.
  std::vector<std::string> names() const;
  std::optional<std::string> read(const std::string& name) const;
  /// Returns whether it wrote the file. Evicts the least recently used files as the folder nears
  /// its size limit.
  bool write(const std::string& name, std::string_view contents) const;

 private:
  enum class State { absent, foreign, shared, read_only, writable };

  bool is_usable() const { return state_ == State::read_only || state_ == State::writable; }
  /// Why the folder is unusable.
  const char* fault() const;
  void trim(std::uintmax_t bytes) const;

  std::filesystem::path path_;
  State state_ = State::absent;
};

}  // namespace espalier::detail::cache
