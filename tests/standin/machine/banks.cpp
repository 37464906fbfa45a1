#include "machine/banks.hpp"

#include <algorithm>

namespace standin {

// A wavefront serves 128 bytes, one word from each bank. So 8-byte accesses go a half of the warp
// at a time and 16-byte ones a quarter, and conflict only within that part.
unsigned bank_conflicts(const Request& request) {
  const int unit_bits = std::countr_zero(std::max(request.bytes, 4U));
  const int part = 128 >> unit_bits;
  unsigned extra = 0;
  for (int first = 0; first < kLanes; first += part) {
    const Mask lanes = request.lanes & (kAllLanes >> (kLanes - part) << first);
    Mask banks = 0;
    for_lanes(lanes, [&](int lane) {
      banks |= Mask{1} << (request.addresses[lane] >> unit_bits & (part - 1));
    });
    if (std::popcount(banks) == std::popcount(lanes)) continue;

    Lanes<uint8_t> depth{};
    Lanes<Lanes<uint32_t>> queued;
    unsigned deepest = 1;
    for_lanes(lanes, [&](int lane) {
      const uint32_t unit = request.addresses[lane] >> unit_bits, bank = unit & (part - 1);
      for (int index = 0; index < depth[bank]; ++index) {
        if (queued[bank][index] == unit) return;
      }
      queued[bank][depth[bank]++] = unit;
      deepest = std::max<unsigned>(deepest, depth[bank]);
    });
    extra += deepest - 1;
  }
  return extra;
}

}  // namespace standin
