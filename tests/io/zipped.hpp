// Making zip archives, without compression.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/folder.hpp"

using Members = std::map<std::string, std::string>;

inline std::uint32_t crc32_of(const std::string& bytes) {
  std::uint32_t crc = ~0u;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

inline std::string zipped(const Members& members) {
  using u16 = std::uint16_t;
  using u32 = std::uint32_t;
  std::string body, directory;
  for (const auto& [name, bytes] : members) {
    const std::string description =
        packed(Endian::little, u16{20}, std::uint64_t{0}, crc32_of(bytes), u32(bytes.size()),
               u32(bytes.size()), u16(name.size()), u16{0});
    directory.append("PK\1\2\x14\3").append(description).append(10, '\0');
    directory.append(packed(Endian::little, u32(body.size()))).append(name);
    body.append("PK\3\4").append(description).append(name).append(bytes);
  }
  const auto count = u16(members.size());
  return body + directory + "PK\5\6" +
         packed(Endian::little, u32{0}, count, count, u32(directory.size()), u32(body.size()),
                u16{0});
}
