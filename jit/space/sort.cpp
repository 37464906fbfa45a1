#include "space/sort.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "kernels/space/merge.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

BufferPtr merge_sort(BufferPtr entries, i64 count) {
  using kernels::SortSpans;
  const Device device = entries->device;
  const i64 threads = ceil_div(count, SortSpans::kSpan) * SortSpans::kThreads;
  const kernels::Counted<SortSpans> spans{threads, {entries->as<Entry>(), count}};
  launch_task(device, SortSpans::kName, SortSpans::kFile, &spans, sizeof spans, threads);
  BufferPtr spare;
  for (i64 span = SortSpans::kSpan; span < count; span *= 2) {
    if (!spare) spare = allocate<Entry>(device, count);
    run_task(device, count,
             kernels::MergeSpans{entries->as<Entry>(), spare->as<Entry>(), count, span});
    std::swap(entries, spare);
  }
  return entries;
}

constexpr int kFields = 4, kDigitBits = 12;

/// From the least significant: a key's three fields, then the item.
using Fields = std::array<i64, kFields>;

Fields fields_of(const Entry& entry) {
  constexpr int kBits = kernels::kFieldBits;
  constexpr u64 kMask = (1 << kBits) - 1;
  return {i64(entry.key & kMask), i64(entry.key >> kBits & kMask), i64(entry.key >> 2 * kBits),
          entry.item};
}

/// A list in a part for each thread.
struct Parts {
  i64 entries, count = std::clamp<i64>(entries / 8192, 1, thread_count());

  /// Calls `visit(part, first, last)` for each, side by side.
  template <class Visit>
  void each(Visit visit) const {
    parallel_for(count, [&](i64 part) {
      visit(part, entries * part / count, entries * (part + 1) / count);
    });
  }
};

struct Ranges {
  Fields low, high;

  void include(const Fields& fields) {
#pragma GCC unroll 4
    for (int index = 0; index < kFields; ++index) {
      low[index] = std::min(low[index], fields[index]);
      high[index] = std::max(high[index], fields[index]);
    }
  }
};

Ranges ranges_of(const Entry* all, const Parts& parts) {
  Ranges whole{fields_of(*all), fields_of(*all)};
  std::vector<Ranges> found(parts.count);
  parts.each([&](i64 part, i64 first, i64 last) {
    Ranges own = whole;
    for (i64 at = first; at < last; ++at) own.include(fields_of(all[at]));
    found[part] = own;
  });
  for (const Ranges& own : found) {
    whole.include(own.low);
    whole.include(own.high);
  }
  return whole;
}

/// One stable pass of a counting sort. Each part counts its digits, and so knows where they go.
template <class DigitOf>
void distribute(const Entry* from, Entry* to, const Parts& parts, i64 values, DigitOf digit_of) {
  std::vector<std::uint32_t> places(parts.count * values);
  const auto for_each_entry = [&](auto visit) {
    parts.each([&](i64 part, i64 first, i64 last) {
      const DigitOf digit = digit_of;  // No store can change a local, so it stays in registers.
      std::uint32_t* own = places.data() + part * values;
      for (const Entry entry : std::span(from + first, from + last))
        visit(own[digit(entry)], entry);
    });
  };
  for_each_entry([](std::uint32_t& place, const Entry&) { ++place; });
  std::uint32_t next = 0;
  for (i64 digit = 0; digit < values; ++digit) {
    for (i64 part = 0; part < parts.count; ++part) {
      next += std::exchange(places[part * values + digit], next);
    }
  }
  for_each_entry([to](std::uint32_t& place, const Entry& entry) { to[place++] = entry; });
}

/// Each field is sorted by the bits of its range alone, so a scan takes about four passes.
BufferPtr radix_sort(BufferPtr entries, i64 count) {
  ++counters.launches;
  const Timed timed(Device::cpu(), "RadixSort");
  const Entry* first = entries->as<Entry>();
  if (std::is_sorted(first, first + count)) return entries;
  const Parts parts{count};
  const Ranges ranges = ranges_of(first, parts);
  BufferPtr spare = allocate<Entry>(Device::cpu(), count);
  const auto sort_by = [&](auto field) {
    const i64 low = ranges.low[field], range = ranges.high[field] - low;
    for (int shift = 0; range >> shift != 0; shift += kDigitBits) {
      const i64 values = std::min<i64>((range >> shift) + 1, 1 << kDigitBits);
      distribute(entries->as<Entry>(), spare->as<Entry>(), parts, values, [=](const Entry& entry) {
        return (fields_of(entry)[field] - low) >> shift & ((1 << kDigitBits) - 1);
      });
      std::swap(entries, spare);
    }
  };
  // As a constant, a field is picked out of each entry without a branch.
  [&]<int... Field>(std::integer_sequence<int, Field...>) {
    (sort_by(std::integral_constant<int, Field>()), ...);
  }
  (std::make_integer_sequence<int, kFields>());
  return entries;
}

}  // namespace

BufferPtr sort_entries(BufferPtr entries, i64 count) {
  if (count <= 1) return entries;
  const bool on_gpu = entries->device.is_cuda();
  return on_gpu ? merge_sort(std::move(entries), count) : radix_sort(std::move(entries), count);
}

BufferPtr rows_listed(const Buffer& entries, i64 count) {
  BufferPtr rows = allocate<int>(entries.device, count);
  run_task(entries.device, count, kernels::ListRows{entries.as<Entry>(), rows->as<int>()});
  return rows;
}

}  // namespace espalier::detail
