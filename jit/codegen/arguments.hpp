// A kernel's arguments: what they are called in its text, and where a launch finds them.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::codegen {

using namespace ir;

/// One 64-bit argument, as a place in any program that has the kernel's key.
struct Binding {
  enum class Part : std::uint8_t {
    input,
    output,
    scalar,  ///< Operand `index` of a Map.
    weight,  ///< A GatherGemm's weight, in the kernel's packing number `index`.
    // A GatherGemm's `SplitK`.
    partials,
    arrivals,
    k_splits,
    zero,  ///< A GatherGemm's `source_zero`.
    /// Word `index` of an Attend's `kernels::Sequences`.
    sequences,
    count,   ///< An WeightGrad's.
    bypass,  ///< Whether an output is written past the CPU's caches.
    // The rest are parts of the step's relation; `index` picks a dim.
    sources,
    length,  ///< Of `sources`.
    offsets,
    order,
    picks,
    pitch,
    taps,
    offset,
    size,
    reciprocal,  ///< Of `size`, for `quotient`.
    stride,
    first,
    last,
  };

  int step;
  Part part;
  int index = 0;

  friend bool operator<(const Binding& a, const Binding& b) {
    return std::tie(a.step, a.part, a.index) < std::tie(b.step, b.part, b.index);
  }
};

/// The value of an argument that is part of a node, as opposed to a step's buffer.
u64 node_argument(const Node& node, const Binding& binding);

/// A dtype's name in kernels.
std::string type_name(DType dtype);

class Arguments {
 public:
  explicit Arguments(const Program& program) : program_(program) {}

  /// Returns the argument's name, adding it on first use.
  std::string use(Binding binding);

  /// The definition of `struct Args`. Its first member, `rows`, has no binding.
  std::string definition() const;
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  std::string type_of(const Binding& binding) const;

  const Program& program_;
  std::vector<Binding> bindings_;
  std::map<Binding, std::string> names_;
  std::map<Binding::Part, int> used_;
};

}  // namespace espalier::detail::codegen
