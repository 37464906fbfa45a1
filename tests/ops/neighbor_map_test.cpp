#include <algorithm>
#include <numeric>
#include <set>

#include "support/testing.hpp"

namespace {

constexpr int kLimit = es::CoordinateSet::kLimit;

void check_map(const Cloud& cloud, es::Int3 k = 3, es::Int3 d = 1) {
  CAPTURE(cloud.rows(), k, d);
  const es::NeighborMap map = cloud.set.neighbor_map(k, d);
  CHECK(map.sources.device() == es::default_device());

  // The order of positions is the device's choice, but each row has exactly one.
  const auto rows = map.rows.to_vector<std::int64_t>();
  std::vector<std::int64_t> sorted = rows, each(cloud.rows());
  std::sort(sorted.begin(), sorted.end());
  std::iota(each.begin(), each.end(), 0);
  REQUIRE(sorted == each);

  std::vector<double> sources;
  for (const auto& tap : oracle::neighbors(cloud.voxels, {k.x, k.y, k.z}, {d.x, d.y, d.z})) {
    for (const std::int64_t row : rows) sources.push_back(tap[row]);
  }
  CHECK(agrees(map.sources, Array({k.volume(), cloud.rows()}, sources), exactly(es::int32)));
}

}  // namespace

TEST_CASE("neighbor_map for each shape of kernel", "[conv]") {
  const Cloud cloud(Samples(50).voxels({300, 0, 1, 120}, 8, -4));
  check_map(cloud);
  check_map(cloud, 1);
  check_map(cloud, 2);
  check_map(cloud, 5);
  check_map(cloud, {1, 3, 4});
  check_map(cloud, 3, 2);
  check_map(cloud, {3, 2, 1}, {3, 2, 7});
}

TEST_CASE("neighbor_map on many rows, in any order", "[conv]") {
  oracle::Voxels voxels = Samples(51).voxels({5000, 4100}, 24);
  check_map(Cloud(voxels));
  std::sort(voxels.begin(), voxels.end());
  check_map(Cloud(voxels));
}

TEST_CASE("a GPU builds a map in ten launches, and orders it by its taps", "[.][cuda]") {
  const es::Tensor coords = upload(Samples(53).voxels({9000, 6000}, 30));
  const std::int64_t before = es::stats().launches;
  const es::NeighborMap map = es::CoordinateSet(coords).neighbor_map(3);
  CHECK(es::stats().launches - before <= 10);

  // Positions with the same taps are adjacent, and in the order of their rows.
  const std::vector<int> sources = map.sources.to_vector<int>(), rows = map.rows.to_vector<int>();
  std::set<int> seen;
  int faults = 0;
  for (std::size_t at = 0, previous = -1; at < rows.size(); ++at) {
    std::size_t mask = 0;
    for (int tap = 0; tap < 27; ++tap)
      mask |= std::size_t(sources[tap * rows.size() + at] >= 0) << tap;
    faults += mask == previous ? rows[at] < rows[at - 1] : !seen.insert(int(mask)).second;
    previous = mask;
  }
  CHECK(faults == 0);
}

TEST_CASE("neighbours do not wrap round at the limits", "[conv]") {
  // In a packed key, one step beyond an axis's end is the start of the next line or item.
  oracle::Voxels voxels;
  const std::vector<int> places{kLimit, -kLimit, kLimit - 1, 1 - kLimit, 0};
  for (const int item : {0, 1}) {
    for (const int x : places) {
      for (const int y : places) {
        for (const int z : places) voxels.push_back({item, x, y, z});
      }
    }
  }
  const Cloud cloud(voxels);
  check_map(cloud);
  check_map(cloud, 5);
  check_map(cloud, 3, kLimit - 1);
}

TEST_CASE("neighbours do not wrap round a small extent", "[conv]") {
  const oracle::Voxels solid = Samples(52).voxels({64, 64}, 4);
  check_map(Cloud(solid));
  check_map(Cloud(solid, {.grid = 4}), 3, 3);
}

TEST_CASE("many items that span all coordinates stay apart", "[conv]") {
  // Three full axes and these item numbers need more than 64 bits together.
  oracle::Voxels voxels;
  for (const int item : {0, 1, 2, 16, 4096, 70000}) {
    voxels.push_back({item, kLimit, kLimit, kLimit});
    voxels.push_back({item, -kLimit, -kLimit, -kLimit});
    voxels.push_back({item, kLimit, kLimit - 1, kLimit - item % 3});
  }
  check_map(Cloud(voxels));
}

TEST_CASE("neighbor_map on enough rows for buckets, in a narrow hull and a wide one", "[host]") {
  // The CPU sorts these by buckets. It reads a narrow set's taps from a slab, and searches the
  // wide.
  oracle::Voxels voxels = Samples(53).voxels({9000, 0, 14000, 3}, {70, 31, 40}, -9);
  check_map(Cloud(voxels));
  check_map(Cloud(voxels), {4, 1, 2}, {3, 1, 2});
  voxels.push_back({3, -kLimit, kLimit, 4097});
  check_map(Cloud(voxels));
  // Here x says nothing, and the buckets go by y.
  check_map(Cloud(Samples(54).voxels({20000}, {1, 9000, 5}, 0)));
}
