// What a statement does on the stand-in driver.
#pragma once

#include <cstdint>

#include "standin.h"
#include "statements.hpp"

namespace bench {

/// Of one warm evaluation. Global traffic leaves out the statement's cached operands.
struct Counts {
  std::uint64_t launches = 0;
  std::uint64_t compulsory_bytes = 0;  ///< The input, the weight and the result, once each.
  std::uint64_t requested_bytes = 0;
  std::uint64_t sector_bytes = 0;  ///< Of all the sectors that the requests touch.
  std::uint64_t used_bytes = 0;    ///< Requested, but for no buffer more than its sectors hold.
  /// The last two again, for loads alone.
  std::uint64_t loaded_sector_bytes = 0, loaded_used_bytes = 0;
  std::uint64_t shared_accesses = 0, bank_conflicts = 0;
  std::uint64_t instructions = 0;
  std::uint64_t mma_multiply_adds = 0;

  double traffic() const { return double(requested_bytes) / double(compulsory_bytes); }
  double sector_use() const { return double(used_bytes) / double(sector_bytes); }
  double loaded_sector_use() const {
    return double(loaded_used_bytes) / double(loaded_sector_bytes);
  }
  double conflict_share() const { return double(bank_conflicts) / double(shared_accesses); }
};

/// The memory pool must be off, so that each tensor is an allocation of its own.
Counts count(const Standin& standin, const Statement& statement);

}  // namespace bench
