#include "coords/layout.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "espalier/coords/types.hpp"
#include "kernels/coords/survey.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {

void check_items(std::string_view op, i64 items) {
  if (items > kMaxItems) fail(op, items, " items are more than the limit of ", kMaxItems);
}

void check_rows(std::string_view op, i64 rows) {
  if (rows > kMaxRows) fail(op, rows, " rows are more than the limit of ", kMaxRows);
}

void check_offsets(std::string_view op, const std::vector<i64>& offsets) {
  if (offsets.empty()) fail(op, "there are no offsets, but even no items have one, which is 0");
  if (offsets.front() != 0) fail(op, "the first offset must be 0, but is ", offsets.front());
  if (const auto fall = std::is_sorted_until(offsets.begin(), offsets.end());
      fall != offsets.end()) {
    fail(op, "offsets must not decrease, but offset ", fall - offsets.begin(), " is ", *fall,
         ", after ", fall[-1]);
  }
}

Layout::Layout(Device device, std::vector<i64> offsets, int generation)
    : device_(device), offsets_(std::move(offsets)), generation_(generation) {
  check_rows("layout", rows());
}

LayoutPtr Layout::uniform(std::string_view op, Device device, i64 items, i64 length) {
  check_items(op, items);
  check_rows(op, items * std::min(length, kMaxRows + 1));
  std::vector<i64> offsets(items + 1);
  for (i64 item = 0; item <= items; ++item) offsets[item] = item * length;
  return std::make_shared<Layout>(device, std::move(offsets));
}

LayoutPtr Layout::descendant(std::vector<i64> offsets) const {
  check_items("layout", std::ssize(offsets) - 1);
  return std::make_shared<Layout>(device_, std::move(offsets),
                                  std::min(generation_ + 1, kMaxGeneration));
}

std::vector<i64> Layout::lengths() const {
  std::vector<i64> result(items());
  for (i64 item = 0; item < items(); ++item) result[item] = offsets_[item + 1] - offsets_[item];
  return result;
}

const BufferPtr& Layout::starts() const {
  return starts_.get(
      [&] { return runtime::upload(device_, std::vector<int>(offsets_.begin(), offsets_.end())); });
}

ir::Tables Layout::find_items() const {
  const BufferPtr table = runtime::allocate<int>(device_, rows());
  const i64 run = runtime::run_length(device_);
  runtime::run_task(device_, ceil_div(rows(), run),
                    kernels::FindItems{starts()->as<int>(), items(), rows(), run, table->as<int>()},
                    run);
  ++counters.map_builds;
  return {table};
}

// An item's run length depends on its own length and not on the other items' lengths, so they do
// not affect how its sum is rounded.
const Layout::Stages& Layout::stages() const {
  return stages_.get([&] {
    const bool few_rows = device_.is_cuda() && items() <= 4096;
    const i64 shortest = few_rows ? 128 : 32;
    std::vector<i64> runs{0}, firsts{0};
    for (const i64 length : lengths()) {
      const i64 run = std::max<i64>(shortest, std::llround(std::sqrt(double(length)) / 2));
      for (const i64 last = runs.back() + length; runs.back() < last;) {
        runs.push_back(std::min(runs.back() + run, last));
      }
      firsts.push_back(std::ssize(runs) - 1);
    }
    return Stages{std::make_shared<Layout>(device_, std::move(runs)),
                  std::make_shared<Layout>(device_, std::move(firsts)), few_rows};
  });
}

Derived Layout::derive(DerivedCache::Key key, const std::function<Derived()>& build) const {
  return generation_ < kMaxGeneration ? derived_.get(std::move(key), build) : build();
}

std::size_t Layout::bytes() const {
  std::size_t total = bytes_of(starts_) + item_of_row_.bytes();
  if (const Stages* built = stages_.peek()) total += built->runs->bytes() + built->items->bytes();
  return total;
}

}  // namespace espalier::detail
