#include "coords/declared.hpp"

#include "core/text.hpp"

namespace espalier::detail {
namespace {

void check_grid(std::string_view op, Int3 grid, const Bounds& bounds) {
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] <= 0 || grid[axis] > kMaxCoordinate + 1) {
      fail(op, "the grid ", grid, " must have sizes from 1 to ", kMaxCoordinate + 1);
    }
    const int outermost = bounds.lowest[axis] < 0 ? bounds.lowest[axis] : bounds.highest[axis];
    if (bounds.lowest[axis] < 0 || outermost >= grid[axis]) {
      fail(op, "the coordinate ", "xyz"[axis], " = ", outermost, " lies outside the grid ", grid);
    }
  }
}

void apply_items(std::string_view op, const Declared& declared, std::vector<i64>& offsets) {
  const i64 found = std::ssize(offsets) - 1;
  const i64 items = declared.items.value_or(declared.layout ? std::ssize(*declared.layout) : found);
  if (declared.layout && std::ssize(*declared.layout) != items) {
    fail(op, "the layout has ", declared.layout->size(), " items, but ", items, " are declared");
  }
  if (items < 0 || items > kMaxItems) {
    fail(op, "the number of items, ", items, ", must be from 0 to ", kMaxItems);
  }
  if (items < found) {
    fail(op, declared.layout ? "the layout declares " : "there are declared to be ", items,
         " items, but the coordinates reach item ", found - 1);
  }
  offsets.resize(items + 1, offsets.back());
  for (i64 item = 0; declared.layout && item < items; ++item) {
    const RowRange range = (*declared.layout)[item];
    if (range == RowRange{offsets[item], offsets[item + 1]}) continue;
    fail(op, "the layout gives item ", item, " the rows [", range.start, ", ", range.stop,
         "), but the coordinates give it [", offsets[item], ", ", offsets[item + 1], ")");
  }
}

}  // namespace

void apply_declared(std::string_view op, const Declared& declared, const Bounds& bounds,
                    std::vector<i64>& offsets) {
  if (declared.grid) check_grid(op, *declared.grid, bounds);
  apply_items(op, declared, offsets);
}

}  // namespace espalier::detail
