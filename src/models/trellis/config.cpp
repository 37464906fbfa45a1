#include "config.hpp"

#include <algorithm>

namespace trellis {

Config read_args(const std::string& path, std::span<const char* const> names) {
  const Config config = Config::read(path);
  const auto name = config.get<std::string>("name");
  if (std::ranges::find(names, name) == names.end()) {
    config.refuse("describes a " + name + ", where a " + names[0] + " is needed");
  }
  return config["args"];
}

}  // namespace trellis
