// Tasks that write a voxel's entries far into a table. The ops that use them would first fill all
// of it, so they are run by hand.
#include "kernels/coords/rows.hpp"
#include "kernels/coords/transpose.hpp"
#include "kernels/coords/window.hpp"
#include "runtime/tasks.hpp"
#include "standin/standin.h"
#include "support/testing.hpp"

TEST_CASE("tasks reach entries of a table past 2^32", "[.][offsets]") {
  using namespace espalier::detail;
  namespace kernels = espalier::kernels;
  const Standin* standin = standin_find();
  REQUIRE(standin != nullptr);
  const es::Device device = es::default_device();
  constexpr i64 kTaps = 8, kRows = 700'000'000;
  standin->skip_blocks(1, 1);
  const BufferPtr table = runtime::allocate<int>(device, kTaps * kRows);
  standin->skip_blocks(0, 0);
  const auto entry = [&](i64 at) { return runtime::download<int>(*table, 1, at).front(); };

  // A 2×2×2 window meets this voxel at its last tap.
  const BufferPtr voxels =
      runtime::upload(device, std::vector<int>{0, 0, 0, 0, 2, 999, 1001, 1003});
  const BufferPtr rows = runtime::upload(device, std::vector<int>{5, 6});
  const kernels::AxisSpan side{.kernel = 2, .stride = 2, .dilation = 1, .period = 2, .choices = 1};
  runtime::run_task(device, 2,
                    kernels::WindowTable{{voxels->as<kernels::Voxel>(), side, side, side},
                                         rows->as<int>(),
                                         kRows,
                                         false,
                                         table->as<int>()});
  CHECK(entry(7 * kRows + 6) == 1);

  const BufferPtr sources = runtime::upload(device, std::vector<int>(kTaps, 9));
  runtime::run_task(device, 1,
                    kernels::TransposeTaps{sources->as<int>(), rows->as<int>(), 1, kRows, kTaps,
                                           table->as<int>()});
  CHECK(entry(7 * kRows + 9) == 5);

  runtime::run_task(
      device, 2,
      kernels::PlaceInCells{voxels->as<kernels::Voxel>(), {1200, 1200, 1200}, table->as<int>()});
  CHECK(entry(((i64{2} * 1200 + 999) * 1200 + 1001) * 1200 + 1003) == 1);
}
