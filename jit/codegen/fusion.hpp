// The part of a program that becomes one kernel.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace espalier::detail::codegen {

using namespace ir;

/// Why a value goes to memory.
struct Reason {
  enum class Kind : std::uint8_t {
    output,            ///< The statement asks for it.
    reads_other_rows,  ///< Its consumer reads rows that other blocks compute.
    does_not_fit,      ///< A kernel has no room for both it and its consumer.
    cheaper_to_store,  ///< Its consumer would compute it so often that storing it costs less.
    must_be_stored,    ///< It can only be read from memory, or only be written there.
  };

  Kind kind = Kind::output;
  /// The numbers behind the decision, for `explain`.
  std::string detail;
};

/// A larger width may be an argument of its kernel. See runtime/open_extents.hpp.
inline constexpr i64 kLargestFixedExtent = 64;

struct Fusion {
  struct Result {
    int step;
    /// All results have the same number of rows. If no node cares about rows, all widths are 0.
    i64 width;
    Reason reason;
  };

  std::vector<Result> results;
  /// The steps that the kernel computes and those that it reads from memory, in ascending order.
  std::vector<int> computed, loaded;
  /// The step that the kernel template's loops are built around, such as a GEMM; or -1. What leads
  /// to it is its prologue, and what follows from it is its epilogue.
  int anchor = -1;
  /// Further dense GEMMs, which run on the anchor's rows while those are on chip.
  std::vector<int> chained_gemms;
  /// If there are any, the kernel takes the groups of its anchor, a Reduce, in turn. It computes
  /// these values for a group, keeps them on chip, and writes the results of the group's own rows.
  std::vector<Result> pooled;
  /// The widths, and other extents within a row, that the kernel's text must not depend on.
  std::vector<i64> open = {};

  bool is_open(i64 extent) const { return std::ranges::count(open, std::abs(extent)) > 0; }
  bool is_call(const Program& program) const {
    return anchor >= 0 && program.node(anchor).as<Call>() != nullptr;
  }
  bool flat() const { return results.front().width == 0; }
  bool loads(int step) const { return std::ranges::binary_search(loaded, step); }
  bool computes(int step) const { return std::ranges::binary_search(computed, step); }
  /// The result that is `step`, or null.
  const Result* result(int step) const {
    const auto found = std::ranges::find(results, step, &Result::step);
    return found != results.end() ? &*found : nullptr;
  }
  /// A value with as many rows as a launch has.
  const Result& leader() const { return (pooled.empty() ? results : pooled).front(); }
};

/// The names of the ops in a fusion, as users know them, in order.
std::vector<std::string_view> labels_of(const Program& program, const Fusion& fusion);

}  // namespace espalier::detail::codegen
