// Choosing how convolutions are computed.
#pragma once

#include <string_view>

#include "espalier/core/config.hpp"

namespace es = espalier;

/// Sets the algorithm for a scope.
class Using {
 public:
  explicit Using(std::string_view name) { es::config::set_conv_algorithm(name); }
  Using(const Using&) = delete;
  ~Using() { es::config::set_conv_algorithm(before_); }

 private:
  es::ConvAlgorithm before_ = es::config::conv_algorithm();
};
