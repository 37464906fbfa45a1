#include "coords/neighbors.hpp"

#include <algorithm>
#include <numeric>

#include "coords/slab.hpp"
#include "coords/sort.hpp"
#include "core/text.hpp"
#include "espalier/coords/types.hpp"
#include "kernels/coords/neighbors.hpp"
#include "kernels/coords/search.hpp"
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

ir::Tables ordered_by_mask(const Buffer& sources, const BufferPtr& order, i64 rows, Int3 kernel) {
  using kernels::MaskEntries;
  const Device device = sources.device;
  const i64 taps = kernel.volume();
  BufferPtr masks = runtime::allocate<Entry>(device, rows);
  MaskEntries keys{sources.as<int>(), rows, std::min<i64>(taps, MaskEntries::kMostTaps),
                   masks->as<Entry>()};
  std::copy_n(farthest_first(kernel).begin(), keys.count, keys.ranked);
  runtime::run_task(device, rows, keys);
  masks = sort_entries(std::move(masks), rows);
  const BufferPtr new_sources = runtime::allocate<int>(device, taps * rows);
  const BufferPtr new_order = runtime::allocate<int>(device, rows);
  runtime::run_task(
      device, rows,
      kernels::ReorderTable{masks->as<Entry>(), sources.as<int>(), data_of<int>(order), rows, taps,
                            new_sources->as<int>(), new_order->as<int>()});
  return {.sources = new_sources, .order = new_order};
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
  if (device.is_cuda()) {
    runtime::run_on_gpu(device, rows * kernel.x,
                        kernels::SearchNeighbors{entries.as<Entry>(),
                                                 rows,
                                                 {kernel.x, kernel.y, kernel.z},
                                                 {dilation.x, dilation.y, dilation.z},
                                                 sources->as<int>()});
  } else if (!find_in_slab(entries, rows, hull, kernel, dilation, sources->as<int>())) {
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
  if (device.is_cuda()) return ordered_by_mask(*sources, order, rows, kernel);
  return {.sources = sources, .order = order};
}

}  // namespace espalier::detail
