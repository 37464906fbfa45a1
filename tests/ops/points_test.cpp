// Curves through points, and searches among them.
#include <cmath>

#include "oracle/order.hpp"
#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

/// On a lattice, where distances are exact in float32 and often tie. A few points lie far out.
Array lattice_points(Samples& samples, std::int64_t rows) {
  Array points =
      oracle::map([](double v) { return std::floor(v); }, samples.array({rows, 3}, -9, 9));
  for (std::size_t at = 0; at < points.values.size(); at += 101) points.values[at] *= 50;
  return points;
}

}  // namespace

TEST_CASE("Z-order codes interleave bits, in any order of axes", "[points][portable]") {
  Samples samples(1);
  const Array cells =
      oracle::map([](double v) { return std::floor(v); }, samples.array({100, 3}, 0, 65536));
  const es::Tensor given = upload(cells, GENERATE(es::int32, es::int64));
  CHECK(agrees(es::z_order_code(given), z_order(cells, 16), exactly(es::int64)));
  CHECK(agrees(es::z_order_code(given, 17, {1, 2, 0}), z_order(take(cells, 1, {1, 2, 0}), 17),
               exactly(es::int64)));
  CHECK(refuses([&] { es::eval(es::z_order_code(given, 4)); }, {"z_order_code", "row 0", "15"}));
  CHECK_REFUSED(es::hilbert_code(given, 22), "hilbert_code", "22");
  CHECK_REFUSED(es::hilbert_code(given, 16, {0, 1, 1}), "axes");
}

TEST_CASE("the Hilbert curve steps through every cell, and nests", "[points][portable]") {
  Array cells = Array::zeros({512, 3});
  for (int at = 0; at < 3 * 512; ++at) cells.values[at] = at / 3 >> 3 * (at % 3) & 7;
  const es::Tensor given = upload(cells, es::int32), codes = es::hilbert_code(given, 3);
  const auto [sorted, order] = es::sort(codes);
  CHECK(agrees(sorted, oracle::listed(oracle::steps(0, 512)), exactly(es::int64)));
  const Array path = download(es::index_select(given, order));
  const Array moves = path.take(oracle::steps(1, 512)) - path.take(oracle::steps(0, 511));
  CHECK(reduce(moves * moves, {1}, oracle::statistic(Reduction::sum)).values ==
        oracle::Values(511, 1));
  CHECK(same_bits(codes >> 3, es::hilbert_code(given >> 1, 2)));
  CHECK(same_bits(es::hilbert_code(given, 3, {2, 1, 0}), es::hilbert_code(es::flip(given, 1), 3)));
}

TEST_CASE("knn and ball_query find what a search of all pairs does", "[points][portable]") {
  Samples samples(2);
  const oracle::Sizes of_points{700, 0, 3, 90}, of_queries{60, 2, 4, 0};
  auto points = lattice_points(samples, 793);
  points.values[30] = NAN;
  const Array queries = lattice_points(samples, 66);
  const es::VarLenTensor p(upload(points), of_points), q(upload(queries), of_queries);
  const std::int64_t k = GENERATE(1, 16, 100);
  for (const float radius : {INFINITY, 3.f}) {
    CAPTURE(k, radius);
    const auto got = radius == INFINITY ? es::knn(q, p, k) : es::ball_query(q, p, k, radius);
    const auto want = nearest(queries, of_queries, points, of_points, k, radius);
    CHECK(agrees(got.indices, want.indices, exactly(es::int64)));
    CHECK(agrees(got.squared_distances, want.squared_distances, exactly()));
  }
  CHECK_REFUSED(es::knn(q, p[0], 1), "knn", "items");
  CHECK_REFUSED(es::ball_query(q, p, 1, -1), "ball_query", "-1");
}

TEST_CASE("a stray point or many equal ones do not make a search compare all pairs",
          "[points][host]") {
  // All pairs would take many minutes.
  constexpr std::int64_t kRows = 1'000'000;
  const auto row = es::arange(kRows).reshape({kRows, 1});
  const es::Tensor points =
      es::where(row == 0, 1e12f, es::where(row > 400'000, 0, es::rand({kRows, 3})));
  const auto [indices, distances] = es::knn(points, points, 2);
  CHECK(es::all(es::select(distances, 1, 0) == 0).item<bool>());
  CHECK(agrees(indices[-1], Array::vector({400'001, 400'002}), exactly(es::int64)));
}

TEST_CASE("neighbours' distances have gradients", "[points]") {
  CHECK(gradients_agree([](Samples& samples) -> std::vector<Outcome> {
    const auto queries = samples.dense({7, 3}), points = samples.dense({20, 3});
    return {{es::knn(queries.tensor, points.tensor, 3).squared_distances,
             nearest(queries.plain, {7}, points.plain, {20}, 3, INFINITY).squared_distances}};
  }));
}

TEST_CASE("farthest_point_sample", "[points][portable]") {
  Samples samples(3);
  const oracle::Sizes lengths{900, 0, 5};
  const Array points = lattice_points(samples, 905);
  CHECK(agrees(es::farthest_point_sample(es::VarLenTensor(upload(points), lengths), 40),
               farthest_points(points, lengths, 40), exactly(es::int64)));
  CHECK(agrees(es::farthest_point_sample(upload(Array::zeros({3, 3})), 3), Array::vector({0, 1, 2}),
               exactly(es::int64)));
}

TEST_CASE("coalesce gives the map back to the given rows", "[points]") {
  const es::Tensor coords =
      upload(Array{{4, 4}, {1, 0, 0, 0, 0, 2, 0, 0, 1, 0, 0, 0, 0, -1, 0, 0}}, es::int32);
  const auto [voxels, inverse] =
      es::coalesce_with_inverse(upload(Array{{4, 1}, {1, 2, 4, 8}}), coords);
  CHECK(agrees(voxels, {{3, 1}, {8, 2, 5}}));
  CHECK(agrees(inverse, Array::vector({2, 1, 2, 0}), exactly(es::int32)));
}

TEST_CASE("ignored labels do not vote", "[points]") {
  const es::Tensor points = upload(Array{{4, 3}, {0, 0, 0, 0.1, 0, 0, 0.2, 0, 0, 5, 0, 0}});
  const es::Tensor labels = upload(Array::vector({255, 7, 255, 255}), es::int64);
  CHECK(agrees(
      es::voxelize(points, {.voxel_size = 1.f, .labels = labels, .ignore_label = 255}).labels,
      Array::vector({7, 255}), exactly(es::int64)));
}

TEST_CASE("sample has a gradient by its points", "[points]") {
  const Cloud cloud(Samples(5).voxels({40}, 4));
  const Array factors = Array::vector({0, 0.7, 0.7, 0.7}), offsets = Array::vector({0, 2, 2, 2});
  CHECK(gradients_agree(
      [&](Samples& samples) -> std::vector<Outcome> {
        const auto x = samples.sparse(cloud, {3});
        const auto drawn = samples.dense({20, 4});
        const es::Tensor points = drawn.tensor * upload(factors) + upload(offsets);
        const Array at = drawn.plain * factors + offsets,
                    mixed = oracle::trilinear({cloud.voxels, x.plain, 1}, at),
                    weights = oracle::trilinear({cloud.voxels, x.plain * 0. + 1., 1}, at);
        return {{es::sample(x.tensor, points, es::Sampling::zeros), mixed},
                {es::sample(x.tensor, points, es::Sampling::renormalize), mixed / weights}};
      },
      1e-4));
}
