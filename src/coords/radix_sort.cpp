// One pass over memory distributes the entries into buckets by their leading bits. Each bucket is
// then radix-sorted by one thread, within its cache. Each field's minimum is subtracted first, so
// that few bits are left to sort.
#include "coords/radix_sort.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "kernels/coords/entry.hpp"
#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

using kernels::Entry;

constexpr int kFields = 4, kDigitBits = 12;
/// A bucket and its spare copy stay in L2.
constexpr i64 kBucketEntries = 8192;

/// From the least significant: a key's three fields, then the item.
using KeyFields = std::array<i64, kFields>;

KeyFields fields_of(const Entry& entry) {
  constexpr int kBits = kernels::kFieldBits;
  constexpr u64 kMask = (1 << kBits) - 1;
  return {i64(entry.key & kMask), i64(entry.key >> kBits & kMask), i64(entry.key >> 2 * kBits),
          entry.item};
}

/// Splits a list into one contiguous part for each thread.
struct ThreadRanges {
  i64 entries, count = std::clamp<i64>(entries / kBucketEntries, 1, cpu::thread_count());

  /// Calls `visit(part, first, last)` for each part, in parallel.
  template <class Visit>
  void each(Visit visit) const {
    cpu::parallel_for(count, [&](i64 part) {
      visit(part, entries * part / count, entries * (part + 1) / count);
    });
  }
};

struct Ranges {
  KeyFields low, high;

  void include(const KeyFields& fields) {
#pragma GCC unroll 4
    for (int index = 0; index < kFields; ++index) {
      low[index] = std::min(low[index], fields[index]);
      high[index] = std::max(high[index], fields[index]);
    }
  }
};

Ranges ranges_of(const Entry* all, const ThreadRanges& parts) {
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

/// A histogram for each part: first the count of each value, and later its next output position.
using Places = std::vector<std::uint32_t>;

template <class ValueOf, class Visit>
void for_each_place(const Entry* all, const ThreadRanges& parts, Places& places, ValueOf value_of,
                    Visit visit) {
  parts.each([&](i64 part, i64 first, i64 last) {
    const ValueOf value = value_of;  // No store can alias a local, so it stays in registers.
    std::uint32_t* own = places.data() + part * (places.size() / parts.count);
    for (const Entry entry : std::span(all + first, all + last)) visit(own[value(entry)], entry);
  });
}

template <class ValueOf>
Places count_values(const Entry* all, const ThreadRanges& parts, i64 values, ValueOf value_of) {
  Places counts(parts.count * values);
  for_each_place(all, parts, counts, value_of, [](std::uint32_t& count, const Entry&) { ++count; });
  return counts;
}

/// One stable pass of a counting sort.
template <class ValueOf>
void distribute(const Entry* from, Entry* to, const ThreadRanges& parts, Places counts,
                ValueOf value_of) {
  const i64 values = std::ssize(counts) / parts.count;
  std::uint32_t next = 0;
  for (i64 value = 0; value < values; ++value) {
    for (i64 part = 0; part < parts.count; ++part) {
      next += std::exchange(counts[part * values + value], next);
    }
  }
  for_each_place(from, parts, counts, value_of,
                 [to](std::uint32_t& place, const Entry& entry) { to[place++] = entry; });
}

/// An LSD radix sort. Both arrays are overwritten, and `to` ends up sorted.
void sort_bucket(Entry* from, Entry* to, i64 count) {
  const ThreadRanges whole{count, 1};
  const Ranges ranges = ranges_of(from, whole);
  Entry *current = from, *spare = to;
  const auto sort_by = [&](auto field) {
    const i64 low = ranges.low[field], range = ranges.high[field] - low;
    for (int shift = 0; range >> shift != 0; shift += kDigitBits) {
      const i64 values = std::min<i64>((range >> shift) + 1, 1 << kDigitBits);
      const auto digit = [=](const Entry& entry) {
        return (fields_of(entry)[field] - low) >> shift & ((1 << kDigitBits) - 1);
      };
      distribute(current, spare, whole, count_values(current, whole, values, digit), digit);
      std::swap(current, spare);
    }
  };
  // The field's index is a compile-time constant, so extracting it from an entry needs no branch.
  [&]<int... Field>(std::integer_sequence<int, Field...>) {
    (sort_by(std::integral_constant<int, Field>()), ...);
  }
  (std::make_integer_sequence<int, kFields>());
  if (current != to) std::copy_n(current, count, to);
}

/// Extracts the most significant `kDigitBits` bits in which entries can differ. They may span
/// fields.
class LeadingDigit {
 public:
  explicit LeadingDigit(const Ranges& ranges) : low_(ranges.low) {
    int left = kDigitBits;
    for (int field = kFields - 1; field >= 0; --field) {
      const int bits = int(std::bit_width(u64(ranges.high[field] - ranges.low[field])));
      dropped_[field] = std::max(bits - left, 0);
      left -= bits - dropped_[field];
      weight_[field] = i64{1} << left;
    }
  }

  i64 operator()(const Entry& entry) const {
    const KeyFields fields = fields_of(entry);
    i64 digit = 0;
#pragma GCC unroll 4
    for (int i = 0; i < kFields; ++i) digit += ((fields[i] - low_[i]) >> dropped_[i]) * weight_[i];
    return digit;
  }

 private:
  KeyFields low_, weight_{};
  std::array<int, kFields> dropped_{};
};

/// Returns where each bucket starts, and where the last ends.
std::vector<i64> deal_into_buckets(const Entry* from, Entry* to, i64 count) {
  constexpr i64 kDigits = 1 << kDigitBits;
  const ThreadRanges parts{count};
  const LeadingDigit digit(ranges_of(from, parts));
  const Places of_digits = count_values(from, parts, kDigits, digit);

  std::vector<std::uint16_t> bucket_of(kDigits);
  std::vector<i64> starts{0};
  Places of_buckets(of_digits.size());
  for (i64 value = 0, dealt = 0; value < kDigits && dealt < count; ++value) {
    if (dealt - starts.back() >= kBucketEntries) starts.push_back(dealt);
    bucket_of[value] = std::uint16_t(starts.size() - 1);
    for (i64 part = 0; part < parts.count; ++part) {
      of_buckets[part * kDigits + bucket_of[value]] += of_digits[part * kDigits + value];
      dealt += of_digits[part * kDigits + value];
    }
  }
  starts.push_back(count);
  distribute(
      from, to, parts, std::move(of_buckets),
      [digit, buckets = bucket_of.data()](const Entry& entry) { return buckets[digit(entry)]; });
  return starts;
}

bool in_order(const Entry* all, i64 count) {
  std::atomic<bool> sorted = true;
  ThreadRanges{count - 1}.each([&](i64, i64 first, i64 last) {
    if (!std::is_sorted(all + first, all + last + 1)) sorted = false;
  });
  return sorted;
}

}  // namespace

BufferPtr radix_sort(BufferPtr entries, i64 count) {
  ++counters.launches;
  const runtime::Timed timed(Device::cpu(), "RadixSort");
  auto* given = entries->as<Entry>();
  if (in_order(given, count)) return entries;
  BufferPtr spare = runtime::allocate<Entry>(Device::cpu(), count);
  auto* dealt = spare->as<Entry>();
  if (count < 2 * kBucketEntries) {
    sort_bucket(given, dealt, count);
    return spare;
  }
  const std::vector<i64> starts = deal_into_buckets(given, dealt, count);
  cpu::parallel_for(std::ssize(starts) - 1, [&](i64 bucket) {
    const i64 first = starts[bucket];
    sort_bucket(dealt + first, given + first, starts[bucket + 1] - first);
  });
  return entries;
}

}  // namespace espalier::detail
