#include "coords/pairs.hpp"

#include "coords/layout.hpp"
#include "coords/scan.hpp"
#include "kernels/coords/pairs.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// The list of sources is cached on the table, and these other tables are cached on that list.
enum PairPart : u64 { kTapStarts, kRowOffsets, kRowPairs };

BufferPtr list_pairs(const ir::Tables& table, i64 rows, i64 taps) {
  const Device device = table.sources->device;
  const int *cells = table.sources->as<int>(), *order = data_of<int>(table.order);
  const BufferPtr present = runtime::allocate<kernels::u8>(device, taps * rows),
                  counts = runtime::allocate<int>(device, rows);
  runtime::run_task(
      device, rows,
      kernels::MarkPairs{cells, order, rows, taps, present->as<kernels::u8>(), counts->as<int>()},
      taps);
  const BufferPtr places = count_before(*present, taps * rows);
  BufferPtr offsets = sum_before(*counts, rows);
  const i64 count = runtime::download<int>(*offsets, 1, rows).front();

  BufferPtr sources = runtime::allocate<int>(device, count),
            members = runtime::allocate<int>(device, count);
  BufferPtr starts = runtime::allocate<int>(device, taps + 1);
  runtime::run_task(
      device, rows,
      kernels::ListPairs{cells, order, places->as<int>(), offsets->as<int>(), rows, taps,
                         sources->as<int>(), starts->as<int>(), members->as<int>()},
      taps);
  sources->keep(kTapStarts, starts);
  sources->keep(kRowOffsets, offsets);
  sources->keep(kRowPairs, members);
  ++counters.map_builds;
  return sources;
}

}  // namespace

Pairs pairs_of(std::string_view op, const ir::Relation& table, i64 rows) {
  check_rows(op, table.taps * rows);
  const ir::Tables& tables = table.tables();
  const BufferPtr& sources =
      tables.sources->repacked.get("pairs", [&] { return list_pairs(tables, rows, table.taps); });

  return {static_cast<i64>(sources->bytes / sizeof(int)),
          ir::segments_relation({sources, sources->kept(kTapStarts)}, table.taps),
          {rows, sources->kept(kRowOffsets), sources->kept(kRowPairs)}};
}

}  // namespace espalier::detail
