#include "coords/sets.hpp"

#include "coords/declared.hpp"
#include "coords/selection.hpp"
#include "kernels/coords/rows.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

Derived build_combination(const Voxels& a, const Voxels& b, bool both) {
  const Device device = a.device();
  const i64 items = std::max(a.layout()->items(), b.layout()->items());
  const i64 count = both ? a.rows() : a.rows() + b.rows();
  check_rows("set_union", count);
  BufferPtr entries = runtime::allocate<Entry>(device, count);
  const BufferPtr found = both ? lookup(a, b) : nullptr;
  runtime::run_task(device, a.rows(),
                    kernels::SetEntries{a.coords()->voxels(), data_of<int>(found), 0, items,
                                        entries->as<Entry>()});
  runtime::run_task(
      device, count - a.rows(),
      kernels::SetEntries{b.coords()->voxels(), nullptr, a.rows(), items, entries->as<Entry>()});
  GroupedVoxels grouped = group_by_voxel(std::move(entries), count, items);

  Voxels::Facts facts = merged(a.facts(), b.facts());
  facts.exact &= !both;
  facts.sorted = true;
  const LayoutPtr layout = a.layout()->descendant(std::move(grouped.item_offsets));
  return {layout,
          std::make_shared<Voxels>(layout, std::make_shared<Coords>(grouped.coords), facts)};
}

}  // namespace

Coalesced coalesce(std::string_view op, const Buffer& coords, i64 rows, const Declared& declared) {
  check_rows(op, rows);
  const Device device = coords.device;
  const Measured measured = measure(op, coords, rows);
  GroupedVoxels grouped = group_by_voxel(entries_of(coords, rows), rows, measured.items);
  apply_declared(op, declared, measured.bounds, grouped.item_offsets);
  ++counters.map_builds;
  const Voxels::Facts facts{declared.grid, measured.bounds, true, true};
  return {
      std::make_shared<Voxels>(std::make_shared<Layout>(device, std::move(grouped.item_offsets)),
                               std::make_shared<Coords>(grouped.coords), facts),
      grouped.groups, grouped.group_of};
}

CoordSetPtr combine(const CoordSet& a, const CoordSet& b, bool both) {
  return a.with(
      a.layout().derive({both ? "intersection" : "union", {}, {b.layout().weak_from_this()}},
                        [&] { return build_combination(a.voxels(), b.voxels(), both); }));
}

BufferPtr lookup(const Voxels& target, const Voxels& source) {
  const auto build = [&]() -> Derived {
    const BufferPtr table = runtime::allocate<int>(target.device(), target.rows());
    const i64 run = runtime::run_length(target.device());
    runtime::run_task(target.device(), ceil_div(target.rows(), run),
                      kernels::FindVoxels{target.coords()->voxels(), source.directory(),
                                          target.rows(), run, table->as<int>()},
                      8 * run);
    ++counters.map_builds;
    return {.sources = table};
  };
  return target.layout()->derive({"rows of another set", {}, {source.layout()}}, build).sources;
}

}  // namespace espalier::detail
