// Seeing what a model would launch on any target, without a device or a compiler.
#pragma once

#include <functional>
#include <utility>

#include "ir/program.hpp"
#include "templates/target.hpp"

namespace espalier::detail::runtime {

using namespace ir;

/// While a `DryRun` exists, this thread passes each statement to `visit` before running it. If
/// `visit` returns false, the statement is skipped and its results are uninitialised.
class DryRun {
 public:
  using Visit = std::function<bool(const Program&)>;

  DryRun(const templates::Target& its_target, Visit its_visit)
      : target(its_target), visit(std::move(its_visit)), outer_(std::exchange(active_, this)) {}
  DryRun(const DryRun&) = delete;
  ~DryRun() { active_ = outer_; }

  /// The innermost one of this thread, or null.
  static const DryRun* active() { return active_; }

  /// The simulated target, which decides which values a forward pass saves for the backward pass.
  const templates::Target target;
  const Visit visit;

 private:
  static inline constinit thread_local const DryRun* active_ = nullptr;
  const DryRun* outer_;
};

}  // namespace espalier::detail::runtime
