#include "coords/runs.hpp"

#include "kernels/coords/rows.hpp"
#include "kernels/coords/runs.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// For each row of `layout`, its number when item i counts from `firsts[i]`.
BufferPtr counted_from(const Layout& layout, const Buffer& firsts) {
  BufferPtr numbers = runtime::allocate<int>(layout.device(), layout.rows());
  runtime::run_task(layout.device(), layout.rows(),
                    kernels::PickItems{layout.items_of_rows(), layout.starts()->as<int>(),
                                       firsts.as<int>(), numbers->as<int>()});
  ++counters.map_builds;
  return numbers;
}

}  // namespace

Selection select_runs(const Layout& layout, const std::vector<i64>& starts,
                      const std::vector<i64>& lengths) {
  DerivedCache::Key key{"runs", starts};
  key.numbers.insert(key.numbers.end(), lengths.begin(), lengths.end());
  const Derived rows = layout.derive(std::move(key), [&]() -> Derived {
    std::vector<i64> offsets{0};
    std::vector<int> firsts;
    for (i64 item = 0; item < layout.items(); ++item) {
      offsets.push_back(offsets.back() + lengths[item]);
      firsts.push_back(static_cast<int>(layout.offsets()[item] + starts[item]));
    }
    const LayoutPtr kept = layout.descendant(std::move(offsets));
    return {.layout = kept,
            .sources = counted_from(*kept, *runtime::upload(layout.device(), firsts))};
  });
  return {std::make_shared<CoordSet>(rows.layout), ir::table_relation(rows.sources, false)};
}

ir::RelationPtr items_as_taps(const Layout& layout, i64 taps) {
  const Derived tables = layout.derive({"items as taps", {taps}}, [&]() -> Derived {
    std::vector<int> starts(layout.offsets().begin(), layout.offsets().end());
    starts.resize(taps + 1, starts.back());
    return {.sources = counted_from(layout, *layout.starts()),
            .offsets = runtime::upload(layout.device(), starts)};
  });
  return ir::segments_relation({tables.sources, tables.offsets}, taps);
}

ir::RelationPtr items_as_table(const Layout& layout, i64 taps) {
  const Derived tables = layout.derive({"items as a table", {taps}}, [&]() -> Derived {
    const BufferPtr table = runtime::allocate<int>(layout.device(), taps * layout.rows());
    runtime::run_task(
        layout.device(), taps * layout.rows(),
        kernels::RowsOfEachItem{layout.items_of_rows(), layout.rows(), table->as<int>()});
    ++counters.map_builds;
    return {.sources = table};
  });
  return ir::table_relation(ir::Tables{tables.sources}, taps);
}

}  // namespace espalier::detail
