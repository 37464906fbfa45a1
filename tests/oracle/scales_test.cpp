// The oracle's conventions for voxels, against answers that are written out.
#include "oracle/scales.hpp"

#include "support/catch.hpp"

using oracle::Array;
using oracle::Sparse;
using oracle::Values;
using oracle::Voxels;

TEST_CASE("the oracle floors parents, and numbers children with x fastest", "[oracle]") {
  const Sparse x{{{0, 0, 1, 0}, {0, -1, 0, 1}, {0, 1, 0, 0}}, Array({3, 1}, {1, 2, 3}), 1};
  const Sparse packed = spatial2channel(parents(x, {2, 2, 2}), x.feats);
  CHECK(packed.voxels == Voxels{{0, -1, 0, 0}, {0, 0, 0, 0}});
  CHECK(packed.feats.values == Values{0, 0, 0, 0, 0, 2, 0, 0, 0, 3, 1, 0, 0, 0, 0, 0});
  CHECK(children(packed, {2, 2, 2}, packed.feats).fine.voxels ==
        Voxels{{0, -1, 0, 1}, {0, 1, 0, 0}, {0, 0, 1, 0}});
}

TEST_CASE("the oracle's strided convs flip no weight, and clip only to a grid", "[oracle]") {
  Sparse x{{{0, 0, 0, 3}, {0, 0, 0, 0}}, Array({2, 1}, {1, 2}), 1};
  const Array weight({1, 1, 1, 3, 1}, {1, 10, 100});
  const oracle::Window window{{1, 1, 3}, {1, 1, 2}, {0, 0, 1}};
  CHECK(convolve_down(strided(x, window), x.feats, weight).feats.values == Values{20, 100, 1});
  CHECK(convolve_up(transposed(x, window), x.feats, weight).feats.values ==
        Values{2, 20, 200, 1, 10, 100});
  x.grid = {1, 1, 4};
  CHECK(convolve_down(strided(x, window), x.feats, weight).feats.values == Values{20, 100});
  CHECK(convolve_up(transposed(x, window), x.feats, weight).feats.values == Values{20, 200, 1, 10});
}

TEST_CASE("the oracle centres a voxel on its half, and turns z fastest on the curve", "[oracle]") {
  const Sparse x{{{0, 0, 0, 2}, {0, 1, 0, 0}, {0, 0, 0, 1}}, Array({3, 1}, {8, 16, 32}), 1};
  CHECK(trilinear(x, Array({2, 4}, {0, 1.5, 0.5, 0.5, 0, 0.5, 0, 1.75})).values == Values{16, 13});
  CHECK(sort_morton(x).feats.values == Values{32, 16, 8});
}
