// Reading and writing whole files, and private temporary folders.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace espalier::detail::cache {

/// Owns a file descriptor. It may be -1, from a failed `open`, and then reads and writes fail.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor();

  operator int() const { return number_; }
  std::optional<std::string> read_rest() const;
  bool write(std::string_view bytes) const;

 private:
  int number_;
};

std::optional<std::string> read_file(const std::filesystem::path& path);

/// Replaces a file atomically: readers see the old file or all of the new one. Returns whether it
/// succeeded.
bool publish_file(const std::filesystem::path& path, std::string_view contents);

/// A new folder that only this user can enter, removed with its contents on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(std::string_view name) const;
  /// Writes a file there and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view contents) const;
  /// Leaves the folder in place.
  void keep() { kept_ = true; }

 private:
  std::string path_;
  bool kept_ = false;
};

}  // namespace espalier::detail::cache
