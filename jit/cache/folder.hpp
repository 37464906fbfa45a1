// The kernel cache's folder: where it is, whether to trust it, and how large it may grow.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace espalier::detail::cache {

/// What it holds is run, so nothing is read from a folder or a file that other users can write to.
/// Without a usable folder nothing is found and nothing is stored.
class CacheFolder {
 public:
  /// Begins the name of each of our files. No other file is ever removed.
  static constexpr std::string_view kPrefix = "es-";

  /// Follows the environment, and makes the folder if need be.
  CacheFolder();

  const std::filesystem::path& path() const { return path_; }
  /// As a shipped cache is. A folder without write permission is so even for root.
  bool is_read_only() const { return state_ == State::read_only; }
  /// Whether no other user can put another folder in its place.
  bool is_anchored() const;
  /// The folder and what is wrong with it, for a message.
  std::string describe() const;

  /// Our files, in the order of their names.
  std::vector<std::string> names() const;
  std::optional<std::string> read(const std::string& name) const;
  /// Removes the longest unused files as the folder nears its limit. Returns whether it wrote.
  bool write(const std::string& name, std::string_view contents) const;

 private:
  enum class State { absent, foreign, shared, read_only, writable };

  bool is_usable() const { return state_ == State::read_only || state_ == State::writable; }
  /// Why an unusable folder is so.
  const char* fault() const;
  void trim(std::uintmax_t bytes) const;

  std::filesystem::path path_;
  State state_ = State::absent;
};

}  // namespace espalier::detail::cache
