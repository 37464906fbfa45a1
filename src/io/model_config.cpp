#include "espalier/io/model_config.hpp"

#include <algorithm>
#include <cmath>

#include "io/file.hpp"
#include "io/json.hpp"
#include "io/lines.hpp"

namespace espalier {
namespace {

using detail::abridged;
using detail::Json;

const Json& json_of(const std::shared_ptr<const void>& value) {
  return *static_cast<const Json*>(value.get());
}

}  // namespace

ModelConfig::ModelConfig(std::shared_ptr<const void> value, std::string place)
    : value_(std::move(value)), place_(std::move(place)) {}

ModelConfig ModelConfig::read(const std::string& path) {
  detail::InputFile file("ModelConfig", path);
  if (file.remaining() > detail::kMaxJsonBytes) {
    file.refuse("has ", file.remaining(), " bytes; the limit is ", detail::kMaxJsonBytes);
  }
  return parse(detail::read_text(file), "'" + path + "'");
}

ModelConfig ModelConfig::parse(const std::string& text, const std::string& source) {
  return {detail::parse_python_json(source, text), source};
}

void ModelConfig::refuse(const std::string& reason) const {
  throw Error(place_ + ' ' + abridged(reason));
}

bool ModelConfig::has(const std::string& key) const {
  if (!json_of(value_).is_object()) refuse("must be an object");
  return json_of(value_).contains(key) && !json_of(value_).at(key).is_null();
}

ModelConfig ModelConfig::operator[](const std::string& key) const {
  if (!has(key)) refuse("has no '" + key + "'");
  return {{value_, &json_of(value_).at(key)}, abridged(place_ + '.' + key)};
}

std::vector<std::string> ModelConfig::keys() const {
  if (!json_of(value_).is_object()) refuse("must be an object");
  std::vector<std::string> found;
  for (const auto& item : json_of(value_).items()) found.push_back(item.key());
  return found;
}

std::vector<ModelConfig> ModelConfig::list() const {
  if (!json_of(value_).is_array()) refuse("must be a list");
  std::vector<ModelConfig> elements;
  for (const Json& element : json_of(value_)) {
    elements.push_back({{value_, &element}, place_ + '.' + std::to_string(elements.size())});
  }
  return elements;
}

std::vector<ModelConfig> ModelConfig::list(std::size_t count) const {
  std::vector<ModelConfig> elements = list();
  if (elements.size() != count) {
    refuse("must have " + std::to_string(count) + " entries, not " +
           std::to_string(elements.size()));
  }
  return elements;
}

template <>
bool ModelConfig::as() const {
  if (!json_of(value_).is_boolean()) refuse("must be true or false");
  return json_of(value_).get<bool>();
}

template <>
double ModelConfig::as() const {
  if (!json_of(value_).is_number()) refuse("must be a number");
  return json_of(value_).get<double>();
}

template <>
float ModelConfig::as() const {
  const auto number = static_cast<float>(as<double>());
  if (std::isinf(number) && std::isfinite(as<double>())) refuse("is too large for float32");
  return number;
}

template <>
int ModelConfig::as() const {
  const double number = as<double>();
  if (number != std::floor(number) || std::abs(number) >= 0x1p31) {
    refuse("must be a whole number below 2^31");
  }
  return static_cast<int>(number);
}

template <>
std::string ModelConfig::as() const {
  if (!json_of(value_).is_string()) refuse("must be a string");
  return json_of(value_).get<std::string>();
}

template <>
Int3 ModelConfig::as() const {
  if (!json_of(value_).is_array()) return as<int>();
  const std::vector<ModelConfig> axes = list(3);
  return {axes[0].as<int>(), axes[1].as<int>(), axes[2].as<int>()};
}

template <>
DType ModelConfig::as() const {
  const std::string name = as<std::string>();
  if (name == "float32" || name == "fp32" || name == "f32") return float32;
  if (name == "float16" || name == "fp16" || name == "f16") return float16;
  if (name == "bfloat16" || name == "bf16") return bfloat16;
  refuse("must be float32, float16 or bfloat16, not '" + name + "'");
}

std::size_t ModelConfig::choice(const std::string& key,
                                std::initializer_list<std::string_view> choices) const {
  if (!has(key)) return 0;
  const auto name = get<std::string>(key);
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) {
    (*this)[key].refuse("must be one of " + detail::join(choices) + ", not '" + name + "'");
  }
  return found - choices.begin();
}

const ModelConfig& ModelConfig::allow(std::initializer_list<std::string_view> allowed) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(allowed, key) == allowed.end()) {
      refuse("has an unknown key '" + key + "'; it takes " + detail::join(allowed));
    }
  }
  return *this;
}

}  // namespace espalier
