#include "config.hpp"

#include <algorithm>
#include <cmath>
#include <espalier/core/error.hpp>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace trellis {
namespace {

using Json = nlohmann::json;

std::string listed(std::initializer_list<std::string_view> words) {
  std::string text;
  for (const std::string_view word : words) text.append(text.empty() ? "" : ", ").append(word);
  return text;
}

}  // namespace

Config::Config(std::shared_ptr<const Json> value, std::string place)
    : value_(std::move(value)), place_(std::move(place)) {}

Config Config::read(const std::string& path) {
  std::error_code error;
  std::ifstream file;
  if (std::filesystem::is_regular_file(path, error)) file.open(path);
  if (!file.is_open()) throw es::Error("cannot read the configuration '" + path + "'");
  std::ostringstream text;
  text << file.rdbuf();
  return parse(text.str(), "'" + path + "'");
}

Config Config::parse(const std::string& text, const std::string& source) try {
  return {std::make_shared<const Json>(Json::parse(text)), source};
} catch (const Json::exception& error) {
  throw es::Error(source + " is not JSON: " + error.what());
}

void Config::refuse(const std::string& reason) const { throw es::Error(place_ + ' ' + reason); }

bool Config::has(const std::string& key) const {
  if (!value_->is_object()) refuse("must be an object");
  return value_->contains(key) && !value_->at(key).is_null();
}

Config Config::operator[](const std::string& key) const {
  if (!has(key)) refuse("has no '" + key + "'");
  return {{value_, &value_->at(key)}, place_ + '.' + key};
}

std::vector<Config> Config::list() const {
  if (!value_->is_array()) refuse("must be a list");
  std::vector<Config> elements;
  for (const Json& element : *value_) {
    elements.push_back({{value_, &element}, place_ + '.' + std::to_string(elements.size())});
  }
  return elements;
}

std::vector<Config> Config::list(std::size_t count) const {
  std::vector<Config> elements = list();
  if (elements.size() != count) {
    refuse("must have " + std::to_string(count) + " entries, not " +
           std::to_string(elements.size()));
  }
  return elements;
}

template <>
bool Config::as() const {
  if (!value_->is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

template <>
double Config::as() const {
  if (!value_->is_number()) refuse("must be a number");
  return value_->get<double>();
}

template <>
float Config::as() const {
  return static_cast<float>(as<double>());
}

template <>
int Config::as() const {
  const double number = as<double>();
  if (number != std::floor(number) || std::abs(number) >= 0x1p31) {
    refuse("must be a whole number below 2^31");
  }
  return static_cast<int>(number);
}

template <>
std::string Config::as() const {
  if (!value_->is_string()) refuse("must be a string");
  return value_->get<std::string>();
}

template <>
es::Int3 Config::as() const {
  if (!value_->is_array()) return as<int>();
  const std::vector<Config> axes = list(3);
  return {axes[0].as<int>(), axes[1].as<int>(), axes[2].as<int>()};
}

template <>
es::DType Config::as() const {
  const std::string name = as<std::string>();
  if (name == "float32" || name == "fp32" || name == "f32") return es::float32;
  if (name == "float16" || name == "fp16" || name == "f16") return es::float16;
  if (name == "bfloat16" || name == "bf16") return es::bfloat16;
  refuse("must be float32, float16 or bfloat16, not '" + name + "'");
}

std::size_t Config::choice(const std::string& key,
                           std::initializer_list<std::string_view> choices) const {
  if (!has(key)) return 0;
  const auto name = get<std::string>(key);
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) {
    (*this)[key].refuse("must be one of " + listed(choices) + ", not '" + name + "'");
  }
  return found - choices.begin();
}

const Config& Config::allow(std::initializer_list<std::string_view> keys) const {
  if (!value_->is_object()) refuse("must be an object");
  for (const auto& item : value_->items()) {
    if (std::ranges::find(keys, item.key()) == keys.end()) {
      refuse("has an unknown key '" + item.key() + "'; it takes " + listed(keys));
    }
  }
  return *this;
}

}  // namespace trellis
