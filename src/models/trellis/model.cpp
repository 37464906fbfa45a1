#include "espalier/models/trellis/model.hpp"

#include <algorithm>

namespace espalier::models::trellis {

Config args_in(const Config& config, std::span<const char* const> names) {
  const auto name = config.get<std::string>("name");
  if (std::ranges::find(names, name) == names.end()) {
    config.refuse("describes a " + name + ", where a " + names[0] + " is needed");
  }
  return config["args"];
}

}  // namespace espalier::models::trellis
