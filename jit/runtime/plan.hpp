// A program's kernels, ready to run.
#pragma once

#include <memory>
#include <vector>

#include "backend/backend.hpp"
#include "ir/program.hpp"

namespace espalier::detail::runtime {

using namespace ir;

class Tuner;

/// A loaded kernel, and how to call it.
struct Routine {
  backend::KernelPtr kernel;
  codegen::Blocking blocking;
  std::vector<codegen::Binding> bindings;
  std::vector<codegen::Packing> packings;
  codegen::SplitLimit split;
  std::string name;
};

Routine load(backend::Backend& runner, const codegen::EmittedKernel& emitted);

/// It serves every program with the same key.
struct Plan {
  struct Launch {
    Routine routine;
    /// Null unless the kernel has other tilings to choose from.
    std::shared_ptr<const Tuner> tuner;
    /// The kernel's rows are this step's elements over this width.
    int first_result;
    i64 width;
    /// The steps that nothing needs after this launch.
    std::vector<int> frees;
  };

  std::vector<u64> key;
  Device device;
  std::vector<Launch> launches;
};

/// A hit builds no text and takes no exclusive lock.
std::shared_ptr<const Plan> plan_for(const Program& program, Device device);

}  // namespace espalier::detail::runtime
