// What all the hooks of one kernel share.
#pragma once

#include <map>
#include <string>

#include "codegen/arguments.hpp"
#include "codegen/fusion.hpp"
#include "codegen/packing.hpp"
#include "codegen/style.hpp"

namespace espalier::detail::codegen {

struct KernelContext {
  /// An elementwise op as the kernel's text defines it.
  struct UsedOp {
    const ScalarOp* op;
    bool half_math;
  };

  const Program& program;
  const Fusion& fusion;
  Style style;
  Arguments arguments{program};
  /// By their names in the text.
  std::map<std::string, UsedOp> ops;
  std::vector<Packing> packings;
  /// The steps that earlier hooks have left on chip, each with its offset in the row `held`.
  std::map<int, i64> held;
  /// The stored steps that hooks read at the kernel's own row, each with its width. A template
  /// takes these after it has written a hook, in order to prefetch them.
  std::map<int, i64> streams;

  /// The threads that share the entries of a row that has too few columns for them to share.
  int entry_threads = 1;
  /// The thread groups that share the entries of a row, if there are too few rows to fill a GPU.
  int groups_per_row = 1;
  /// Whether a thread asks for several entries before it waits for the first.
  bool unrolls_entries = false;

  /// A width as text: a number, or an argument if it is open.
  std::string extent(i64 width) { return arguments.number(width, fusion.is_open(width)); }
  /// A width as a template's constant, which is 0 if it is open.
  i64 constant(i64 width) const { return fusion.is_open(width) ? 0 : width; }
  /// Whether a large result is written past the cache, for which its rows must be whole lines.
  bool may_bypass_cache(const Fusion::Result& result) const {
    return style.manages_cache && !fusion.is_open(result.width) &&
           result.width * size_of(program.node(result.step).dtype) % 64 == 0;
  }
  /// The elements that one thread takes at once from a row of `width`.
  int lanes(i64 width) const;
  /// The name of the type that applies `op` to values of `compute`, for a result of `dtype`.
  std::string op_name(const ScalarOp& op, DType compute, DType dtype);
  /// The definitions of all those types.
  std::string op_definitions() const;
  /// The argument that is the weight of the GEMM `step`, packed as `packing` says.
  std::string weight(int step, const Packing& packing);
};

}  // namespace espalier::detail::codegen
