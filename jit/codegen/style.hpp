// What a kernel template tells the code generator about the hooks that it wants.
#pragma once

#include "core/numbers.hpp"

namespace espalier::detail::codegen {

struct Style {
  /// The elements in every vector. If it is 0, a vector has `vector_bytes` of the kernel's widest
  /// type, or as many fewer elements as divide the row.
  int lanes = 0, vector_bytes = 0;
  /// Whether a vector must start at a multiple of its own length.
  bool aligned_vectors = false;
  /// The floats that one thread's vector registers hold, if short loops should be unrolled to keep
  /// a row in them. Otherwise 0.
  i64 register_floats = 0;
  /// Whether the hooks should prefetch gathered rows, and use streaming loads and stores.
  bool manages_cache = false;
  /// Whether a costly pass should compute several vectors before it stores any of them.
  bool interleaves_vectors = false;
  /// Whether the template has `BlockAccumulators`, for the products of a blocked sparse matrix.
  bool tiles_blocks = false;
  /// Whether the template has `HalfMath`, whose approximations suffice for a half-precision result.
  bool has_half_math = false;
  /// Whether signed overflow wraps. If not, modular ops compute on unsigned integers.
  bool signed_overflow_wraps = false;
};

/// Only bodies of middling cost are interleaved: the core overlaps cheap ones by itself, and costly
/// ones would compile slowly.
constexpr bool repays_interleaving(int cost) { return cost >= 16 && cost <= 128; }

}  // namespace espalier::detail::codegen
