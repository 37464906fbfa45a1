// Which arrays an expression reads.
//
// Beside each lazy value is an `Origin`. An array's has its view and its version; an op's has the
// origins of its operands. Evaluation walks them to check that no array has been written since, and
// to find the inputs of the autograd node.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <span>
#include <vector>

#include "bridge/arrays.hpp"

namespace espalier::detail::python {

struct Origin;
using OriginPtr = std::shared_ptr<const Origin>;

/// It holds Python objects, so only a thread that has the GIL may drop one.
struct Origin : std::enable_shared_from_this<Origin> {
  Origin() = default;
  Origin(const Origin&) = delete;
  ~Origin();

  /// Whether gradients flow through it.
  bool tracked = false;

  // Of an op.
  mutable boost::container::small_vector<OriginPtr, 3> operands;
  /// `Torch::saving_hook()` when it was built, if it is tracked.
  nb::object hook;

  // Of an array. If it is tracked, its term is a leaf of the library's own autograd.
  nb::object array;
  bool is_torch = false;
  /// An inference tensor counts no writes, so its version is a sample of its elements.
  bool is_inference = false;
  i64 version = 0;
  /// Set by `note_write`.
  mutable bool written = false;
  Memory memory;
  TermPtr term;

  /// The last walk that came here, and the last that came along tracked origins.
  mutable u64 seen = 0, seen_tracked = 0;
};

/// Views an array. While an expression holds the result, the same array gives the same origin, so
/// that a statement reads it once and sums its gradient in the kernel.
OriginPtr origin_of_array(nb::handle array, bool grad_enabled);

/// Packs a weight once for each of its PyTorch versions, or again at each evaluation.
void set_frozen(nb::handle array, bool frozen);

/// Records a write that the array's version does not count.
void note_write(nb::handle array);

struct Sources {
  std::vector<const Origin*> arrays;
  /// Those of the arrays that a gradient may reach.
  std::vector<const Origin*> leaves;
};

/// Lists the arrays beneath these origins, which may be null. It throws if any has changed.
Sources checked_sources(std::span<const OriginPtr> origins);

}  // namespace espalier::detail::python
