// What the library keeps for reuse is bounded: host memory, loaded kernels and plans.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "core/sanitizers.hpp"
#include "io/zipped.hpp"
#include "support/child.hpp"
#include "support/cuda_host.hpp"
#include "support/refusal.hpp"
#include "support/spy.hpp"

namespace {

struct Megabytes {
  std::int64_t mapped = 0, resident = 0;
};

Megabytes process_memory() {
  Megabytes pages;
  std::ifstream("/proc/self/statm") >> pages.mapped >> pages.resident;
  return {pages.mapped * ::getpagesize() >> 20, pages.resident * ::getpagesize() >> 20};
}

void leave_megabytes(std::int64_t megabytes) {
  const rlim_t bytes = rlim_t(process_memory().mapped + megabytes) << 20;
  const rlimit limit{bytes, bytes};
  REQUIRE(::setrlimit(RLIMIT_AS, &limit) == 0);
}

es::Tensor megabytes_of_ones(std::int64_t megabytes) { return es::ones({megabytes << 18}); }

/// Each width needs a kernel of its own.
void run_distinct_kernels(std::int64_t first_width, std::int64_t count) {
  for (std::int64_t width = first_width; width < first_width + count; ++width) {
    const es::Tensor ones =
        es::Tensor(std::vector<float>(width, 1), {1, width}).to(es::default_device());
    CHECK(es::Tensor(es::sum(ones, 1)).to_vector<float>() == std::vector{float(width)});
  }
}

int loaded_cpu_kernels() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) {
    const bool is_kernel = line.find("/es-") != line.npos || line.find("kernel.so") != line.npos;
    count += int(is_kernel && line.find(" r-xp ") != line.npos);
  }
  return count;
}

}  // namespace

TEST_CASE("child: idle host memory", "[.][child]") {
  const es::Tensor first = megabytes_of_ones(1);
  const std::int64_t before = process_memory().resident;
  std::vector<es::Tensor> tensors, pins;
  for (int i = 0; i < 20; ++i) {
    tensors.push_back(megabytes_of_ones(40 + i));
    pins.push_back(es::ones({1 << 17}));  // These keep the pool's segments from being empty.
  }
  CHECK(process_memory().resident > before + 900);
  tensors.clear();
  CHECK(process_memory().resident < before + 400);
  es::cpu_empty_cache();
  CHECK(process_memory().resident < before + 64);
  for (const es::Tensor& pin : pins)
    CHECK(pin.to_vector<float>() == std::vector<float>(1 << 17, 1));
}

TEST_CASE("child: idle host memory under a limit", "[.][child]") {
  const es::Tensor kept = megabytes_of_ones(100);
  megabytes_of_ones(320);
  leave_megabytes(20);
  CHECK(kept.to_vector<float>().back() == 1);
  CHECK_THROWS_AS(std::vector<char>(std::size_t{1} << 30), std::bad_alloc);
}

TEST_CASE("idle host memory is bounded, and given up before an allocation fails", "[host]") {
  const char* const name =
      GENERATE("child: idle host memory", "child: idle host memory under a limit");
  if (es::detail::kMemoryIsChecked) {
    WARN("SKIPPED: a sanitizer's allocator takes the place of the pool");
    SUCCEED();
    return;
  }
  CHECK(run_child(name, {{"ESPALIER_POOL", "1"}}).verdict());
}

TEST_CASE_METHOD(Folder, "child: an archive larger than memory", "[.][child]") {
  es::save_npy(path("points.npy"), es::Tensor(std::vector<float>(12 << 20), {3 << 20, 4}));
  const std::string archive = write("large.npz", zipped({{"points.npy", read("points.npy")}}));
  es::cpu_empty_cache();
  leave_megabytes(30);
  CHECK_REFUSED(es::load_points(archive), "large.npz", "do not fit in memory");
}

TEST_CASE("an archive's member that does not fit in memory is refused", "[host]") {
  if (es::detail::kMemoryIsChecked) {
    WARN("SKIPPED: a sanitizer's allocator ends the process when it is out of memory");
    SUCCEED();
    return;
  }
  CHECK(run_child("child: an archive larger than memory", {}).verdict());
}

TEST_CASE("child: many kernels on the CPU", "[.][child]") {
  run_distinct_kernels(2, 12);
  CHECK(loaded_cpu_kernels() > 0);
  CHECK(loaded_cpu_kernels() <= 4);
  run_distinct_kernels(2, 2);
}

TEST_CASE("the CPU's loaded kernels are bounded", "[host]") {
  CHECK(run_child("child: many kernels on the CPU", {{"ESPALIER_LOADED_KERNELS", "3"}}).verdict());
  const Child refused =
      run_child("child: many kernels on the CPU", {{"ESPALIER_LOADED_KERNELS", "few"}});
  CHECK(refused.output.find("ESPALIER_LOADED_KERNELS") != std::string::npos);
}

TEST_CASE_METHOD(CudaHost, "child: many kernels on a GPU", "[.][child]") {
  int unloaded = 0;
  const Spy spy(&Driver::unload_module, [&](Driver::Handle) { ++unloaded; });
  const es::Tensor x = upload(Array::vector({1, 2}));
  es::Tensor y = x * 3;
  const es::CudaGraph graph(device, [&] { y = x * 3; });
  run_distinct_kernels(2, 12);
  CHECK(unloaded >= 6);
  graph.replay();
  CHECK(y.to_vector<float>() == std::vector<float>{3, 6});
}

TEST_CASE("a GPU's loaded kernels are bounded, but a graph keeps its own", "[.][cuda]") {
  CHECK(run_child("child: many kernels on a GPU", {{"ESPALIER_LOADED_KERNELS", "3"}}).verdict());
}
