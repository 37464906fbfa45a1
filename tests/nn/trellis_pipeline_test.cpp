// What the pipelines add to TRELLIS.2's networks: shared keys, batched guidance and chunks.
#include "espalier/models/trellis.hpp"
#include "models/trellis/conditioned_flow.hpp"
#include "models/trellis/stages.hpp"
#include "support/testing.hpp"

namespace {

namespace trellis = espalier::models::trellis;

template <class Model>
Model small(const std::string& name) {
  trellis::Pipeline::Source source{.folder = "small", .options = {}, .is_seeded = true};
  return trellis::ModelFolder(source, "pipeline.json").load<Model>(name);
}

float difference(const es::SparseTensor& a, const es::SparseTensor& b) {
  REQUIRE(a.rows() == b.rows());
  REQUIRE(a.rows() > 0);
  const es::SparseTensor aligned = es::reindex(b.to(a.device()), a.coordinate_set());
  return es::abs(a - aligned).feats().max().item<float>();
}

/// A sheet of voxels in each item.
es::CoordinateSet sheets(const std::vector<int>& sides) {
  oracle::Voxels voxels;
  for (int item = 0; item < std::ssize(sides); ++item) {
    for (int i = sides[item] * sides[item] - 1; i >= 0; --i)
      voxels.push_back({item, i / sides[item], i % sides[item], i / sides[item] / 3});
  }
  return es::CoordinateSet(upload(voxels));
}

es::SparseTensor noise_on(const es::CoordinateSet& set) {
  es::Generator generator(2);
  return {es::randn({set.rows(), 4}, set.device(), generator), set};
}

}  // namespace

TEST_CASE("a flow with shared keys gives the velocities of the plain model", "[nn][trellis]") {
  const auto model = small<trellis::SLatFlowModel>("tex_slat_flow_model_512");
  const es::SparseTensor x = noise_on(sheets({3, 0, 2})), shape = es::cos(x);
  const es::Tensor cond = es::randn({3, 5, 8}, x.device()), t = es::full({3}, 700.f, x.device());
  const trellis::ConditionedFlow flow(model, cond, x.coordinate_set(), shape);
  const auto both = flow.both(x, 0.7);
  for (const bool conditioned : {true, false}) {
    const es::SparseTensor want = model(x, t, cond * float(conditioned), shape);
    CHECK(difference(flow(x, 0.7, conditioned), want) < 1e-4);
    CHECK(difference(both.at(conditioned ? 0 : 1), want) < 1e-4);
  }
  CHECK(difference(both[0], both[1]) > 0.01);
}

TEST_CASE("decoding in chunks gives the whole grid's voxels and values", "[nn][trellis]") {
  const auto decoder = small<trellis::FlexiDualGridVaeDecoder>("shape_slat_decoder");
  const es::SparseTensor latent = noise_on(sheets({16, 3}));
  const trellis::Decoded whole = decoder.decode(latent);
  const auto decode = [&](const auto& model, const auto& guides, std::int64_t bytes) {
    return es::eval(trellis::decode_in_chunks(model, latent, guides, {bytes}).voxels);
  };
  const std::vector<es::SparseTensor> unguided;
  es::SparseTensor one, several;
  const es::Stats at_once = work_of([&] { one = decode(decoder, unguided, 1 << 30); });
  const es::Stats in_turn = work_of([&] { several = decode(decoder, unguided, 1); });
  CHECK(in_turn.map_builds > 3 * at_once.map_builds);
  CHECK(several.coordinate_set() == one.coordinate_set());
  CHECK(difference(several, whole.voxels) < 1e-4);
  CHECK(trellis::subdivide_in_chunks(decoder, latent, {1}) == one.coordinate_set());

  const auto guided = small<trellis::SparseUnetVaeDecoder>("tex_slat_decoder");
  CHECK(difference(decode(guided, whole.subs, 1), guided.decode(latent, whole.subs).voxels) < 1e-4);
}

TEST_CASE("the pipelines agree with the CPU's, and leave the random stream alone",
          "[nn][trellis]") {
  const trellis::RunOptions options{.type = "512", .steps = 2};
  const trellis::SourceMesh mesh(
      es::Tensor({0.f, 0.f, 0.f, 9.f, 0.f, 0.1f, 9.f, 0.2f, 0.f}, {3, 3}),
      es::Tensor({0, 1, 2}, {1, 3}));
  const auto own = trellis::Pipeline::seeded("small"),
             cpu = trellis::Pipeline::seeded("small", {.device = {}});
  const std::uint64_t stream = es::default_generator().state();
  const trellis::Voxels shape = own.shape(sheets({3}), {}, options).voxels,
                        painted = own.texture(mesh, {}, options).voxels;
  CHECK(es::default_generator().state() == stream);
  CHECK(difference(shape.material, cpu.shape(sheets({3}), {}, options).voxels.material) < 1e-3);
  CHECK(difference(painted.material, cpu.texture(mesh, {}, options).voxels.material) < 1e-3);
  CHECK(trellis::to_mesh(shape, {.texture_size = 64}).faces.numel() > 0);
  CHECK(trellis::paint(mesh, painted, {.texture_size = 16}).faces.numel() == 3);
}
