// From a fusion to a kernel's text, by the template that matches it.
#pragma once

#include "templates/kernel_template.hpp"

namespace espalier::detail::templates {

struct EmittedKernel {
  KernelSource source;
  Tiling tiling;
  std::vector<Binding> bindings;
  /// The size of the struct that the bindings fill.
  std::size_t argument_bytes;
  /// By the index of a weight's binding.
  std::vector<Packing> packings;
  /// How many tilings there are to choose from.
  int choices;
  /// Whether it can also be emitted `batched`.
  bool batches;
};

/// `choice` counts the tilings from the cheapest.
EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target,
                   int choice = 0, bool batched = false);

}  // namespace espalier::detail::templates
