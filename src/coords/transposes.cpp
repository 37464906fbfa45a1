#include "coords/transposes.hpp"

#include "coords/neighbors.hpp"
#include "kernels/coords/transpose.hpp"
#include "kernels/coords/window.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// The key under which a transpose's second buffer is cached on its first.
constexpr u64 kCompanion = 0x7a;

template <class Build>
const BufferPtr& kept_with(const Buffer& owner, const DerivedName& key, const Build& build) {
  return owner.repacked.get(key, [&] {
    ++counters.map_builds;
    return build(owner.device);
  });
}

}  // namespace

ir::RelationPtr inverse_of(const Buffer& table, i64 rows, i64 source_rows) {
  const BufferPtr& inverse = kept_with(table, {"inverse", rows, source_rows}, [&](Device device) {
    BufferPtr readers = runtime::filled(device, source_rows, -1);
    runtime::run_task(device, rows, kernels::InvertTable{table.as<int>(), readers->as<int>()});
    return readers;
  });
  return ir::table_relation(inverse, true, ir::Readers::one);
}

GroupedRuns in_runs(const Groups& groups, i64 members) {
  constexpr i64 kLongest = 256;
  const i64 runs = groups.count + members / kLongest;
  const BufferPtr& offsets = kept_with(*groups.offsets, {"runs", members}, [&](Device device) {
    BufferPtr bounds = runtime::allocate<int>(device, runs + 1);
    const BufferPtr firsts = runtime::allocate<int>(device, groups.count + 1);
    runtime::run_task(device, runs + 1,
                      kernels::CutGroups{groups.offsets->as<int>(), groups.count, kLongest,
                                         bounds->as<int>(), firsts->as<int>()});
    bounds->keep(kCompanion, firsts);
    return bounds;
  });
  return {{runs, offsets, groups.members}, {groups.count, offsets->kept(kCompanion)}};
}

Entries entries_of(const ir::Relation& list, i64 rows, i64 source_rows) {
  const BufferPtr &offsets = list.tables().offsets, &listed = list.tables().sources;
  const i64 count = listed ? i64(listed->bytes / sizeof(int)) : source_rows;
  const BufferPtr& row_of = kept_with(*offsets, {"row of entry", rows, count}, [&](Device device) {
    BufferPtr table = runtime::allocate<int>(device, count);
    runtime::run_task(device, count,
                      kernels::RowsOfEntries{offsets->as<int>(), rows, table->as<int>()}, 16);
    return table;
  });
  if (!listed) return {count, nullptr, ir::table_relation(row_of, true)};

  const BufferPtr& source_of = kept_with(*listed, {"source of entry", rows}, [&](Device device) {
    BufferPtr table = runtime::allocate<int>(device, count);
    runtime::run_task(
        device, count,
        kernels::SourcesOfEntries{row_of->as<int>(), listed->as<int>(), table->as<int>()});
    return table;
  });
  return {count, ir::table_relation(source_of, true, list.readers),
          ir::table_relation(row_of, true)};
}

ir::RelationPtr transposed_taps(const ir::Relation& table, i64 rows, i64 source_rows) {
  const ir::Tables& forward = table.tables();
  const i64 taps = table.taps;
  const auto build = [&](Device device) {
    ir::Tables back{runtime::filled(device, taps * source_rows, -1)};
    runtime::run_task(
        device, rows,
        kernels::TransposeTaps{forward.sources->as<int>(), data_of<int>(forward.order), rows,
                               source_rows, taps, back.sources->as<int>()},
        taps);
    if (device.is_cuda()) back = ordered_by_mask(*back.sources, source_rows, {int(taps), 1, 1});
    back.sources->keep(kCompanion, back.order);
    return back.sources;
  };
  const BufferPtr& readers = kept_with(*forward.sources, {"transposed taps", source_rows}, build);
  return ir::table_relation({.sources = readers, .order = readers->kept(kCompanion)}, taps);
}

}  // namespace espalier::detail
