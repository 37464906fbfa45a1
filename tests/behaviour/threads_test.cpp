// Results do not depend on threads, the library's or the user's.
#include <functional>
#include <future>
#include <latch>
#include <string_view>

#include "support/child.hpp"
#include "support/testing.hpp"

namespace {

std::string digest(const es::Tensor& tensor) {
  std::string bytes(tensor.nbytes(), '\0');
  tensor.copy_bytes_to(bytes.data());
  return std::to_string(std::hash<std::string>()(bytes));
}

}  // namespace

TEST_CASE("child: a block on many tiles", "[.][child]") {
  Samples samples(100);
  const es::SparseTensor x = samples.sparse(samples.cloud({9000, 4000}), {19}).tensor;
  const es::Tensor weight = samples.weight({19, 3, 3, 3, 19}).tensor;
  const es::Tensor matrix = samples.weight({19, 19}).tensor;
  const auto y = es::linear(es::subm_conv(es::silu(es::layer_norm(x)), weight), matrix);
  CHECK(digest(y.feats()) == digest(y.feats()));
  const es::SparseTensor heads = samples.sparse(samples.cloud({900, 400}), {2, 16}).tensor;
  tell_parent("bits", digest(y.feats()) + digest(es::attention(heads, heads, heads).feats()));
  tell_parent("device", es::device_name(x.device()));
}

TEST_CASE("any number of threads gives the same bits", "[host]") {
  const auto run = [](const std::string& threads) {
    const Child child = run_child("child: a block on many tiles",
                                  {{"ESPALIER_DEVICE", "cpu"}, {"OMP_NUM_THREADS", threads}});
    CHECK_THAT(child.told("device"), says(threads + " thread"));
    return child.told("bits");
  };
  const std::string serial = run("1");
  CHECK(run("2") == serial);
  CHECK(run("5") == serial);
}

TEST_CASE("threads share tensors, and race for one map and one kernel", "[values]") {
  constexpr int kThreads = 4;
  Samples samples(101);
  const Cloud cloud = samples.cloud({900, 400});
  const auto x = samples.sparse(cloud, {6});
  const auto weight = samples.weight({6, 3, 3, 3, 6});
  const auto shared = es::subm_conv(x.tensor, weight.tensor);

  std::vector<es::SparseTensor> results;
  const es::Stats work = work_of([&] {
    std::latch start(kThreads);
    std::vector<std::future<es::SparseTensor>> pending(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      pending[thread] = std::async(std::launch::async, [&, thread] {
        start.arrive_and_wait();
        es::SparseTensor y;
        for (int round = 0; round < 5; ++round) y = thread - shared;
        return y;
      });
    }
    for (auto& result : pending) results.push_back(result.get());
  });

  CHECK(work.map_builds == 1);
  const Array conv = oracle::subm_conv(cloud.voxels, x.plain, weight.plain);
  for (int thread = 0; thread < kThreads; ++thread) CHECK(agrees(results[thread], thread - conv));
}
