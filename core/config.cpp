#include "espalier/core/config.hpp"

#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "core/tf32.hpp"

namespace espalier {
namespace {

/// The canonical names come first, in the enum's order, because `to_string` indexes this array.
constexpr std::array<std::pair<std::string_view, ConvAlgorithm>, 7> kNames{{
    {"automatic", ConvAlgorithm::automatic},
    {"implicit_gemm", ConvAlgorithm::implicit_gemm},
    {"gather_scatter", ConvAlgorithm::gather_scatter},
    {"auto", ConvAlgorithm::automatic},
    {"spconv", ConvAlgorithm::implicit_gemm},
    {"flex_gemm", ConvAlgorithm::implicit_gemm},
    {"torchsparse", ConvAlgorithm::gather_scatter},
}};

ConvAlgorithm named(std::string_view setting, std::string_view name) {
  std::vector<std::string_view> known;
  for (const auto& [word, algorithm] : kNames) {
    if (word == name) return algorithm;
    known.push_back(word);
  }
  detail::fail(setting, "there is no algorithm '", name, "'; there are ", detail::join(known));
}

/// A setting that is read from the environment on first use, unless `set` was called earlier.
template <class T>
class Setting {
 public:
  template <class Read>
  T get(Read from_environment) {
    if (int unset = kUnset; value_ == kUnset)
      value_.compare_exchange_strong(unset, int(from_environment()));
    return T(value_.load());
  }
  void set(T value) { value_ = int(value); }

 private:
  static constexpr int kUnset = -1;
  std::atomic<int> value_{kUnset};
};

constinit Setting<ConvAlgorithm> algorithm_setting;
constinit Setting<bool> tuning_setting, tf32_setting;

bool is_switched_on(const char* variable) {
  const std::string value = detail::environment(variable);
  if (!value.empty() && value != "0" && value != "1")
    detail::fail(variable, "it must be 0 or 1, but is '", value, '\'');
  return value == "1";
}

}  // namespace

std::string to_string(ConvAlgorithm algorithm) {
  return std::string(kNames.at(int(algorithm)).first);
}

ConvAlgorithm config::conv_algorithm() {
  return algorithm_setting.get([] {
    const std::string name = detail::environment("ESPALIER_CONV");
    return name.empty() ? ConvAlgorithm::automatic : named("ESPALIER_CONV", name);
  });
}

void config::set_conv_algorithm(ConvAlgorithm algorithm) { algorithm_setting.set(algorithm); }

void config::set_conv_algorithm(std::string_view name) {
  algorithm_setting.set(named("set_conv_algorithm", name));
}

bool config::tuning() {
  return tuning_setting.get([] { return is_switched_on("ESPALIER_TUNE"); });
}

void config::set_tuning(bool on) { tuning_setting.set(on); }

bool config::allow_tf32() {
  return detail::Tf32Scope::active ||
         tf32_setting.get([] { return is_switched_on("ESPALIER_TF32"); });
}

void config::set_allow_tf32(bool on) { tf32_setting.set(on); }

}  // namespace espalier
