// A fixture under which expressions remember their results, as they do for users.
#pragma once

#include "runtime/execute.hpp"

class Remembering {
 public:
  Remembering() = default;
  Remembering(const Remembering&) = delete;
  ~Remembering() { espalier::detail::runtime::remembering_allowed = before_; }

 private:
  bool before_ = espalier::detail::runtime::remembering_allowed.exchange(true);
};
