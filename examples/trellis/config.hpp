// TRELLIS.2's JSON configurations.
#pragma once

#include <cstddef>
#include <espalier/core/dtype.hpp>
#include <espalier/core/shape.hpp>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace trellis {

namespace es = espalier;

/// A JSON value that knows where it came from. A wrong one is an `es::Error` that names the place.
class Config {
 public:
  static Config read(const std::string& path);
  static Config parse(const std::string& text, const std::string& source = "config");

  /// A null counts as absent.
  bool has(const std::string& key) const;
  Config operator[](const std::string& key) const;
  /// The elements of a list, of which there must be `count` if that is given.
  std::vector<Config> list() const;
  std::vector<Config> list(std::size_t count) const;

  /// `T` is bool, int, float, double, std::string, `es::Int3` or `es::DType`.
  template <class T>
  T as() const;

  template <class T>
  T get(const std::string& key) const {
    return (*this)[key].as<T>();
  }
  template <class T>
  T get(const std::string& key, const T& otherwise) const {
    return has(key) ? get<T>(key) : otherwise;
  }

  /// The place among `choices` of the string under `key`; 0 if there is none.
  std::size_t choice(const std::string& key, std::initializer_list<std::string_view> choices) const;

  /// Refuses any other key, so that a misspelt one is not silently ignored.
  const Config& allow(std::initializer_list<std::string_view> keys) const;

  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  Config(std::shared_ptr<const nlohmann::json> value, std::string place);

  std::shared_ptr<const nlohmann::json> value_;
  std::string place_;
};

}  // namespace trellis
