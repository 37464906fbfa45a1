#include "matrix/pattern.hpp"

#include <bit>

#include "coords/layout.hpp"
#include "coords/scan.hpp"
#include "core/text.hpp"
#include "kernels/matrix/indices.hpp"
#include "kernels/matrix/regroup.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::CellGrid;

CellGrid::Axis grid_axis(const MatrixAxis& axis, i64 step = 1) {
  return {axis.index()->as<int>(), int(step), int(axis.size() / step)};
}

/// Entries gathered into cells, which are the entries of `form`.
struct Regrouped {
  PatternForm form;
  Groups groups;
  BufferPtr group_of;
};

/// Sorts and merges entries into the order of `layout`. Entries in the same `cell`-sized tile
/// become one entry of the result, whose block size is `block`.
Regrouped regroup(const PatternForm& from, SparseLayout layout, BlockSize block, BlockSize cell) {
  const Device device = from.device();
  const int major = major_axis(layout);
  CellGrid grid{.rank = from.rank()};
  for (int axis = 0; axis < grid.rank; ++axis) {
    grid.axes[axis ^ major] = grid_axis(*from.axes[axis], axis == 0 ? cell.rows : cell.columns);
  }
  BufferPtr keys = runtime::allocate<kernels::Entry>(device, from.entries);
  runtime::run_task(device, from.entries,
                    kernels::NumberCells{grid, keys->as<kernels::Entry>(), nullptr});
  const GroupedVoxels sorted = group_by_voxel(std::move(keys), from.entries, 1);
  const Groups& groups = sorted.groups;

  PatternForm form{layout, block, EntryOrder::coalesced, groups.count};
  for (int axis = 0; axis < grid.rank; ++axis) {
    const CellGrid::Axis& along = grid.axes[axis ^ major];
    const BufferPtr index = runtime::allocate<int>(device, groups.count);
    runtime::run_task(device, groups.count,
                      kernels::IndexGroups{along, groups.offsets->as<int>(),
                                           groups.members->as<int>(), index->as<int>()});
    form.axes.push_back(
        std::make_shared<MatrixAxis>(along.cells, groups.count, index, axis == major));
  }
  ++counters.map_builds;
  return {form, groups, sorted.group_of};
}

/// The union of two patterns with two axes, which are sorted in the same order.
PatternUnion merged(std::string_view op, const PatternForm& first, const PatternForm& second) {
  const Device device = first.device();
  const int major = major_axis(first.layout);
  const std::array parts{&first, &second};
  const auto entries_of = [&](int part) {
    const auto& axes = parts[part]->axes;
    return kernels::SortedEntries{axes[major]->index()->as<int>(),
                                  axes[1 - major]->index()->as<int>(),
                                  axes[major]->groups().offsets->as<int>()};
  };
  const BufferPtr is_shared = runtime::allocate<kernels::u8>(device, first.entries);
  std::array<BufferPtr, 2> ranks, indices, sources;
  for (const int part : {0, 1}) {
    ranks[part] = runtime::allocate<int>(device, parts[part]->entries);
    runtime::run_task(
        device, parts[part]->entries,
        kernels::RankAmong{entries_of(part), entries_of(1 - part), ranks[part]->as<int>(),
                           part == 0 ? is_shared->as<kernels::u8>() : nullptr},
        4);
  }
  const BufferPtr shared_before = count_before(*is_shared, first.entries);
  const i64 count = first.entries + second.entries -
                    runtime::download<int>(*shared_before, 1, first.entries).front();

  PatternForm form{first.layout, first.block, EntryOrder::coalesced, count};
  check_rows(op, count * form.volume());
  for (const int axis : {0, 1}) {
    indices[axis] = runtime::allocate<int>(device, count);
    form.axes.push_back(std::make_shared<MatrixAxis>(first.axes[axis]->size(), count, indices[axis],
                                                     axis == major));
  }
  for (const int part : {0, 1}) {
    sources[part] = runtime::filled(device, count, -1);
    runtime::run_task(
        device, parts[part]->entries,
        kernels::PlaceInUnion{entries_of(part), ranks[part]->as<int>(), shared_before->as<int>(),
                              part == 0, indices[major]->as<int>(), indices[1 - major]->as<int>(),
                              sources[part]->as<int>()});
  }
  ++counters.map_builds;
  return {std::make_shared<MatrixPattern>(form),
          ir::table_relation(sources[0], true, ir::Readers::one),
          ir::table_relation(sources[1], true, ir::Readers::one)};
}

constexpr SparseLayout transposed_layout(SparseLayout layout) {
  switch (layout) {
    case SparseLayout::csr: return SparseLayout::csc;
    case SparseLayout::csc: return SparseLayout::csr;
    case SparseLayout::bsr: return SparseLayout::bsc;
    case SparseLayout::bsc: return SparseLayout::bsr;
    default: return layout;
  }
}

}  // namespace

Shape PatternForm::shape() const {
  if (is_blocked(layout)) return {axes[0]->size() * block.rows, axes[1]->size() * block.columns};
  std::vector<i64> sizes;
  for (const MatrixAxisPtr& axis : axes) sizes.push_back(axis->size());
  return sizes;
}

PatternPtr MatrixPattern::descendant(PatternForm form) const {
  return std::make_shared<MatrixPattern>(std::move(form),
                                         std::min(generation_ + 1, kMaxGeneration));
}

const MatrixPattern& MatrixPattern::elements() const {
  if (volume() == 1) return *this;
  return *elements_.get([&] {
    const i64 count = entries * volume();
    const auto spread = [&](const MatrixAxis& axis, i64 size, i64 stride) {
      const BufferPtr index = spread_indices(*axis.index(), entries, volume(), size, stride);
      return std::make_shared<MatrixAxis>(axis.size() * size, count, index, false);
    };
    return descendant({.order = EntryOrder::distinct,
                       .entries = count,
                       .axes = {spread(*axes[0], block.rows, block.columns),
                                spread(*axes[1], block.columns, 1)}});
  });
}

const MatrixAxis& MatrixPattern::projection(std::string_view op, unsigned kept) const {
  if (std::has_single_bit(kept)) return *axes[std::countr_zero(kept)];
  return *projections_.get(kept, [&] {
    CellGrid grid{};
    i64 cells = 1;
    for (int axis = 0; axis < rank(); ++axis) {
      if ((kept >> axis & 1) == 0) continue;
      grid.axes[grid.rank++] = grid_axis(*axes[axis]);
      cells *= axes[axis]->size();
    }
    if (cells > kMaxRows) {
      fail(op, "this needs a table of ", cells, " places in ", shape(),
           ", which are more than the limit of ", kMaxRows);
    }
    const BufferPtr index = runtime::allocate<int>(device(), entries);
    runtime::run_task(device(), entries, kernels::NumberCells{grid, nullptr, index->as<int>()});
    return std::make_shared<MatrixAxis>(cells, entries, index, kept == 0);
  });
}

PatternPtr MatrixPattern::transposed(int dim0, int dim1) const {
  return derive(transposes_, {dim0, dim1}, [&] {
    PatternForm form{transposed_layout(layout), {block.columns, block.rows}, order, entries, axes};
    std::swap(form.axes[dim0], form.axes[dim1]);
    if (layout == SparseLayout::coo) form.order = std::min(order, EntryOrder::distinct);
    return descendant(form);
  });
}

Rearrangement MatrixPattern::rearranged(std::string_view op, SparseLayout target,
                                        BlockSize target_block) const {
  if (order == EntryOrder::coalesced && layout == target && block == target_block)
    return {shared_from_this()};
  return derive(rearrangements_, {target, target_block.rows, target_block.columns},
                [&] { return rearrange(op, target, target_block); });
}

Rearrangement MatrixPattern::rearrange(std::string_view op, SparseLayout target,
                                       BlockSize target_block) const {
  if (block == target_block) {
    if (order == EntryOrder::coalesced && major_axis(layout) == major_axis(target))
      return {descendant({target, block, order, entries, axes})};
    const auto [form, groups, group_of] = regroup(*this, target, block, {});
    if (form.entries == entries)
      return {descendant(form), ir::table_relation(groups.members, false, ir::Readers::one)};
    return {descendant(form), nullptr, BalancedGroups(groups, entries)};
  }
  const MatrixPattern& from = elements();
  const auto [form, groups, group_of] = regroup(from, target, target_block, target_block);
  if (form.volume() == 1)
    return {descendant(form), ir::table_relation(groups.members, false, ir::Readers::one)};
  check_rows(op, form.entries * form.volume());
  const BufferPtr table = runtime::filled(device(), form.entries * form.volume(), -1);
  runtime::run_task(
      device(), from.entries,
      kernels::PlaceEntries{group_of->as<int>(), table->as<int>(), from.axes[0]->index()->as<int>(),
                            from.axes[1]->index()->as<int>(), int(target_block.rows),
                            int(target_block.columns)});
  return {descendant(form), ir::table_relation(table, true, ir::Readers::one)};
}

Rearrangement MatrixPattern::block_diagonal(i64 copies) const {
  return derive(diagonals_, copies, [&] {
    const i64 count = copies * entries, height = axes[0]->size(), width = axes[1]->size();
    const BufferPtr rows = runtime::allocate<int>(device(), count),
                    columns = runtime::allocate<int>(device(), count),
                    sources = runtime::allocate<int>(device(), count);
    runtime::run_task(
        device(), count,
        kernels::RepeatEntries{axes[0]->index()->as<int>(), axes[1]->index()->as<int>(),
                               data_of<int>(axes[0]->groups().members), entries, height, width,
                               rows->as<int>(), columns->as<int>(), sources->as<int>()});
    ++counters.map_builds;
    PatternForm form{is_blocked(layout) ? SparseLayout::bsr : SparseLayout::coo,
                     block,
                     std::min(order, EntryOrder::distinct),
                     count,
                     {std::make_shared<MatrixAxis>(copies * height, count, rows, true, copies),
                      std::make_shared<MatrixAxis>(copies * width, count, columns, false)}};
    return Rearrangement{descendant(std::move(form)), ir::table_relation(sources, false)};
  });
}

PatternPtr MatrixPattern::to(Device target) const {
  if (target == device()) return shared_from_this();
  PatternForm form{layout, block, order, entries};
  for (int axis = 0; axis < rank(); ++axis) {
    form.axes.push_back(std::make_shared<MatrixAxis>(
        axes[axis]->size(), entries,
        runtime::copy_to(target, *axes[axis]->index(), entries * sizeof(int)),
        order == EntryOrder::coalesced && axis == major_axis(layout)));
  }
  return std::make_shared<MatrixPattern>(form);
}

PatternUnion unite(std::string_view op, const PatternForm& first, const PatternForm& second) {
  const Device device = first.device();
  PatternForm both{.order = EntryOrder::unknown, .entries = first.entries + second.entries};
  check_rows(op, both.entries);
  // Merging builds a table with an entry for each row, which a matrix with few entries does not
  // repay.
  const int major = major_axis(first.layout);
  if (first.rank() == 2 && std::min(first.order, second.order) == EntryOrder::coalesced &&
      major == major_axis(second.layout) && first.axes[major]->size() <= both.entries)
    return merged(op, first, second);
  for (int axis = 0; axis < first.rank(); ++axis) {
    const BufferPtr index = runtime::allocate<int>(device, both.entries);
    int* next = index->as<int>();
    for (const PatternForm* part : {&first, &second}) {
      runtime::run_task(device, part->entries,
                        kernels::CopyIndices{part->axes[axis]->index()->as<int>(), 1, next, 1});
      next += part->entries;
    }
    both.axes.push_back(
        std::make_shared<MatrixAxis>(first.axes[axis]->size(), both.entries, index, false));
  }
  const auto [form, groups, group_of] = regroup(both, first.layout, first.block, {});
  check_rows(op, form.entries * form.volume());
  const int* places = group_of->as<int>();
  return {std::make_shared<MatrixPattern>(form),
          inverse_relation(device, places, first.entries, form.entries),
          inverse_relation(device, places + first.entries, second.entries, form.entries)};
}

ir::RelationPtr inverse_relation(Device device, const int* places, i64 count, i64 size) {
  const BufferPtr table = runtime::filled(device, size, -1);
  runtime::run_task(device, count, kernels::PlaceEntries{places, table->as<int>()});
  return ir::table_relation(table, true, ir::Readers::one);
}

}  // namespace espalier::detail
