// Results that the CPU writes past its caches.
#include "cpu/last_cache.hpp"
#include "support/testing.hpp"

TEST_CASE("a result that outgrows the caches is written whole", "[host][portable]") {
  constexpr std::int64_t kWidth = 64;
  const auto bytes = std::int64_t(es::detail::cpu::last_cache_bytes());
  const std::int64_t rows = bytes / kWidth / 2 + 3;
  es::detail::Buffer smallest;
  smallest.bytes = rows * kWidth * 2;
  REQUIRE(es::detail::cpu::bypasses_cache(smallest, smallest.bytes));
  const es::Tensor column = es::arange(rows, es::Device::cpu()).reshape({rows, 1});
  const es::Tensor steps = es::arange(kWidth, es::Device::cpu());

  const auto [whole, half] = es::eval((column + steps).float32(), (column * 0 + steps).half());
  const es::Tensor flat = -whole;
  const std::vector<float> sums = flat.to_vector<float>(), halves = half.to_vector<float>();
  std::int64_t wrong = 0;
  for (std::int64_t at = 0; at < rows * kWidth; ++at) {
    const std::int64_t row = at / kWidth, step = at % kWidth;
    wrong += sums[at] != float(-row - step) || halves[at] != float(step);
  }
  CHECK(wrong == 0);
}
