// What users' own kernels have to work with: the maps, the launch and the profile.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "io/folder.hpp"
#include "support/testing.hpp"

namespace {

using Triples = std::multiset<std::array<std::int64_t, 3>>;

/// As (output, input, tap).
Triples triples_of(const oracle::Step& step, bool down) {
  Triples all;
  for (const auto& [fine, coarse, tap] : step.links) {
    all.insert({down ? coarse : fine, down ? fine : coarse, tap});
  }
  return all;
}

void check_strided_map(const es::StridedMap& map, const oracle::Step& step, bool down) {
  const oracle::Sparse& output = down ? step.coarse : step.fine;
  CHECK(agrees(map.output.coords(), oracle::coordinates(output.voxels), exactly(es::int32)));
  REQUIRE(map.sources.shape() == es::Shape{step.taps, output.rows()});
  const auto sources = map.sources.to_vector<std::int64_t>();
  const auto rows = map.rows.to_vector<std::int64_t>();
  CHECK(std::ssize(std::set(rows.begin(), rows.end())) == output.rows());
  Triples found;
  for (std::int64_t at = 0; at < std::ssize(sources); ++at) {
    if (sources[at] != -1)
      found.insert({rows[at % output.rows()], sources[at], at / output.rows()});
  }
  CHECK(found == triples_of(step, down));
}

void check_pooling_map(const es::PoolingMap& map, const oracle::Step& step, oracle::Triple stride) {
  CHECK(agrees(map.output.coords(), oracle::coordinates(step.coarse.voxels), exactly(es::int32)));
  std::vector<int> offsets(step.coarse.rows() + 1), members;
  for (const auto& [output, input, tap] : triples_of(step, true)) {
    members.push_back(int(input));
    offsets[output + 1] = int(members.size());
  }
  CHECK(map.offsets.to_vector<int>() == offsets);
  CHECK(map.members.to_vector<int>() == members);
  oracle::Voxels floors = step.fine.voxels;
  for (oracle::Voxel& voxel : floors) {
    for (int axis = 0; axis < 3; ++axis) {
      voxel[axis + 1] = int(std::floor(double(voxel[axis + 1]) / stride[axis]));
    }
  }
  CHECK(map.parents.to_vector<std::int64_t>() == oracle::find(step.coarse.voxels, floors));
}

const es::CustomKernel scaled_kernel("scaled", R"(
  template <class T>
  ES_FN void scaled(Place at, const T* x, i64 count, float factor, T* y, int* evens) {
    for (i64 i = at.index(); i < count; i += at.step()) {
      y[i] = narrow<T>(fma(widen(x[i]), factor, 0.f));
      if (i % 2 == 0) evens[i] = 1;
    }
  })");

std::vector<es::Tensor> run_scaled(const LazyDense& x, double factor, std::int64_t blocks = 3) {
  return scaled_kernel({.blocks = blocks, .threads = 32}, {x, x.numel(), factor},
                       {{x.shape(), x.dtype(), false}, {{x.numel()}, es::int32}});
}

}  // namespace

TEST_CASE("strided and pooling maps list the oracle's links", "[scales]") {
  Samples samples(910);
  const oracle::Window window{{3, 2, 3}, {2, 2, 1}, {1, 0, 2}, {1, 1, 2}};
  const es::Int3 k = int3(window.kernel), s = int3(window.stride), p = int3(window.padding),
                 d = int3(window.dilation);
  for (const oracle::Sizes& lengths : batches()) {
    for (const bool grid : {false, true}) {
      CAPTURE(lengths, grid);
      const Scene x(samples, lengths, {.grid = grid});
      const es::CoordinateSet set = x.tensor.coordinate_set();
      const oracle::Step down = oracle::strided(x.plain, window);
      const es::StridedMap map = set.conv_map(k, s, p, d);
      check_strided_map(map, down, true);
      check_strided_map(map.output.inverse_conv_map(), down, false);
      check_strided_map(set.conv_transpose_map(k, s, p, d), oracle::transposed(x.plain, window),
                        false);
      check_pooling_map(set.pool_map(k, s, p, d), down, window.stride);
      check_pooling_map(set.downsample_map({2, 3, 1}), oracle::parents(x.plain, {2, 3, 1}),
                        {2, 3, 1});
    }
  }
}

TEST_CASE("a public map is the one that the ops use", "[scales]") {
  Samples samples(911);
  const Scene x(samples, {60, 30});
  const es::CoordinateSet set = x.tensor.coordinate_set();
  const auto ask = [&] { return std::pair(set.conv_map(3, 2, 1), set.downsample_map(2)); };
  const auto [strided, pooled] = ask();
  CHECK(work_of(ask).launches == 0);
  CHECK(work_of([&] {
          CHECK(es::max_pool(x.tensor, 3, 2, 1).coordinate_set() == set.conv_map(3, 2, 1).output);
          CHECK(es::downsample(x.tensor, 2).coordinate_set() == set.downsample_map(2).output);
        }).map_builds == 0);
  const es::SparseTensor coarse(samples.dense({pooled.output.rows(), 6}).tensor, pooled.output);
  CHECK(es::upsample(coarse, 2).coordinate_set() == set);

  CHECK_REFUSED(set.inverse_conv_map(), "inverse_conv_map", "nothing to invert");
  CHECK_REFUSED(set.conv_map(3, 0), "conv_map", "stride");
  CHECK_REFUSED(set.conv_transpose_map(0, 1), "conv_transpose_map", "kernel");
  CHECK_REFUSED(set.pool_map(2, 2, -1), "pool_map", "padding");
  CHECK_REFUSED(set.downsample_map(0), "downsample_map", "factor");
}

TEST_CASE("a custom kernel takes expressions and numbers, and compiles once for each dtype") {
  Samples samples(912);
  for (const es::DType dtype : {es::float32, es::float16, es::bfloat16}) {
    const auto x = samples.dense({41, 5}, dtype);
    const std::vector<es::Tensor> results = run_scaled(x.tensor, 3);
    CHECK(agrees(results[0], x.plain * 3, exactly(dtype)));
    const std::vector<int> evens = results[1].to_vector<int>();
    for (int i = 0; i < 205; ++i) REQUIRE(evens[i] == 1 - i % 2);
    const es::Stats again = work_of([&] { run_scaled(x.tensor, -0.5, 100); });
    CHECK((again.launches == 1 && again.compiles == 0));
  }
  const auto x = samples.dense({7});
  CHECK(agrees(run_scaled(x.tensor * 2.f, -0.25)[0], x.plain * -0.5, exactly()));
  CHECK(run_scaled(upload(Array::zeros({0, 5})), 3, 0)[0].shape() == es::Shape{0, 5});
}

TEST_CASE("a custom kernel refuses a gradient until it is given a derivative") {
  const es::Tensor x = upload(Array::vector({1, 2, 3})).requires_grad_();
  const es::Tensor y = run_scaled(x, 3)[0];
  CHECK_REFUSED(y.backward(x), "scaled", "no derivative", "with_backward");
  CHECK_FALSE(run_scaled(x.detach(), 3)[0].requires_grad());
  const auto tripled = [](const es::Tensor& dy) { return std::vector{run_scaled(dy, 3)[0]}; };
  es::with_backward(y, x, tripled).backward(x);
  CHECK(agrees(x.grad(), Array::vector({3, 6, 9})));
}

TEST_CASE("a custom kernel has a text for each device, and memory for each block") {
  const es::CustomKernel sums("sums", {.cpu = R"(
    void sums(Place at, const int* x, int* y) {
      int* const row = static_cast<int*>(at.shared);
      for (int i = 0; i < 64; ++i) row[i] = x[at.block * 64 + i];
      for (int i = 0; i < 64; ++i) y[at.block] += row[i];
    })",
                                       .cuda = R"(
    __device__ void sums(Place at, const int* x, int* y) {
      int* const row = static_cast<int*>(at.shared);
      row[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
      at.sync();
      int sum = row[threadIdx.x % 32] + row[threadIdx.x % 32 + 32];
      for (int far = 16; far > 0; far /= 2) sum += __shfl_xor_sync(~0u, sum, far);
      if (threadIdx.x == 0) y[blockIdx.x] = sum;
    })"});
  Array x = Array::zeros({5, 64});
  std::vector<int> want(5);
  for (int i = 0; i < 320; ++i) want[i / 64] += int(x.values[i] = i * i % 17);
  const es::Tensor values = upload(x, es::int32);
  CHECK(sums({5, 64, 256}, {values}, {{{5}, es::int32}})[0].to_vector<int>() == want);

  CHECK_THROWS_AS(sums({5, 64, 256}, {values}, {{{5}, es::float32}}), es::CompileError);
  CHECK_REFUSED(sums({-1}, {values}, {}), "sums", "-1", "negative");
  CHECK_REFUSED(sums({1, 2000}, {values}, {}), "1024", "2000");
  CHECK_REFUSED(sums({1, 1, SIZE_MAX}, {values}, {}), "shared bytes");
  CHECK_REFUSED(sums({}, {1, 2.f}, {}), "must be a tensor");
  CHECK_REFUSED(es::CustomKernel("gpu", {.cuda = ";"})({}, {values.cpu()}, {}), "cpu", "no code");
  CHECK_REFUSED(es::CustomKernel("two words", ";"), "identifier");
  CHECK_REFUSED(es::CustomKernel("blank", ""), "empty");
  if (es::default_device().is_cuda()) {
    CHECK_REFUSED(sums({}, {values, values.cpu()}, {}), "one device");
  } else {
    const es::CustomKernel declared("declared", "void declared(Place, const int*);");
    CHECK_REFUSED(declared({}, {values}, {}), "es_declared", "declared but not defined");
  }
}

TEST_CASE("a profile lists each launch of its lifetime, with its bytes") {
  Samples samples(913);
  const es::Tensor x = samples.dense({1000, 5}).tensor;
  const Cloud cloud = samples.cloud({50});
  es::eval(x * 2.f);
  es::Profile profile;
  es::eval(x * 2.f);
  std::thread([&] { es::eval(x * 3.f); }).join();
  const es::Profile inner;
  run_scaled(x, 2);
  const std::int64_t for_map = work_of([&] { cloud.set.neighbor_map(); }).launches;
  profile.stop();
  es::eval(x * 2.f);

  const std::vector<es::KernelEvent> events = profile.events();
  REQUIRE(std::ssize(events) == 3 + for_map);
  CHECK(std::ssize(inner.events()) == 2 + for_map);
  CHECK((events[0].name == "es_mul" && events[0].bytes == 40000 && events[0].thread == 0));
  CHECK(events[1].thread == 1);
  CHECK((events[2].name == "scaled" && events[2].bytes == 60000));
  const char* search = es::default_device().is_cuda() ? "LookUpNeighbors" : "FindInSlab";
  CHECK(std::ranges::count(events, search, &es::KernelEvent::name) == 1);
  for (const es::KernelEvent& event : events) {
    CHECK((event.device == x.device() && event.start >= 0 && event.duration >= 0));
  }
  CHECK(mentions(profile.table(), {"calls", "      2      0.080", "es_mul\n", "total"}));

  const Folder folder;
  profile.export_chrome_trace(folder.path("trace.json"));
  const auto trace = nlohmann::json::parse(folder.read("trace.json")).at("traceEvents");
  REQUIRE(trace.size() == events.size() + 1);
  CHECK((trace[2]["name"] == "scaled" && trace[2]["ph"] == "X" &&
         trace[2]["args"]["bytes"] == 60000));
  CHECK(trace[2]["dur"].get<double>() == Approx(1e6 * events[2].duration).margin(1e-3));
  CHECK(trace.back()["args"]["name"] == es::to_string(x.device()));
  es::Profile().export_chrome_trace(folder.path("empty.json"));
  CHECK(nlohmann::json::parse(folder.read("empty.json")).at("traceEvents").empty());
  CHECK_REFUSED(profile.export_chrome_trace(folder.path("no/such")), "no/such",
                "cannot be written");
}
