// Vectors of booleans with a byte for each lane, for statements that have no other dtype. Elsewhere
// a boolean takes a 32-bit lane, to match the floats beside it.
#pragma once

#include "kernels/cpu/memory.hpp"

namespace espalier::kernels {

constexpr int kByteLanes = 4 * kLanes;
using Booleans = Vec<i8, kByteLanes>;

ES_FN Booleans load_stream(const bool8* row, Run<kByteLanes> run) {
  Booleans lanes;
  __builtin_memcpy(&lanes, row + run.at, sizeof lanes);
  return lanes;
}

template <class T>
requires is_same<T, bool8> ES_FN Booleans to(Booleans x) { return (x != 0) & 1; }

ES_FN void store(bool8* row, Run<kByteLanes> run, Booleans lanes) {
  write<kByteLanes>(row + run.at, lanes);
}

ES_FN void store_stream(i64 bypass, bool8* row, Run<kByteLanes> run, Booleans lanes) {
  if (bypass != 0) return write_through(row + run.at, lanes);
  store(row, run, lanes);
}

}  // namespace espalier::kernels
