// A model's JSON configuration, such as a Hugging Face folder's config.json.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "espalier/core/dtype.hpp"
#include "espalier/core/shape.hpp"

namespace espalier {

/// A JSON value that remembers its file and its key, so that the `Error` for a wrong value can name
/// them. A number may also be `NaN`, `Infinity` or `-Infinity`, as Python writes them.
class ModelConfig {
 public:
  /// Reads a JSON file.
  static ModelConfig read(const std::string& path);
  /// Parses JSON text. Errors name it as `source`.
  static ModelConfig parse(const std::string& text, const std::string& source = "config");

  /// Whether this object has `key`. A null value counts as absent.
  bool has(const std::string& key) const;
  /// Returns the value under `key`, and throws if there is none.
  ModelConfig operator[](const std::string& key) const;
  /// Returns this object's keys in alphabetical order.
  std::vector<std::string> keys() const;
  /// Returns the elements of a list. The second form throws unless there are exactly `count`.
  std::vector<ModelConfig> list() const;
  std::vector<ModelConfig> list(std::size_t count) const;

  /// Converts this value to `T`, which is bool, int, float, double, std::string, `Int3` or `DType`.
  template <class T>
  T as() const;

  /// Returns the value under `key` as a `T`. If it is absent, this returns `otherwise`, or throws
  /// if that is not given.
  template <class T>
  T get(const std::string& key) const {
    return (*this)[key].as<T>();
  }
  template <class T>
  T get(const std::string& key, const T& otherwise) const {
    return has(key) ? get<T>(key) : otherwise;
  }

  /// Returns the index in `choices` of the string under `key`, or 0 if the key is absent.
  std::size_t choice(const std::string& key, std::initializer_list<std::string_view> choices) const;

  /// Throws if this object has a key outside `allowed`, so that a misspelt key is not ignored.
  const ModelConfig& allow(std::initializer_list<std::string_view> allowed) const;

  /// Throws an `Error` that names this value's file and key, and gives `reason`.
  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  ModelConfig(std::shared_ptr<const void> value, std::string place);

  std::shared_ptr<const void> value_;  ///< Untyped, so that users need no JSON library.
  std::string place_;
};

template <>
bool ModelConfig::as() const;
template <>
int ModelConfig::as() const;
template <>
float ModelConfig::as() const;
template <>
double ModelConfig::as() const;
template <>
std::string ModelConfig::as() const;
template <>
Int3 ModelConfig::as() const;
template <>
DType ModelConfig::as() const;

}  // namespace espalier
