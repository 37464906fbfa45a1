// A program's kernels, ready to run.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "templates/emit.hpp"

namespace espalier::detail::runtime {

using namespace ir;

class BatchKernel;
class Tuner;

/// A loaded kernel, and how to call it.
struct Routine {
  backend::KernelPtr kernel;
  templates::LaunchShape shape;
  std::vector<codegen::Binding> bindings;
  std::size_t argument_bytes;
  std::vector<codegen::Packing> packings;
  templates::SplitLimit split;
  std::string name;
};

Routine load(backend::Backend& runner, const templates::EmittedKernel& emitted);

/// The launches that compute a program. A plan is reused for every program with the same key.
struct Plan {
  struct Launch {
    Routine routine;
    /// Null unless the kernel has other tilings to choose from.
    std::shared_ptr<const Tuner> tuner;
    /// Null unless several statements can share this launch.
    std::shared_ptr<const BatchKernel> batch_kernel;
    /// The launch's row count is the size of step `first_result` divided by `width`.
    int first_result;
    i64 width;
    /// The steps whose buffers can be freed after this launch.
    std::vector<int> frees;
    /// Whether `first_result` is a Call, and there is no routine.
    bool calls = false;
  };

  std::vector<u64> key;
  Device device;
  std::vector<Launch> launches;
  /// Whether some launch writes each step to memory.
  std::vector<bool> stored;
};

/// Returns the cached plan, or builds one. A cache hit generates no source and takes no exclusive
/// lock.
std::shared_ptr<const Plan> plan_for(const Program& program, Device device);

/// The kernels that the requests would take. It compiles nothing, and is quick if they have a plan.
std::size_t count_kernels(std::span<const Request> requests, Device device);

}  // namespace espalier::detail::runtime
