// Reading zip archives, such as .npz and .pt files, with libzip.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "io/file.hpp"

namespace espalier::detail {

inline constexpr std::string_view kZipMagic = "PK\3\4";

class ZipArchive {
 public:
  struct Member {
    std::uint64_t index, size;
    bool has_checksum;
  };

  explicit ZipArchive(const InputFile& file);

  const std::map<std::string, Member>& members() const { return members_; }

  /// Reads up to `most` bytes of a member. If that is the whole member, its checksum is verified.
  std::string read(const std::string& name, std::uint64_t most = UINT64_MAX) const;

 private:
  struct Api;
  struct Stat;

  static const Api& load_api(const InputFile& file);

  const InputFile& file_;
  const Api& api_;
  std::unique_ptr<void, void (*)(void*)> archive_;
  std::map<std::string, Member> members_;
};

}  // namespace espalier::detail
