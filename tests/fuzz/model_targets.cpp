// Files about a model: its configuration, and the state of its training.
#include <cmath>
#include <set>

#include "espalier/io/model_config.hpp"
#include "espalier/io/safetensors.hpp"
#include "fuzz/properties.hpp"
#include "fuzz/targets.hpp"
#include "io/frozen/run.hpp"

namespace fuzz {
namespace {

/// Asks for each value as every type, and writes it down as the one that it is.
std::string walk(const es::ModelConfig& value) {
  const auto keys = attempt_file([&] { return value.keys(); });
  const auto list = attempt_file([&] { return value.list(); });
  const auto text = attempt_file([&] { return value.as<std::string>(); });
  const auto truth = attempt_file([&] { return value.as<bool>(); });
  const auto real = attempt_file([&] { return value.as<double>(); });
  require(keys.has_value() + list.has_value() + text.has_value() + truth.has_value() +
                  real.has_value() <=
              1,
          "a value has one type");

  if (real) {
    const auto whole = attempt_file([&] { return value.as<int>(); });
    const auto narrow = attempt_file([&] { return value.as<float>(); });
    require(!whole || *whole == *real, "an int is exact");
    require(!narrow || std::isfinite(*narrow) == std::isfinite(*real), "a float does not overflow");
    return str(*real);
  }
  if (text) {
    const auto dtype = attempt_file([&] { return value.as<es::DType>(); });
    return dtype ? str(*dtype) : *text;
  }

  std::vector<std::string> parts;
  if (list) {
    if (const auto axes = attempt_file([&] { return value.as<es::Int3>(); })) return str(*axes);
    for (const es::ModelConfig& element : *list) parts.push_back(walk(element));
    return str('[', join(parts), ']');
  }
  if (keys) {
    for (const std::string& key : *keys) {
      if (value.has(key)) parts.push_back(str(key, ": ", walk(value[key])));
    }
    return str('{', join(parts), '}');
  }
  return !truth ? "null" : *truth ? "true" : "false";
}

}  // namespace

std::string examine_config(const std::string& path) {
  const auto config = attempt_file([&] { return es::ModelConfig::read(path); });
  return config ? walk(*config) : config.refusal;
}

std::string examine_state(const std::string& path) {
  FrozenRun run;
  const Tensors before = run.entries();
  const auto after = attempt([&] {
    run.state.load(path);
    return run.entries();
  });
  if (!after) {
    require(after.refused_with(path.c_str()), "a refusal names the file");
    require(identical(run.entries(), before), "a file that is refused changes nothing");
    return after.refusal;
  }

  const Tensors stored = es::load_safetensors(path).tensors;
  const std::set<std::string> optional{"sgd.param_groups.0.nesterov", "scaler.growth_factor",
                                       "scaler.backoff_factor", "scaler.growth_interval",
                                       "average.exponential"};
  for (const auto& [name, tensor] : *after) {
    require(
        stored.contains(name) || (optional.contains(name) && identical(before.at(name), tensor)),
        "a file lacks only options, which stay as they were");
  }
  for (const auto& [name, tensor] : stored) {
    require(after->contains(name), "each tensor is used");
    // A module casts what it is given, and a schedule sets its rate.
    if (name.starts_with("model.") || name == "adam.param_groups.0.lr") continue;
    require(identical(after->at(name), tensor), "the state is the file's");
  }
  return str("step ", run.scheduler.last_epoch(), ", weight ", summary(run.model.weight.value()));
}

}  // namespace fuzz
