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
  /// How many tilings there are, which of them this is, and which each row class takes.
  int choices, choice;
  PerRowClass<int> choice_by_class;
  /// Whether it can also be emitted `batched`.
  bool batches;
};

/// `choice` counts the tilings from the one that is cheapest for many rows, which also stands in
/// for any that does not exist. By default it is the one for the program's own row class.
EmittedKernel emit(const Program& program, const Fusion& fusion, const Target& target,
                   std::optional<int> choice = {}, bool batched = false);

}  // namespace espalier::detail::templates
