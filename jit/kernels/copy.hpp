// Tasks that copy memory within one device, or fill it with row numbers.
#pragma once

#include "kernels/task.hpp"

namespace espalier::kernels {

/// Each index moves `run` bytes. On a GPU that is 1, 4 or 16, and divides both addresses and
/// `bytes`.
struct CopyBytes {
  ES_TASK(CopyBytes, "copy.hpp");
  const u8* from;
  u8* to;
  i64 bytes, run;

  ES_FN void operator()(i64 index) const {
#ifdef __CUDACC__
    if (run == 16) {
      reinterpret_cast<int4*>(to)[index] = reinterpret_cast<const int4*>(from)[index];
    } else if (run == 4) {
      reinterpret_cast<int*>(to)[index] = reinterpret_cast<const int*>(from)[index];
    } else {
      to[index] = from[index];
    }
#else
    const i64 first = index * run, left = bytes - first;
    __builtin_memcpy(to + first, from + first, left < run ? left : run);
#endif
  }
};

/// Copies booleans and normalises them, since kernels rely on each being 0 or 1.
struct CopyFlags {
  ES_TASK(CopyFlags, "copy.hpp");
  const u8* from;
  u8* to;

  ES_FN void operator()(i64 index) const { to[index] = from[index] != 0; }
};

struct NumberRows {
  ES_TASK(NumberRows, "copy.hpp");
  int* to;

  ES_FN void operator()(i64 index) const { to[index] = int(index); }
};

}  // namespace espalier::kernels
