#include "matrix/axis.hpp"

#include "kernels/coords/survey.hpp"
#include "kernels/matrix/indices.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {

MatrixAxis::MatrixAxis(i64 size, i64 entries, BufferPtr index, bool sorted, i64 copies)
    : size_(size), entries_(entries), copies_(copies), device_(index->device), sorted_(sorted) {
  index_.get([&] { return std::move(index); });
}

MatrixAxis::MatrixAxis(i64 entries, Groups groups)
    : size_(groups.count), entries_(entries), device_(groups.offsets->device) {
  groups_.get([&] { return std::move(groups); });
}

const BufferPtr& MatrixAxis::index() const {
  return index_.get([&] {
    BufferPtr table = runtime::allocate<int>(device_, entries_);
    const i64 run = runtime::run_length(device_);
    runtime::run_task(
        device_, ceil_div(entries_, run),
        kernels::FindItems{groups().offsets->as<int>(), size_, entries_, run, table->as<int>()},
        run);
    return table;
  });
}

const ir::RelationPtr& MatrixAxis::lookup() const {
  return lookup_.get([&] { return ir::reused_relation(index()); });
}

const Groups& MatrixAxis::groups() const {
  return groups_.get([&] {
    if (!sorted_) return group_by_index("SparseMatrix", *index(), int32, entries_, size_);
    const BufferPtr offsets = runtime::allocate<int>(device_, size_ + 1);
    runtime::run_task(device_, size_ + 1,
                      kernels::FindStarts{index()->as<int>(), entries_, offsets->as<int>()}, 16);
    ++counters.map_builds;
    return Groups{size_, offsets};
  });
}

const BalancedGroups& MatrixAxis::balanced(i64 span) const {
  return balanced_.get(span, [&] {
    Groups spread = groups();
    if (span > 1) {
      spread.offsets = spread_indices(*spread.offsets, size_ + 1, 1, span, 1);
      if (spread.members) spread.members = spread_indices(*spread.members, entries_, span, span, 1);
    }
    return BalancedGroups(spread, entries_ * span, span, copies_);
  });
}

BufferPtr spread_indices(const Buffer& of_blocks, i64 blocks, i64 volume, i64 size, i64 stride) {
  BufferPtr table = runtime::allocate<int>(of_blocks.device, blocks * volume);
  runtime::run_task(of_blocks.device, blocks * volume,
                    kernels::SpreadIndices{of_blocks.as<int>(), int(volume), int(size), int(stride),
                                           table->as<int>()});
  return table;
}

}  // namespace espalier::detail
