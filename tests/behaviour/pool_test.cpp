// The caching allocator, by itself and under a GPU's training loop.
#include <map>

#include "backend/pool.hpp"
#include "espalier/optim.hpp"
#include "support/child.hpp"
#include "support/cuda_host.hpp"
#include "support/spy.hpp"

namespace {

using es::detail::backend::Pool;
constexpr std::size_t kMegabyte = 1 << 20;

/// Hands out addresses with no memory behind them.
struct Supply {
  std::uintptr_t next = kMegabyte;
  std::size_t reserved = 0, obtained = 0;
  bool idle = true;
  Pool pool{{[this](std::size_t bytes) {
               reserved += bytes;
               ++obtained;
               return reinterpret_cast<void*>(std::exchange(next, next + bytes));
             },
             [this](Pool::Block segment) { reserved -= segment.bytes; },
             [this](Pool::Stream) { return idle; }}};
  int first = 0, second = 0;  ///< Their addresses stand for streams.
};

/// Twelve residual layers of 128 channels, trained on scenes of 15,000 to 30,000 voxels. Only a
/// launch's last block runs, so the values mean nothing.
struct TrainingLoop {
  const Standin* standin = standin_find();
  const es::Device device = es::default_device();
  std::vector<es::CoordinateSet> scenes;
  std::vector<es::nn::Parameter> parameters;
  std::optional<es::optim::AdamW> optimizer;

  explicit TrainingLoop(const std::vector<int>& sizes) {
    REQUIRE(standin != nullptr);
    standin->skip_blocks(UINT64_MAX, 1);  // From the start, so that all memory reads as zeros.
    for (const int rows : sizes) {
      oracle::Voxels line;
      for (int x = 0; x < rows; ++x) line.push_back({0, x, 0, 0});
      scenes.emplace_back(upload(line));
    }
    standin->reset();
    standin->skip_blocks(0, 1);
    for (int layer = 0; layer < 12; ++layer) {
      parameters.emplace_back(es::zeros({128, 128}, device));
      parameters.emplace_back(es::zeros({128}, device));
    }
    optimizer.emplace(parameters);
  }

  void step(const es::CoordinateSet& scene) {
    es::SparseTensor h(es::zeros({scene.rows(), 128}, device), scene);
    for (std::size_t at = 0; at < parameters.size(); at += 2) {
      h = h + es::linear(es::silu(es::layer_norm(h)), parameters[at], parameters[at + 1]);
    }
    optimizer->zero_grad();
    es::eval(es::square(h).mean()).backward();
    optimizer->step();
  }
};

}  // namespace

TEST_CASE_METHOD(Supply, "the pool's blocks never overlap, and all come back", "[host]") {
  Samples samples(180);
  std::map<std::uintptr_t, Pool::Block> live;
  for (int turn = 0; turn < 20'000; ++turn) {
    idle = samples.below(4) == 0;
    if (std::ssize(live) > samples.below(100)) {
      const auto gone = std::next(live.begin(), samples.below(std::ssize(live)));
      pool.give(gone->second, samples.below(10) == 0);
      live.erase(gone);
      continue;
    }
    const std::size_t bytes = 1 + samples.below(std::int64_t{1} << samples.below(26));
    const Pool::Block block = pool.take(bytes, samples.below(2) == 0 ? &first : &second);
    const auto start = reinterpret_cast<std::uintptr_t>(block.data);
    const auto after = live.lower_bound(start);
    const bool clear_of_next = after == live.end() || start + block.bytes <= after->first;
    const bool clear_of_last =
        after == live.begin() || std::prev(after)->first + std::prev(after)->second.bytes <= start;
    if (block.bytes < bytes || start % 512 != 0 || !clear_of_next || !clear_of_last) FAIL(turn);
    live[start] = block;
  }
  for (const auto& [start, block] : live) pool.give(block);
  CHECK(pool.clear());
  CHECK(reserved == 0);
}

TEST_CASE_METHOD(Supply, "small survivors on many streams do not pin a segment each", "[host]") {
  const int count = GENERATE(1, 4, 24);
  const bool exported = GENERATE(false, true);
  idle = GENERATE(false, true);
  CAPTURE(count, exported, idle);
  std::array<char, 24> streams{};
  for (int turn = 0; turn < 24; ++turn) {
    pool.give(pool.take(20 * kMegabyte, &streams[turn % count]), exported);
    REQUIRE(pool.take(kMegabyte / 2, &streams[turn % count]).data != nullptr);
  }
  // The peak is 32 MB, and one temporary may come on top of the limit.
  CHECK(reserved <= 68 * kMegabyte);
}

TEST_CASE_METHOD(Supply, "a stream's free blocks go to another once it is idle", "[host]") {
  const Pool::Block held = pool.take(100 * kMegabyte, &first),
                    block = pool.take(30 * kMegabyte, &first);
  const bool exported = GENERATE(false, true);
  idle = GENERATE(false, true);
  pool.give(block, exported);
  CHECK((pool.take(20 * kMegabyte, &second).data == block.data) == (idle && !exported));
  pool.give(held);
}

TEST_CASE_METHOD(Supply, "the pool stays within its limit as tensors grow", "[host]") {
  std::size_t peak = 0;
  const auto step = [&](std::size_t bytes) {
    std::vector<Pool::Block> blocks(40);
    for (Pool::Block& block : blocks) block = pool.take(bytes);
    peak = std::max(peak, blocks.size() * bytes);
    CHECK(reserved <= peak + peak / 2);
    for (const Pool::Block& block : blocks) pool.give(block);
  };
  for (std::size_t bytes = 2 * kMegabyte; bytes < 200 * kMegabyte; bytes += bytes / 7) step(bytes);
  const std::size_t warm = obtained, largest = peak / 40;
  for (std::size_t bytes = largest; bytes > kMegabyte; bytes -= bytes / 9) step(bytes);
  CHECK(obtained == warm);
}

TEST_CASE("child: a training loop", "[.][child]") {
  TrainingLoop loop({15'000, 19'000, 24'000, 30'000, 17'500, 28'100, 21'300, 26'400});
  const bool pooled = std::getenv("ESPALIER_POOL") != std::string_view("0");
  std::uint64_t most = 0;
  const Spy allocations(&Driver::allocate, [&](Driver::Address*, std::size_t bytes) {
    most = std::max(most, loop.standin->totals().live_bytes + bytes);
  });
  for (int warm = 0; warm < 5; ++warm) loop.step(loop.scenes[warm]);
  loop.standin->reset();
  for (int step = 0; pooled && step < 16; ++step) loop.step(loop.scenes[(5 + 3 * step) % 8]);
  const StandinTotals totals = loop.standin->totals();
  CHECK(totals.allocations + totals.host_waits + totals.implicit_waits == 0);
  tell_parent("bytes", std::to_string(most));
}

TEST_CASE("a warm training step neither allocates nor waits, though its rows vary",
          "[.][standin]") {
  const auto most_bytes = [](const char* pool) {
    return std::stod(run_child("child: a training loop", {{"ESPALIER_POOL", pool}}).told("bytes"));
  };
  const double reserve = most_bytes("1"), peak = most_bytes("0");
  CAPTURE(reserve, peak);
  CHECK(reserve <= 1.5 * peak);
}

TEST_CASE_METHOD(CudaHost, "a destroyed stream's memory is reused", "[.][cuda]") {
  const bool waits = GENERATE(false, true);
  es::cuda_empty_cache(device);
  int allocations = 0;
  const Spy spy(&Driver::allocate, [&](Driver::Address*, std::size_t) { ++allocations; });
  const std::vector<float> values(3 << 20, 1);
  for (int turn = 0; turn < 6; ++turn) {
    void* stream = new_stream();
    on(stream, [&] { es::Tensor::from_bytes(values.data(), {3 << 20}, es::float32, device); });
    if (waits) REQUIRE(api.synchronize(stream) == 0);
    REQUIRE(api.destroy_stream(stream) == 0);
  }
  CHECK(allocations == 1);
}
