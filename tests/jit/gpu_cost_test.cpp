// The choices of the GPU's cost model, which need no device.
#include "templates/gpu_cost.hpp"

#include "runtime/dry_run.hpp"
#include "schedule/schedule.hpp"
#include "support/testing.hpp"
#include "templates/emit.hpp"

namespace {

namespace detail = espalier::detail;
using detail::templates::Target;

constexpr Target kA100 = detail::templates::kCudaTarget;
constexpr Target kAda{
    .cuda = true, .architecture = 89, .multiprocessors = 128, .shared_bytes = 99 << 10};
constexpr Target kHopper{.cuda = true,
                         .architecture = 90,
                         .multiprocessors = 132,
                         .shared_bytes = 227 << 10,
                         .wgmma = true};

/// The statement's last kernel.
template <es::Expression E>
detail::templates::EmittedKernel kernel_for(const Target& target, const E& statement) {
  std::optional<detail::templates::EmittedKernel> kernel;
  const detail::runtime::DryRun dry(target, [&](const detail::ir::Program& program) {
    kernel = detail::templates::emit(
        program, detail::schedule::make_fusions(program, target).back(), target);
    return false;
  });
  es::eval(statement);
  return kernel.value();
}

es::SparseTensor line_of_voxels(std::int64_t rows, const es::Shape& shape) {
  std::vector<std::int32_t> coords;
  for (int i = 0; i < rows; ++i) coords.insert(coords.end(), {0, i / 256, i % 256, 0});
  return {es::Tensor(es::zeros(shape, es::float16)), es::Tensor(coords, {rows, 4})};
}

auto conv_kernel(const Target& target, std::int64_t rows, std::int64_t width) {
  const es::Tensor weight = es::zeros({width, 3, 3, 3, width}, es::float16);
  return kernel_for(target, es::subm_conv(line_of_voxels(rows, {rows, width}), weight));
}

}  // namespace

TEST_CASE("few rows take shorter tiles, with the same packed weight", "[host]") {
  for (const Target& target : {kA100, kAda, kHopper}) {
    CAPTURE(target.architecture);
    const auto few = conv_kernel(target, 300, 128), many = conv_kernel(target, 70'000, 128);
    CHECK(few.tiling.shape.rows < 128);
    CHECK(many.tiling.shape.rows == 128);
    CHECK(few.packings == many.packings);
    CHECK(std::cmp_less_equal(many.tiling.shape.scratch_bytes, target.shared_bytes));
    CHECK(conv_kernel(target, 4'095, 128).source.text == few.source.text);
  }
}

TEST_CASE("a narrow convolution keeps mma.sync, where the gathers set the time", "[host]") {
  CHECK(!conv_kernel(kHopper, 300, 16).source.architecture_specific);
  CHECK(conv_kernel(kHopper, 300, 72).source.architecture_specific);
}

TEST_CASE("attention with few blocks takes shorter ones", "[host]") {
  const auto block_rows = [](std::int64_t rows) {
    const es::SparseTensor q = line_of_voxels(rows, {rows, 2, 64});
    return kernel_for(kAda, es::attention(q, q, q)).tiling.shape.rows / 2;
  };
  CHECK(block_rows(1'000) == 64);
  CHECK(block_rows(70'000) == 128);
}

TEST_CASE("a last wave costs only the blocks that it has", "[host]") {
  const detail::templates::BlockWork work{
      .atom = detail::templates::MmaAtom::half, .multiply_adds = 1024e6, .resident = 2};
  const auto cycles = [&](int blocks) { return launch_cycles(kA100, work, blocks); };
  CHECK(cycles(1) == cycles(108));
  CHECK(cycles(109) - cycles(108) == Approx(1e6));
  CHECK(cycles(217) - cycles(108) == Approx(2e6));
}

TEST_CASE("gather-scatter is chosen for few wide rows, and never for many", "[host]") {
  const auto table = std::make_shared<detail::ir::Relation>(detail::ir::RelationForm{
      .kind = detail::ir::Relation::Kind::table, .partial = true, .ordered = true, .taps = 27});
  const auto chosen = [&](std::int64_t rows, std::int64_t width, es::DType dtype) {
    return prefers_gather_scatter(kA100, {table, width, width}, dtype, rows);
  };
  CHECK(chosen(2'000, 1024, es::float32));
  CHECK(!chosen(2'000, 128, es::float16));
  CHECK(!chosen(200'000, 1024, es::float32));
}
