// What the hooks of one kernel share.
#pragma once

#include <map>
#include <string>

#include "codegen/arguments.hpp"
#include "codegen/fusion.hpp"
#include "codegen/kernel.hpp"
#include "codegen/target.hpp"

namespace espalier::detail::codegen {

struct KernelContext {
  const Program& program;
  const Fusion& fusion;
  const Target& target;
  Arguments arguments{program};
  /// The elementwise ops that have been used, by their names in the text.
  std::map<std::string, const ScalarOp*> ops;
  std::vector<Packing> packings;
  /// The steps that earlier hooks have left in the row `held`, and where.
  std::map<int, i64> held;

  /// On a GPU, the threads that share the entries of a sparse matrix's row, which has too few
  /// columns for them to share those; or 1.
  int entry_threads = 1;
  /// On a GPU, the teams that share the entries of a deep relation's row; or 1.
  int groups_per_row = 1;
  /// On a GPU, whether a thread asks for several entries before it waits for the first.
  bool unrolls_entries = false;

  /// The elements that one thread takes at once from a row of `width`.
  int lanes(i64 width) const;
  /// The type that applies `op` to values of `compute`, for a result of `dtype`.
  std::string op_name(const ScalarOp& op, DType compute, DType dtype);
  /// The definitions of those types.
  std::string op_definitions() const;
  /// The argument that is a GatherGemm's weight, so packed.
  std::string weight(int step, const Packing& packing);
};

}  // namespace espalier::detail::codegen
