#include "espalier/nn/cloning.hpp"

#include <utility>

namespace espalier::detail {
namespace {

constinit thread_local Cloning* innermost_cloning = nullptr;

}  // namespace

Cloning::Cloning() : outer_(std::exchange(innermost_cloning, this)) {}

Cloning::~Cloning() { innermost_cloning = outer_; }

Cloning* Cloning::active() { return innermost_cloning; }

}  // namespace espalier::detail
