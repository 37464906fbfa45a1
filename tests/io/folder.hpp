// Making files byte by byte.
#pragma once

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>

#include "espalier/tensor/tensor.hpp"
#include "support/child.hpp"

/// A folder that lasts as long as one test.
class Folder {
 public:
  std::string path(const std::string& name) const { return scratch_ / name; }

  /// Gives the path.
  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  std::string read(const std::string& name) const {
    std::ifstream in(path(name), std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

 private:
  Scratch scratch_;
};

enum class Endian { little, big };

/// The values, each as its own type stores it.
template <class... Values>
std::string packed(Endian endian, Values... values) {
  const auto one = [&](auto value) {
    std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
    if (endian == Endian::big) std::reverse(bytes.begin(), bytes.end());
    return bytes;
  };
  return (one(values) + ...);
}

/// With `to` in place of the first `from`.
inline std::string replaced(std::string bytes, const std::string& from, const std::string& to) {
  return bytes.replace(bytes.find(from), from.size(), to);
}

inline std::string bytes_of(const es::Tensor& tensor) {
  std::string bytes(tensor.nbytes(), '\0');
  tensor.copy_bytes_to(bytes.data());
  return bytes;
}
