// A convolution's index map as a list of (input, output) pairs, for gather-GEMM-scatter.
#pragma once

#include <string_view>

#include "coords/groups.hpp"

namespace espalier::detail {

struct Pairs {
  i64 count;
  /// From each pair to its source row and its tap.
  ir::RelationPtr sources;
  /// Each result row's pairs, in the order of their taps.
  Groups of_row;
};

/// `table` has `rows` result rows. The pairs are cached on it, and building them synchronises with
/// the device once.
Pairs pairs_of(std::string_view op, const ir::Relation& table, i64 rows);

}  // namespace espalier::detail
