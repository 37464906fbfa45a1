// Down and up a pyramid.
#include <array>

#include "support/testing.hpp"

namespace {

using oracle::Step;
using oracle::Triple;

/// Each batch, around the origin and in a grid that no factor here divides.
Scene any_scene(Samples& samples, const oracle::Sizes& row = {6}) {
  const oracle::Sizes lengths = GENERATE(from_range(batches()));
  const bool grid = GENERATE(false, true);
  UNSCOPED_INFO(es::Shape(lengths) << (grid ? " in a grid" : ""));
  return {samples, lengths, {.row = row, .box = {7, 5, 11}, .grid = grid}};
}

}  // namespace

TEST_CASE("downsample and upsample by each factor", "[scales]") {
  const Triple factor = GENERATE(Triple{2, 2, 2}, Triple{4, 1, 3}, Triple{1, 1, 1});
  CAPTURE(factor);
  Samples samples(250);
  const Scene x = any_scene(samples);
  const Step step = parents(x.plain, factor);

  const es::SparseTensor coarse = es::downsample(x.tensor, int3(factor));
  const oracle::Sparse mean = pool(step, x.feats(), Reduction::mean);
  Together all;
  all.expect("down", coarse, mean);
  all.expect("up", es::upsample(coarse, int3(factor)), upsample(step, mean.feats));
  CHECK(all.agree());
  CHECK(coarse.scale() == std::array{1.0 * factor[0], 1.0 * factor[1], 1.0 * factor[2]});
}

TEST_CASE("absent children take no part in a reduction", "[scales][portable]") {
  Samples samples(251);
  const Scene x(samples, {70, 0, 33}, {.row = {19}});
  const Step step = parents(x.plain, {2, 2, 2});
  Together all;
  for (const Reduction op :
       {Reduction::sum, Reduction::prod, Reduction::max, Reduction::min, Reduction::first}) {
    for (const double shift : {-3.0, 3.0}) {
      const oracle::Sparse pooled = pool(step, x.feats() + shift, op);
      all.expect("reduction " + std::to_string(static_cast<int>(op)),
                 1 / es::downsample(x.tensor + shift, 2, op), pooled.with(1 / pooled.feats));
    }
  }
  CHECK(all.agree());
}

TEST_CASE("halves and integers go down and up", "[scales]") {
  Samples samples(252);
  const Scene half(samples, {70, 0, 33}, {.row = {32}, .dtype = es::bfloat16});
  const Step step = parents(half.plain, {2, 2, 2});
  const oracle::Sparse mean = pool(step, half.feats(), Reduction::mean);
  const Scene whole(half.plain.with(oracle::rounded(half.feats() * 1e9, es::int32)), es::int32);
  Together all;
  all.expect("halves", es::downsample(half.tensor), mean, nearly(es::bfloat16));
  all.expect("integers", es::upsample(es::downsample(whole.tensor, 2, Reduction::max)),
             upsample(step, pool(step, whole.feats(), Reduction::max).feats), exactly(es::int32));
  CHECK(all.agree());
}

TEST_CASE("children move into channels and back", "[scales]") {
  const Triple factor = GENERATE(Triple{2, 2, 2}, Triple{4, 1, 2});
  CAPTURE(factor);
  Samples samples(253);
  const Scene x = any_scene(samples);
  const Step step = parents(x.plain, factor);

  const LazySparse packed = es::spatial2channel(x.tensor + 1, int3(factor)) * 2;
  const oracle::Sparse want = spatial2channel(step, (x.feats() + 1) * 2);
  const auto shift = samples.dense({48});
  Together all;
  all.expect("spatial2channel", packed, want);
  all.expect("channel2spatial", es::channel2spatial(packed + shift.tensor, int3(factor)),
             channel2spatial(step, want.feats + shift.plain));
  all.expect("subdivision", es::subdivision(packed),
             spatial2channel(step, Array::zeros({x.plain.rows(), 1}) + 1), exactly(es::boolean));
  CHECK(all.agree());
}

TEST_CASE("a mask chooses new children", "[scales]") {
  const Triple factor = GENERATE(Triple{2, 2, 2}, Triple{1, 4, 2});
  CAPTURE(factor);
  Samples samples(254);
  const Scene x = any_scene(samples, {48});
  const auto mask = random_mask(samples, {x.plain.rows(), 8});
  const Step step = children(x.plain, factor, mask.plain);

  const LazySparse fine = es::upsample(x.tensor, int3(factor), mask.tensor);
  Together all;
  all.expect("upsample", fine, upsample(step, x.feats()));
  all.expect("channel2spatial, by a sparse mask",
             es::channel2spatial(x.tensor, int3(factor), x.tensor.replace(mask.tensor)),
             channel2spatial(step, x.feats()));
  CHECK(all.agree());
  CHECK(fine.scale() == std::array{1.0 / factor[0], 1.0 / factor[1], 1.0 / factor[2]});

  const Array none = Array::zeros(mask.plain.shape);
  CHECK(es::upsample(x.tensor, int3(factor), upload(none, es::boolean)).seqlen() ==
        oracle::Sizes(x.plain.items));
}

TEST_CASE("a pyramid is climbed one scale at a time", "[scales]") {
  Samples samples(255);
  const Scene x = any_scene(samples);
  const Step first = parents(x.plain, {2, 2, 2});
  const oracle::Sparse middle = pool(first, x.feats(), Reduction::mean);
  const Step second = parents(middle, {3, 2, 1});
  const oracle::Sparse bottom = pool(second, middle.feats, Reduction::mean);

  const es::SparseTensor half = es::downsample(x.tensor), latent = es::downsample(half, {3, 2, 1});
  CHECK(latent.scale() == std::array{6.0, 4.0, 2.0});
  const LazySparse back = x.tensor + es::upsample(half * es::upsample(latent, {3, 2, 1}));
  CHECK(back.scale() == std::array{1.0, 1.0, 1.0});

  const es::SparseTensor loose = latent.drop_finer_scales();
  CHECK(loose.scale() == latent.scale());
  const Array mask = spatial2channel(second, Array::zeros({middle.rows(), 1}) + 1).feats;
  Together all;
  all.expect(
      "with skips", back,
      x.feats() + upsample(first, middle.feats * upsample(second, bottom.feats).feats).feats);
  all.expect("cut loose", loose, bottom);
  all.expect("by its true children", es::upsample(loose, {3, 2, 1}, es::subdivision(latent)),
             upsample(children(bottom, {3, 2, 1}, mask), bottom.feats));
  CHECK(all.agree());
}

TEST_CASE("voxels at the limit of the coordinates have parents", "[scales]") {
  constexpr int kLimit = es::CoordinateSet::kLimit;
  const oracle::Voxels voxels{{0, kLimit, -kLimit, kLimit},
                              {0, -kLimit, kLimit, -1},
                              {0, 1 - kLimit, kLimit, -2},
                              {70000, kLimit, -kLimit, kLimit}};
  const Scene x({voxels, Samples(256).array({4, 6}), 70001});
  Together all;
  all.expect("down", es::downsample(x.tensor),
             pool(parents(x.plain, {2, 2, 2}), x.feats(), Reduction::mean));
  all.expect("along the curve", es::sort_morton(x.tensor), sort_morton(x.plain));
  CHECK(all.agree());
}
