#include "coords/cells.hpp"

#include "kernels/coords/rows.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// The coordinate set of the listed cells of the box `facts.hull`, or of all if `cells` is null.
CoordSetPtr voxels_of(const LayoutPtr& layout, const BufferPtr& cells, const Voxels::Facts& facts) {
  auto coords =
      std::make_shared<Coords>(*layout, [cells, low = facts.hull.lowest, size = facts.hull.size()](
                                            Device device, i64 rows, kernels::Voxel* to) {
        runtime::run_task(
            device, rows,
            kernels::CellVoxels{
                data_of<int>(cells), {low.x, low.y, low.z}, {size.x, size.y, size.z}, to});
      });
  return std::make_shared<CoordSet>(std::make_shared<Voxels>(layout, std::move(coords), facts));
}

}  // namespace

BufferPtr rows_in_cells(const Voxels& voxels) {
  const auto build = [&]() -> Derived {
    const Int3 size = voxels.extent();
    const BufferPtr table =
        runtime::filled(voxels.device(), voxels.layout()->items() * size.volume(), -1);
    runtime::run_task(voxels.device(), voxels.rows(),
                      kernels::PlaceInCells{
                          voxels.coords()->voxels(), {size.x, size.y, size.z}, table->as<int>()});
    ++counters.map_builds;
    return {.sources = table};
  };
  return voxels.layout()->derive({"dense cells"}, build).sources;
}

BufferPtr rows_in_padding(const Layout& layout, i64 length) {
  const auto build = [&]() -> Derived {
    const BufferPtr table = runtime::allocate<int>(layout.device(), layout.items() * length);
    runtime::run_task(layout.device(), layout.items() * length,
                      kernels::PadRows{layout.starts()->as<int>(), length, table->as<int>()});
    ++counters.map_builds;
    return {.sources = table};
  };
  return layout.derive({"padding", {length}}, build).sources;
}

CoordSetPtr whole_box(std::string_view op, Device device, i64 items, const Bounds& box) {
  return voxels_of(Layout::uniform(op, device, items, box.size().volume()), nullptr,
                   {.hull = box, .exact = items > 0, .sorted = true});
}

Selection masked_cells(std::string_view op, i64 items, Int3 grid, const Buffer& mask) {
  Kept kept = kept_by(*Layout::uniform(op, mask.device, items, grid.volume()), mask);
  ++counters.map_builds;
  Voxels::Facts facts{.hull = {0, {grid.x - 1, grid.y - 1, grid.z - 1}}, .sorted = true};
  if (grid.volume() > 0) facts.grid = grid;
  return {
      voxels_of(std::make_shared<Layout>(mask.device, std::move(kept.offsets)), kept.places, facts),
      ir::table_relation(kept.places, false, ir::Readers::one)};
}

}  // namespace espalier::detail
