// Where a consumer kernel reads its producer's results. A template needs to know that before it can
// chain the two, since a block has only its own rows on chip.
#pragma once

#include "templates/kernel_template.hpp"

namespace espalier::detail::templates {

/// Each flag is set if at least one read is of that kind.
struct Reach {
  /// The row that the consumer is computing, as the source of its anchor, a dense GEMM.
  bool in_prologue = false;
  /// That row, anywhere else in the consumer.
  bool in_epilogue = false;
  /// The whole row of the group that the consumer's row is in, where the producer pools groups.
  bool own_group = false;
  /// Anything else.
  bool elsewhere = false;

  /// Whether the consumer's GEMM reads the producer, and nothing reads another row than its own.
  bool feeds_own_rows() const { return in_prologue && !own_group && !elsewhere; }
};

Reach reach_of(const Chain& chain);

}  // namespace espalier::detail::templates
