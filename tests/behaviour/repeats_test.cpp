// Kernels whose blocks cooperate, run many times over. A missing fence or a lost count shows on a
// GPU only now and then, as other bits. The blocks of a split-K product meet in global memory, and
// those of the tasks that check coordinates and indices lower one minimum.
#include <cstdlib>

#include "oracle/compression.hpp"
#include "support/cuda_host.hpp"

namespace {

int repeats() {
  const char* chosen = std::getenv("ESPALIER_TEST_REPEATS");
  return chosen != nullptr ? std::stoi(chosen) : 1000;
}

struct Repeats : CudaHost {
  /// The runs alternate between two inputs, so that what one leaves in memory is wrong for the
  /// next. They are queued back to back, and compared afterwards.
  template <class Input, class Run>
  void check_split_product(const Input& even, const Input& odd, const Run& run) const {
    const std::array<es::Tensor, 2> first{run(even), run(odd)};
    if (has_counts()) {
      reset();
      run(even);
      REQUIRE(standin->launch(standin->launch_count() - 1)->atomics.bytes > 0);
    }
    std::vector<es::Tensor> results(repeats());
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = run(i % 2 == 0 ? even : odd);
    int different = 0;
    for (std::size_t i = 0; i < results.size(); ++i)
      different += !same_bits(results[i], first[i % 2]);
    CHECK(different == 0);
  }
};

}  // namespace

TEST_CASE_METHOD(Repeats, "a split-K convolution has the same bits every time", "[.][repeats]") {
  const auto [dtype, group] = GENERATE(table<es::DType, std::int64_t>(
      {{es::float32, 64}, {es::float16, 64}, {es::bfloat16, 64}, {es::float16, 32}}));
  const Cloud few = samples.cloud({200, 100});
  const es::Tensor taps = samples.weight({64, 3, 3, 3, group}, dtype).tensor;
  check_split_product(
      samples.sparse(few, {64}, dtype).tensor, samples.sparse(few, {64}, dtype).tensor,
      [&](const es::SparseTensor& x) { return es::eval(es::subm_conv(x, taps).feats()); });
}

TEST_CASE_METHOD(Repeats, "a split-K linear has the same bits every time", "[.][repeats]") {
  const auto draw = [&] { return samples.dense({100, 4096}, es::float16).tensor; };
  const es::Tensor dense =
      upload(oracle::prune_fours(samples.weight({64, 4096}).plain), es::float16);
  const auto compressed = es::to_sparse_semi_structured(dense);
  check_split_product(draw(), draw(),
                      [&](const es::Tensor& x) { return es::eval(es::linear(x, dense)); });
  check_split_product(draw(), draw(),
                      [&](const es::Tensor& x) { return es::eval(es::linear(x, compressed)); });
}

TEST_CASE_METHOD(Repeats, "a split-K int8 convolution has the same bits every time",
                 "[.][repeats]") {
  const Cloud few = samples.cloud({200});
  const es::QuantizedTensor taps(samples.dense({64, 3, 3, 3, 128}, es::int8).tensor, {});
  const auto draw = [&] {
    return es::QuantizedSparseTensor(samples.sparse(few, {128}, es::uint8).tensor,
                                     {1, 3, es::quint8});
  };
  check_split_product(draw(), draw(), [&](const es::QuantizedSparseTensor& x) {
    return es::eval(es::subm_conv(x, taps).feats());
  });
}

TEST_CASE_METHOD(Repeats, "coordinates give the same set and map every time", "[.][repeats]") {
  const es::Tensor coords = upload(samples.voxels({2000, 1000}, 24, -7));
  const es::Tensor feats = samples.dense({3000, 6}).tensor;
  const es::SparseTensor first = net(es::SparseTensor(feats, coords));
  int different = 0;
  for (int run = 0; run < repeats(); ++run) {
    const es::SparseTensor again = net(es::SparseTensor(feats, coords));
    different += again.shape() != first.shape() || !same_bits(again.feats(), first.feats());
  }
  CHECK(different == 0);
}

TEST_CASE_METHOD(Repeats, "of many faults, the first is named every time", "[.][repeats]") {
  constexpr std::int64_t kRows = 3000, kFirstFault = 777;
  oracle::Voxels twice;
  Array indices = Array::zeros({kRows}), points = Array::zeros({kRows, 3});
  for (std::int64_t row = 0; row < kRows; ++row) {
    twice.push_back({0, int(row % kFirstFault), 0, 0});
    if (row < kFirstFault) continue;
    indices.values[row] = double(kRows + row);
    points.values[3 * row] = 1e9;
  }
  const es::Tensor coords = upload(twice), index = upload(indices, es::int32), far = upload(points);
  const es::Tensor rows = es::zeros({kRows}, {es::int32, device}), values = upload(indices);
  for (int run = 0; run < repeats(); ++run) {
    CHECK_REFUSED(es::CoordinateSet(coords), "777");
    CHECK_REFUSED(es::index_select(far, index), "777");
    CHECK_REFUSED(es::voxelize(far), "777");
    CHECK_REFUSED(es::SparseMatrix::coo(es::stack({rows, index}), values, {kRows, kRows}), "777");
  }
}
