#include "coords/neighbors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "coords/slab.hpp"
#include "coords/sort.hpp"
#include "core/text.hpp"
#include "espalier/coords/types.hpp"
#include "kernels/coords/hash.hpp"
#include "kernels/coords/mask_sort.hpp"
#include "kernels/coords/neighbors.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

constexpr i64 kMaxTaps = 1 << 15;

/// The order of the taps in a mask's sort key. Sorting clusters rows best by the leading taps, and
/// clustering a rare tap skips the most work. Taps far from the kernel's centre are the rarest.
std::vector<int> farthest_first(Int3 kernel) {
  const auto distance = [&](int tap) {
    return std::abs(tap / kernel.z / kernel.y - kernel.x / 2) +
           std::abs(tap / kernel.z % kernel.y - kernel.y / 2) +
           std::abs(tap % kernel.z - kernel.z / 2);
  };
  std::vector<int> taps(kernel.volume());
  std::iota(taps.begin(), taps.end(), 0);
  std::ranges::stable_sort(taps, std::greater(), distance);
  return taps;
}

}  // namespace

ir::Tables ordered_by_mask(const Buffer& sources, i64 rows, Int3 kernel) {
  using kernels::DigitCounts, kernels::MaskKeys, kernels::MaskRecord, kernels::SortByDigit;
  const Device device = sources.device;
  const i64 taps = kernel.volume(), bits = std::min<i64>(taps, MaskKeys::kMostTaps);
  const int passes = int(ceil_div(bits, DigitCounts::kBits)),
            tiles = int(ceil_div(rows, DigitCounts::kTile));
  const DigitCounts shape{.tiles = tiles, .group = int(std::sqrt(tiles)) + 1};
  const i64 per_pass = i64{tiles + shape.groups()} * DigitCounts::kDigits;
  const BufferPtr counts = runtime::filled(device, passes * per_pass, 0);
  const auto counts_for = [&](int pass) -> DigitCounts {
    return {pass < passes ? counts->as<kernels::u32>() + pass * per_pass : nullptr,
            pass * DigitCounts::kBits, tiles, shape.group};
  };

  BufferPtr records = runtime::allocate<MaskRecord>(device, rows);
  BufferPtr spare = runtime::allocate<MaskRecord>(device, rows);
  MaskKeys keys{sources.as<int>(), rows, bits, records->as<MaskRecord>(), counts_for(0)};
  std::copy_n(farthest_first(kernel).begin(), bits, keys.ranked);
  runtime::run_on_gpu(device, rows, keys);
  for (int pass = 0; pass < passes; ++pass, records.swap(spare)) {
    runtime::run_on_gpu(device, i64{tiles} * SortByDigit::kThreads,
                        SortByDigit{records->as<MaskRecord>(), spare->as<MaskRecord>(), rows,
                                    counts_for(pass), counts_for(pass + 1)});
  }
  const BufferPtr new_sources = runtime::allocate<int>(device, taps * rows);
  const BufferPtr order = runtime::allocate<int>(device, rows);
  runtime::run_on_gpu(device, rows,
                      kernels::ReorderTable{records->as<MaskRecord>(), sources.as<int>(), rows,
                                            taps, new_sources->as<int>(), order->as<int>()});
  return {.sources = new_sources, .order = order};
}

void check_kernel(std::string_view op, Int3 kernel, Int3 dilation) {
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel[axis] < 1) fail(op, "the kernel ", kernel, " must be positive");
    if (dilation[axis] < 1) fail(op, "the dilation ", dilation, " must be positive");
    if (i64{kernel[axis] / 2} * dilation[axis] >= kMaxCoordinate) {
      fail(op, "the kernel ", kernel, " with dilation ", dilation, " reaches beyond the limit of ",
           kMaxCoordinate - 1, " voxels");
    }
  }
  if (kernel.volume() > kMaxTaps) {
    fail(op, "the kernel ", kernel, " has more than the limit of ", kMaxTaps, " taps");
  }
}

ir::Tables find_neighbors(const Buffer& entries, i64 rows, const Bounds& hull, Int3 kernel,
                          Int3 dilation) {
  const Device device = entries.device;
  const BufferPtr sources = runtime::allocate<int>(device, kernel.volume() * rows);
  if (!find_in_slab(entries, rows, hull, kernel, dilation, sources->as<int>())) {
    const i64 run = runtime::run_length(device);
    runtime::run_task(device, ceil_div(rows, run) * kernel.x * kernel.y,
                      kernels::FindNeighbors{entries.as<Entry>(),
                                             rows,
                                             run,
                                             {kernel.x, kernel.y, kernel.z},
                                             {dilation.x, dilation.y, dilation.z},
                                             sources->as<int>()},
                      run);
  }
  // The order is written out even where it is the identity: were it left out, sorted and unsorted
  // rows would need different kernels.
  const BufferPtr order = rows_listed(entries, rows);
  ++counters.map_builds;
  return {.sources = sources, .order = order};
}

ir::Tables look_up_neighbors(const Buffer& coords, const Buffer& table, i64 rows, Int3 kernel,
                             Int3 dilation) {
  const BufferPtr sources = runtime::allocate<int>(coords.device, kernel.volume() * rows);
  runtime::run_on_gpu(coords.device, rows * kernel.x,
                      kernels::LookUpNeighbors{coords.as<kernels::Voxel>(),
                                               table.as<int>(),
                                               rows,
                                               hash_slots(rows),
                                               {kernel.x, kernel.y, kernel.z},
                                               {dilation.x, dilation.y, dilation.z},
                                               sources->as<int>()});
  ++counters.map_builds;
  return ordered_by_mask(*sources, rows, kernel);
}

}  // namespace espalier::detail
