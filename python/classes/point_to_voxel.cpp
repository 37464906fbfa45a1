// spconv's voxel generator. It numbers voxels in the order of their first points and stops at a
// limit, which is sequential, so it runs on the host.
#include <bit>
#include <cmath>
#include <cstring>

#include "classes/parts.hpp"
#include "runtime/devices.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

constexpr std::string_view kGenerator = "PointToVoxel";

/// Gives each cell a number, in the order in which they are added.
class CellNumbers {
 public:
  explicit CellNumbers(i64 most) : slots_(std::bit_ceil(u64(2 * most + 2))) {}

  /// -1 for a cell that is new, unless `may_add`.
  int find(i64 cell, bool may_add) {
    const u64 mask = slots_.size() - 1;
    u64 at = (u64(cell) * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (slots_[at].number >= 0 && slots_[at].cell != cell) at = (at + 1) & mask;
    if (slots_[at].number < 0 && may_add) slots_[at] = {cell, count_++};
    return slots_[at].number;
  }
  int count() const { return count_; }

 private:
  struct Slot {
    i64 cell = 0;
    int number = -1;
  };
  std::vector<Slot> slots_;
  int count_ = 0;
};

template <class T>
std::pair<Tensor, T*> host_zeros(const Shape& shape, DType dtype) {
  const BufferPtr buffer = runtime::allocate<T>(Device::cpu(), shape.numel());
  std::fill_n(buffer->as<T>(), shape.numel(), T{});
  return {stored_tensor(buffer, shape, dtype), buffer->as<T>()};
}

/// `low`, `size` and `grid` have an entry for each axis, in the points' order.
Results group_points(const Lazy<Tensor>& given, const std::vector<double>& low,
                     const std::vector<double>& size, const std::vector<i64>& grid, int most_voxels,
                     int most_points) {
  const i64 axes = std::ssize(grid);
  if (given.ndim() != 2 || given.shape()[1] < axes || given.dtype() != float32 ||
      given.device().is_cuda())
    fail(kGenerator, "the points must be float32 [N, ", axes, " or more] on the CPU, but are ",
         given.dtype(), ' ', given.shape());
  if (std::ssize(low) != axes || std::ssize(size) != axes || most_voxels < 0 || most_points < 1)
    fail(kGenerator,
         "the voxel size and the range must have the same axes, and the limits must be positive");
  const Tensor stored = given.detach();
  const i64 count = stored.shape()[0], width = stored.shape()[1];
  const float* points = buffer_of(stored)->as<float>();

  const auto [ids, id_of] = host_zeros<i64>({count}, int64);
  CellNumbers numbers(std::min<i64>(count, most_voxels));
  std::vector<i64> cells;
  for (i64 point = 0; point < count; ++point) {
    i64 cell = 0;
    for (i64 axis = 0; axis < axes && cell >= 0; ++axis) {
      const float place =
          std::floor((points[point * width + axis] - float(low[axis])) / float(size[axis]));
      cell = place >= 0 && place < float(grid[axis]) ? cell * grid[axis] + i64(place) : -1;
    }
    id_of[point] = cell < 0 ? -1 : numbers.find(cell, numbers.count() < most_voxels);
    if (id_of[point] == std::ssize(cells)) cells.push_back(cell);
  }

  const i64 made = std::ssize(cells);
  const auto [voxels, members] = host_zeros<float>({made, most_points, width}, float32);
  const auto [indices, index] = host_zeros<int>({made, axes}, int32);
  const auto [counts, count_of] = host_zeros<int>({made}, int32);
  // The coordinates are in reverse order: (z, y, x).
  for (i64 voxel = 0; voxel < made; ++voxel) {
    for (i64 axis = 0, cell = cells[voxel]; axis < axes; cell /= grid[axes - 1 - axis], ++axis)
      index[voxel * axes + axis] = int(cell % grid[axes - 1 - axis]);
  }
  for (i64 point = 0; point < count; ++point) {
    const i64 voxel = id_of[point];
    if (voxel < 0 || count_of[voxel] == most_points) continue;
    std::memcpy(members + (voxel * most_points + count_of[voxel]++) * width, points + point * width,
                width * sizeof(float));
  }
  return {{collapse(voxels), collapse(indices), collapse(counts), collapse(ids)}};
}

}  // namespace

void bind_point_to_voxel(nb::module_&) {
  define("_group_points",
         "Each voxel's points, its coordinates and its number of points; and each point's voxel.",
         &group_points, {"points", "low", "size", "grid", "most_voxels", "most_points"});
}

}  // namespace espalier::detail::python
