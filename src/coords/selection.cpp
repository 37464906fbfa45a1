#include "coords/selection.hpp"

#include <algorithm>

#include "coords/resampling.hpp"
#include "coords/scan.hpp"
#include "coords/sort.hpp"
#include "core/text.hpp"
#include "kernels/coords/rows.hpp"
#include "kernels/coords/scan.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::CopyVoxels;
using kernels::Voxel;

/// Rows taken from `coord_set`, with a new layout. `write(from, to)` returns the task that computes
/// their voxels, which runs only when they are first needed.
template <class Write>
Derived rows_of(const CoordSet& coord_set, LayoutPtr layout, BufferPtr sources, bool keeps_order,
                Write write) {
  if (!coord_set.has_voxels()) return {layout, nullptr, std::move(sources)};
  Voxels::Facts facts = coord_set.voxels().facts();
  facts.exact = false;
  facts.sorted &= keeps_order;
  auto coords = std::make_shared<Coords>(
      *layout, [write, from = coord_set.voxels().coords()](Device device, i64 rows, Voxel* to) {
        runtime::run_task(device, rows, write(from->voxels(), to));
      });
  return {layout, std::make_shared<Voxels>(layout, std::move(coords), facts), std::move(sources)};
}

/// `rows_of` for the case in which each new row copies a row of the same item.
Derived listed_rows(const CoordSet& coord_set, std::vector<i64> offsets, const BufferPtr& sources,
                    bool keeps_order) {
  ++counters.map_builds;
  return rows_of(coord_set, coord_set.layout().descendant(std::move(offsets)), sources, keeps_order,
                 [=](const Voxel* from, Voxel* to) {
                   return CopyVoxels{from, sources->as<int>(), nullptr, 0, to};
                 });
}

Selection selection(const CoordSet& coord_set, const Derived& rows) {
  return {coord_set.with(rows), ir::table_relation(rows.sources, false)};
}

Derived pick(const CoordSet& coord_set, const std::vector<i64>& items, bool consecutive) {
  const std::vector<i64>& old = coord_set.layout().offsets();
  std::vector<i64> offsets{0};
  std::vector<int> firsts;
  for (const i64 item : items) {
    offsets.push_back(offsets.back() + old[item + 1] - old[item]);
    firsts.push_back(static_cast<int>(old[item]));
  }
  const LayoutPtr layout = coord_set.layout().descendant(std::move(offsets));
  if (consecutive) {
    const int first = items.empty() ? 0 : firsts[0], shift = items.empty() ? 0 : -int(items[0]);
    return rows_of(coord_set, layout, nullptr, true, [=](const Voxel* from, Voxel* to) {
      return CopyVoxels{from + first, nullptr, nullptr, shift, to};
    });
  }
  const Device device = layout->device();
  const BufferPtr sources = runtime::allocate<int>(device, layout->rows()),
                  starts = runtime::upload(device, firsts);
  runtime::run_task(device, layout->rows(),
                    kernels::PickItems{layout->items_of_rows(), layout->starts()->as<int>(),
                                       starts->as<int>(), sources->as<int>()});
  const BufferPtr item_of = layout->item_of_row()->tables().sources;
  return rows_of(coord_set, layout, sources, true, [=](const Voxel* from, Voxel* to) {
    return CopyVoxels{from, sources->as<int>(), item_of->as<int>(), 0, to};
  });
}

Derived string_together(std::span<const CoordSetPtr> parts) {
  struct Piece {
    CoordsPtr coords;
    i64 first, rows;
    int items_before;
  };
  const bool spatial = parts.front()->has_voxels();
  const Layout* eldest = &parts.front()->layout();
  Voxels::Facts facts = spatial ? parts.front()->voxels().facts() : Voxels::Facts{};
  std::vector<Piece> pieces;
  std::vector<i64> offsets{0};
  for (const CoordSetPtr& part : parts) {
    const Layout& layout = part->layout();
    if (layout.generation() > eldest->generation()) eldest = &layout;
    if (spatial) {
      pieces.push_back(
          {part->voxels().coords(), offsets.back(), layout.rows(), int(offsets.size()) - 1});
      facts = merged(facts, part->voxels().facts());
    }
    for (const i64 length : layout.lengths()) offsets.push_back(offsets.back() + length);
  }
  const LayoutPtr layout = eldest->descendant(std::move(offsets));
  if (!spatial) return {layout};
  auto coords = std::make_shared<Coords>(
      *layout, [pieces = std::move(pieces)](Device device, i64, Voxel* to) {
        for (const Piece& piece : pieces) {
          runtime::run_task(device, piece.rows,
                            CopyVoxels{piece.coords->voxels(), nullptr, nullptr, piece.items_before,
                                       to + piece.first});
        }
      });
  return {layout, std::make_shared<Voxels>(layout, std::move(coords), facts)};
}

}  // namespace

Voxels::Facts merged(const Voxels::Facts& a, const Voxels::Facts& b) {
  Voxels::Facts result{.exact = a.exact && b.exact, .sorted = a.sorted && b.sorted};
  if (a.grid && b.grid) result.grid = Int3();
  for (int axis = 0; axis < 3; ++axis) {
    if (result.grid) (*result.grid)[axis] = std::max((*a.grid)[axis], (*b.grid)[axis]);
    result.hull.lowest[axis] = std::min(a.hull.lowest[axis], b.hull.lowest[axis]);
    result.hull.highest[axis] = std::max(a.hull.highest[axis], b.hull.highest[axis]);
  }
  if (a.hull.empty() || b.hull.empty()) result.hull = a.hull.empty() ? b.hull : a.hull;
  return result;
}

Kept kept_by(const Layout& layout, const Buffer& mask, i64 per_row) {
  const Device device = layout.device();
  const i64 count = layout.rows() * per_row, bounds = layout.items() + 1;
  check_rows("mask", count);
  const BufferPtr places = count_before(mask, count),
                  starts = runtime::allocate<int>(device, bounds);
  runtime::run_task(device, bounds,
                    kernels::KeptOffsets{places->as<int>(), layout.starts()->as<int>(), per_row,
                                         starts->as<int>()});
  const std::vector<int> offsets = runtime::download<int>(*starts, bounds);
  const BufferPtr kept = runtime::allocate<int>(device, offsets.back());
  runtime::run_task(device, count,
                    kernels::ListKept{mask.as<kernels::u8>(), places->as<int>(), kept->as<int>()});
  return {{offsets.begin(), offsets.end()}, kept};
}

Selection select_items(const CoordSet& coord_set, const std::vector<i64>& items) {
  const auto apart = [](i64 item, i64 next) { return next != item + 1; };
  const bool consecutive = std::ranges::adjacent_find(items, apart) == items.end();
  if (consecutive && std::ssize(items) == coord_set.layout().items())
    return {coord_set.shared_from_this()};
  const Derived rows =
      coord_set.layout().derive({coord_set.has_voxels() ? "items" : "items, flat", items},
                                [&] { return pick(coord_set, items, consecutive); });
  if (!consecutive) return selection(coord_set, rows);
  const i64 first = items.empty() ? 0 : coord_set.layout().offsets()[items[0]];
  return {coord_set.with(rows), ir::affine_relation({{{rows.layout->rows(), 1}}, first})};
}

CoordSetPtr concatenate(std::span<const CoordSetPtr> parts) {
  const CoordSet& first = *parts.front();
  if (parts.size() == 1) return parts.front();
  DerivedCache::Key key{first.has_voxels() ? "concatenation" : "concatenation, flat"};
  for (const CoordSetPtr& part : parts) key.partners.emplace_back(part->layout().weak_from_this());
  return first.with(first.layout().derive(std::move(key), [&] { return string_together(parts); }));
}

Selection prune(const CoordSet& coord_set, const BufferPtr& mask) {
  const auto build = [&] {
    Kept kept = kept_by(coord_set.layout(), *mask);
    return listed_rows(coord_set, std::move(kept.offsets), kept.places, true);
  };
  return selection(coord_set,
                   coord_set.layout().derive(
                       {coord_set.has_voxels() ? "pruned" : "pruned, flat", {}, {mask}}, build));
}

Selection subdivide(std::string_view op, const CoordSet& coord_set, Int3 factor,
                    const BufferPtr& mask) {
  const Window window = Window::children(factor);
  const auto build = [&]() -> Derived {
    const Voxels::Facts facts = facts_after(op, coord_set.voxels(), window);
    Kept kept = kept_by(coord_set.layout(), *mask, factor.volume());
    const LayoutPtr layout = coord_set.layout().descendant(std::move(kept.offsets));
    const Device device = layout->device();
    const BufferPtr coords = runtime::allocate<Voxel>(device, layout->rows());
    const BufferPtr parents = runtime::allocate<int>(device, layout->rows());
    runtime::run_task(device, layout->rows(),
                      kernels::ChildVoxels{coord_set.voxels().coords()->voxels(),
                                           kept.places->as<int>(),
                                           {factor.x, factor.y, factor.z},
                                           coords->as<Voxel>(),
                                           parents->as<int>()});
    ++counters.map_builds;
    return {layout, std::make_shared<Voxels>(layout, std::make_shared<Coords>(coords), facts),
            parents, kept.places};
  };
  const Derived rows =
      coord_set.layout().derive({"subdivided", {factor.x, factor.y, factor.z}, {mask}}, build);
  return {coord_set.through(window, rows.voxels), ir::table_relation(rows.sources, false),
          ir::table_relation(rows.slots, false, ir::Readers::one)};
}

Selection morton_order(const CoordSet& coord_set) {
  const auto build = [&] {
    const Voxels& voxels = coord_set.voxels();
    const Device device = voxels.device();
    BufferPtr entries = runtime::allocate<kernels::Entry>(device, voxels.rows());
    runtime::run_task(
        device, voxels.rows(),
        kernels::MortonEntries{voxels.coords()->voxels(), entries->as<kernels::Entry>()});
    entries = sort_entries(std::move(entries), voxels.rows());
    const BufferPtr order = rows_listed(*entries, voxels.rows());
    return listed_rows(coord_set, coord_set.layout().offsets(), order, false);
  };
  return selection(coord_set, coord_set.layout().derive({"Morton order"}, build));
}

}  // namespace espalier::detail
