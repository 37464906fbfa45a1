// Loads, stores and comparisons of sort entries on a GPU. An entry moves as one 16-byte access, and
// is compared without branches. Moving it field by field would take three requests, each of which
// would use only part of its sectors and banks.
#pragma once

#include "kernels/coords/entry.hpp"

#ifdef __CUDACC__

namespace espalier::kernels {

ES_FN Entry fetch(const Entry* from) {
  return bit_cast<Entry>(*reinterpret_cast<const uint4*>(from));
}

ES_FN void deposit(Entry* to, const Entry& entry) {
  *reinterpret_cast<uint4*>(to) = bit_cast<uint4>(entry);
}

/// Past the end of the list, returns a sentinel that sorts after every entry.
ES_FN Entry fetch(const Entry* list, u32 at, u32 count) {
  return at < count ? fetch(list + at) : Entry{~u64(0), 0x7fffffff, 0x7fffffff};
}

/// `a < b`.
ES_FN bool precedes(const Entry& a, const Entry& b) {
  const bool within_item = (a.key < b.key) | ((a.key == b.key) & (a.row < b.row));
  return (a.item < b.item) | ((a.item == b.item) & within_item);
}

/// The first place in [first, last) whose entry does not precede `wanted`.
ES_FN u32 bisect(const Entry* sorted, u32 first, u32 last, const Entry& wanted) {
  while (first < last) {
    const u32 middle = (first + last) / 2;
    const bool before = precedes(fetch(sorted + middle), wanted);
    first = before ? middle + 1 : first;
    last = before ? last : middle;
  }
  return first;
}

}  // namespace espalier::kernels

#endif
