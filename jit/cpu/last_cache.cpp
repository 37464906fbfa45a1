#include "cpu/last_cache.hpp"

#include <algorithm>
#include <fstream>

#include "core/memo.hpp"
#include "core/numbers.hpp"

namespace espalier::detail::cpu {

std::size_t last_cache_bytes() {
  // This reads sysfs because, on a CPU with several dies, sysconf adds up caches that no single
  // core can use.
  static constinit Once<std::size_t> bytes;
  return bytes.get([] {
    std::size_t kilobytes = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> kilobytes;
    // A larger cache is shared among very many cores.
    constexpr std::size_t kMost = 128 << 20;
    return kilobytes == 0 ? kMost : std::min(kilobytes << 10, kMost);
  });
}

bool bypasses_cache(const Buffer& result, std::size_t bytes_written) {
  constexpr std::size_t kCacheLine = 64;
  return bytes_written >= last_cache_bytes() && address(result.data) % kCacheLine == 0;
}

}  // namespace espalier::detail::cpu
