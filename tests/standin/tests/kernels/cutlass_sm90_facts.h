// What the host must know to launch one of the GEMMs in cutlass_sm90.cuh.
#pragma once

struct GemmFacts {
  /// A tensor map's place among the parameters, its box, and its CUtensorMapSwizzle.
  struct Map {
    unsigned offset, columns, rows, swizzle;
  };

  unsigned blocks_x, blocks_y, threads, shared_bytes;
  /// Of A, B, C and D.
  Map maps[4];
};
