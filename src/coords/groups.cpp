#include "coords/groups.hpp"

#include "coords/layout.hpp"
#include "coords/scan.hpp"
#include "coords/sort.hpp"
#include "core/text.hpp"
#include "kernels/coords/group.hpp"
#include "kernels/coords/index.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

/// The key under which the members are cached on the groups' offsets.
constexpr u64 kMembers = 4;

/// A counting sort on the CPU, which returns the offsets and the members. Each thread reads the
/// whole table, and takes one range of the values.
std::array<BufferPtr, 2> count_into_groups(const int* table, i64 count, i64 bound) {
  ++counters.launches;
  const runtime::Timed timed(Device::cpu(), "CountingSort");
  const BufferPtr offsets = runtime::allocate<int>(Device::cpu(), bound + 1),
                  members = runtime::allocate<int>(Device::cpu(), count);
  const i64 parts = std::clamp<i64>(bound >> 18, 1, std::min(cpu::thread_count(), 8));
  cpu::parallel_for(parts, [&](i64 part) {
    const auto first = int(bound * part / parts), last = int(bound * (part + 1) / parts);
    // Until the end, entry v + 1 is the next place in group v.
    int *const next = offsets->as<int>() + 1, *const listed = members->as<int>();
    const auto is_own = [=](int value) { return unsigned(value - first) < unsigned(last - first); };
    std::fill(next + first, next + last, 0);
    int before = 0;
    for (i64 at = 0; at < count; ++at) {
      if (is_own(table[at])) ++next[table[at]];
      before += table[at] < first;
    }
    if (part == 0) next[-1] = before;
    for (int value = first; value < last; ++value) before += std::exchange(next[value], before);
    for (int at = 0, absent = 0; at < count; ++at) {
      if (is_own(table[at])) listed[next[table[at]]++] = at;
      if (part == 0 && table[at] < 0) listed[absent++] = at;
    }
  });
  return {offsets, members};
}

}  // namespace

ir::RelationPtr Groups::first() const {
  const BufferPtr& table = offsets->repacked.get("first members", [&] {
    BufferPtr firsts = runtime::allocate<int>(offsets->device, count);
    runtime::run_task(
        offsets->device, count,
        kernels::FirstMembers{offsets->as<int>(), data_of<int>(members), firsts->as<int>()});
    return firsts;
  });
  return ir::table_relation(table, may_be_empty, members ? readers : ir::Readers::one);
}

GroupedVoxels group_by_voxel(BufferPtr entries, i64 count, i64 items, int per_row,
                             const int* fault) {
  const Device device = entries->device;
  GroupedVoxels result{.group_of = runtime::filled(device, count, -1)};
  if (device.is_cpu()) {
    // Most of a strided window's entries are dropped, so remove them before sorting. On a GPU that
    // would cost a synchronisation, to learn how many remain.
    Entry* all = entries->as<Entry>();
    i64 kept = 0;
    for (i64 at = 0; at < count; ++at) {
      const Entry entry = all[at];
      all[kept] = entry;
      kept += entry.item < items;
    }
    count = kept;
  }
  entries = sort_entries(std::move(entries), count);
  const Entry* sorted = entries->as<Entry>();

  const BufferPtr firsts = runtime::allocate<kernels::u8>(device, count);
  runtime::run_task(device, count, kernels::MarkFirsts{sorted, items, firsts->as<kernels::u8>()});
  const BufferPtr places = count_before(*firsts, count);
  const BufferPtr report = runtime::allocate<int>(device, items + 2);
  runtime::run_task(
      device, items + 1,
      kernels::GroupOffsets{sorted, places->as<int>(), fault, count, items, report->as<int>()});
  const std::vector<int> found = runtime::download<int>(*report, items + 2);
  result.item_offsets.assign(found.begin(), found.end() - 1);
  result.fault = found.back();

  const i64 groups = result.item_offsets.back();
  result.coords = runtime::allocate<kernels::Voxel>(device, groups);
  result.groups = {groups, runtime::allocate<int>(device, groups + 1),
                   runtime::allocate<int>(device, count), false,
                   per_row == 1 ? ir::Readers::one : ir::Readers::few};
  runtime::run_task(
      device, count,
      kernels::ListGroups{sorted, places->as<int>(), count, items, per_row,
                          result.coords->as<kernels::Voxel>(), result.groups.offsets->as<int>(),
                          result.groups.members->as<int>(), result.group_of->as<int>()});
  return result;
}

BufferPtr index_table(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound) {
  if (dtype != int32 && dtype != int64)
    fail(op, "the index must be int32 or int64, but is ", dtype);
  check_rows(op, std::max(count, bound));
  return index.repacked.get({"index table", bound}, [&] {
    const Device device = index.device;
    BufferPtr table = runtime::allocate<int>(device, count);
    const BufferPtr fault = runtime::filled(device, 1, kernels::kNoFault);
    runtime::run_task(
        device, count,
        kernels::CheckIndex{dtype == int32 ? index.as<int>() : nullptr, index.as<i64>(), bound,
                            table->as<int>(), fault->as<int>()});
    if (const int at = runtime::download<int>(*fault, 1).front(); at != kernels::kNoFault) {
      const i64 value = dtype == int32 ? runtime::download<int>(index, 1, at)[0]
                                       : runtime::download<i64>(index, 1, at)[0];
      fail(op, "the index ", value, ", at place ", at, ", is out of range for ", bound, " rows");
    }
    ++counters.map_builds;
    return table;
  });
}

Groups group_by_index(std::string_view op, const Buffer& index, DType dtype, i64 count, i64 bound) {
  return group_by_table(*index_table(op, index, dtype, count, bound), count, bound);
}

Groups group_by_table(const Buffer& table, i64 count, i64 bound) {
  const Device device = table.device;
  const BufferPtr& offsets = table.repacked.get({"groups", count, bound}, [&] {
    ++counters.map_builds;
    if (device.is_cpu()) {
      const auto [starts, members] = count_into_groups(table.as<int>(), count, bound);
      starts->keep(kMembers, members);
      return starts;
    }
    BufferPtr entries = runtime::allocate<Entry>(device, count);
    runtime::run_task(device, count, kernels::IndexEntries{table.as<int>(), entries->as<Entry>()});
    entries = sort_entries(std::move(entries), count);
    BufferPtr starts = runtime::allocate<int>(device, bound + 1);
    runtime::run_task(device, bound + 1,
                      kernels::IndexOffsets{entries->as<Entry>(), count, starts->as<int>()}, 16);
    starts->keep(kMembers, rows_listed(*entries, count));
    return starts;
  });
  return {bound, offsets, offsets->kept(kMembers), true, ir::Readers::one};
}

}  // namespace espalier::detail
