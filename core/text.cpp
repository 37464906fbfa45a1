#include "core/text.hpp"

#include <array>
#include <charconv>
#include <cstdlib>

namespace espalier::detail {

std::string real_to_string(float value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace espalier::detail
