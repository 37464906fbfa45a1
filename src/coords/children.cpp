#include "coords/children.hpp"

#include "coords/sort.hpp"
#include "kernels/coords/children.hpp"
#include "kernels/coords/index.hpp"
#include "kernels/coords/window.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

/// The order is cached on the slots, and these other tables are cached on the order.
enum ChildPart : u64 { kStarts, kPicks, kNumbers, kParentOrder };

BufferPtr order_children(const BufferPtr& parent_order, i64 parents, const Buffer& slots, i64 rows,
                         i64 children) {
  const Device device = slots.device;
  const BufferPtr position_of = parent_order ? runtime::allocate<int>(device, parents) : nullptr;
  if (parent_order)
    runtime::run_task(device, parents,
                      kernels::InvertTable{parent_order->as<int>(), position_of->as<int>()});

  BufferPtr entries = runtime::allocate<Entry>(device, rows),
            order = runtime::allocate<int>(device, rows);
  const BufferPtr numbers = runtime::allocate<int>(device, rows),
                  picks = runtime::allocate<int>(device, rows);
  const BufferPtr starts = runtime::allocate<int>(device, children + 1);
  runtime::run_task(device, rows,
                    kernels::ChildEntries{slots.as<int>(), data_of<int>(position_of), int(children),
                                          entries->as<Entry>(), numbers->as<int>()});
  entries = sort_entries(std::move(entries), rows);
  runtime::run_task(
      device, rows,
      kernels::ListChildren{entries->as<Entry>(), order->as<int>(), picks->as<int>()});
  runtime::run_task(device, children + 1,
                    kernels::IndexOffsets{entries->as<Entry>(), rows, starts->as<int>()});

  order->keep(kStarts, starts);
  order->keep(kPicks, picks);
  order->keep(kNumbers, numbers);
  order->keep(kParentOrder, parent_order);  // Keep it alive: its address is the cache key.
  ++counters.map_builds;
  return order;
}

}  // namespace

passes::ChildMaps child_taps(const ir::Relation& table, i64 parents, const Buffer& slots, i64 rows,
                             i64 children) {
  const ir::Tables& theirs = table.tables();
  const BufferPtr& order = slots.repacked.get(
      {"child order", address(theirs.order.get()), children},
      [&] { return order_children(theirs.order, parents, slots, rows, children); });
  return {ir::segments_relation({theirs.sources, order->kept(kStarts), order, order->kept(kPicks)},
                                children, table.taps, parents),
          ir::table_relation(order->kept(kNumbers), false)};
}

}  // namespace espalier::detail
