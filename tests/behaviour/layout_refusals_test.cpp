// Bad input to the layout, reduction, scale and geometry ops is refused by name.
#include <cmath>
#include <limits>

#include "support/testing.hpp"

namespace {

constexpr int kLimit = es::CoordinateSet::kLimit;

es::Tensor filled(const oracle::Sizes& shape, es::DType dtype = es::float32, double value = 0) {
  return upload(Array::zeros(shape) + value, dtype);
}

es::Tensor truth(const oracle::Sizes& shape) { return filled(shape, es::boolean, 1); }

es::SparseTensor at(const oracle::Voxel& voxel) { return {filled({1, 6}), upload({voxel})}; }

/// Seven rows of six channels, in three items; `x` has a grid of 7 by 5 by 6.
struct Operands {
  Samples samples{290};
  LazySparse x = Scene(samples, {4, 0, 3}, {.grid = true}).tensor;
  LazySparse other = Scene(samples, {4, 0, 3}, {.corner = -9}).tensor;
  LazyDense dense = filled({7, 6});
  LazyDense weight = filled({6, 2, 2, 2, 6});
};

}  // namespace

TEST_CASE_METHOD(Operands, "bad axes and shapes", "[refusals]") {
  CHECK_REFUSED(x.reshape({4, -1}), "reshape", "4", "6");
  CHECK_REFUSED(x.reshape({-1, -1}), "reshape", "-1");
  CHECK_REFUSED(dense.reshape({-2, -21}), "reshape", "-2");
  CHECK_REFUSED(dense.reshape({0, -1}), "reshape");
  CHECK_REFUSED(dense.reshape({1ll << 62, 4, -1}), "4611686018427387904");
  CHECK_REFUSED(es::squeeze(x, 1), "squeeze", "6");
  CHECK_REFUSED(es::unsqueeze(x, 0), "unsqueeze", "items");
  CHECK_REFUSED(es::unsqueeze(dense, 3), "unsqueeze", "3");
  CHECK_REFUSED(x.permute({1, 0}), "permute", "items");
  CHECK_REFUSED(dense.permute({1, 1}), "permute");
  CHECK_REFUSED(dense.permute({0}), "permute");
  CHECK_REFUSED(es::transpose(x), "transpose", "items");
  CHECK_REFUSED(es::repeat_interleave(x, -2, 1), "repeat_interleave", "-2");
  CHECK_REFUSED(es::matmul(dense, dense), "matmul", "6", "7");
  CHECK_REFUSED(es::matmul(x, filled({2, 6, 6})), "matmul");
  CHECK_REFUSED(es::arange(0, 5, 0), "arange", "step");
  CHECK_REFUSED(es::rand({2}, es::int32), "rand", "int32");
  CHECK_REFUSED(dense.item(), "item", "[7, 6]");
}

TEST_CASE_METHOD(Operands, "bad subscripts and indices", "[refusals]") {
  CHECK_REFUSED(x[3], "index", "3");
  CHECK_REFUSED(x[-4], "index", "-4");
  CHECK_REFUSED((x[{0, 17}]), "index", "17");
  CHECK_REFUSED(dense[std::numeric_limits<std::int64_t>::min()], "index");
  CHECK_REFUSED(x[std::vector<bool>(7)], "mask", "7", "3");
  CHECK_REFUSED((x[es::Slice{0, 1, 0}]), "step");
  CHECK_REFUSED(x[filled({1})], "index", "float32");
  CHECK_REFUSED(filled({})[0], "index");
  CHECK_REFUSED(es::select(x, 1, 6), "select", "6");
  CHECK_REFUSED(es::slice(x, 2, {}), "slice", "2");
  CHECK_REFUSED(es::split(x, {2, 3}, 1), "split", "6");
  CHECK_REFUSED(es::split(x, {7, -1}, 1), "split", "-1");
  CHECK_REFUSED(es::chunk(x, 0), "chunk", "0");

  CHECK_REFUSED(es::index_select(x, filled({2}, es::int32, 7)), "index_select", "7");
  CHECK_REFUSED(es::index_select(x, filled({2}, es::int32, -2)), "index_select", "-2");
  CHECK_REFUSED(es::index_select(x, filled({2}, es::int64, 0x1p32)), "index_select", "4294967296");
  CHECK_REFUSED(es::index_select(x, filled({2})), "index_select", "float32");
  CHECK_REFUSED(es::scatter_reduce(x, filled({7}, es::int32, 5), 5), "scatter_reduce", "5");
  CHECK_REFUSED(es::scatter_reduce(x, filled({9}, es::int32), 5), "scatter_reduce", "9", "7");
  CHECK_REFUSED(es::scatter_reduce(x, filled({7}, es::int32, -1), -3), "scatter_reduce", "-3");

  INFO("an index that fitted one tensor is checked again for a shorter one");
  const es::Tensor index = filled({2}, es::int32, 6);
  CHECK(es::index_select(x, index).shape() == es::Shape{2, 6});
  CHECK_REFUSED(es::index_select(x[0], index), "index_select", "6");
}

TEST_CASE_METHOD(Operands, "parts that cannot be joined", "[refusals]") {
  CHECK_REFUSED(es::cat(std::vector<es::Tensor>{}), "cat");
  CHECK_REFUSED(es::cat({x, other}, 1), "cat", "coordinates");
  CHECK_REFUSED(es::cat({x, es::slice(x, 1, {1})}), "cat", "6", "5");
  CHECK_REFUSED(es::cat({dense, filled({4, 6})}, 1), "cat", "7", "4");
  CHECK_REFUSED(es::cat({dense, filled({6})}), "cat", "[6]");
  CHECK_REFUSED(es::stack({x, x}, 0), "stack", "items");
  CHECK_REFUSED(es::SparseTensor::from_tensor_list({filled({1, 6})}, {}), "from_tensor_list");
  CHECK_REFUSED(
      es::SparseTensor::from_tensor_list({filled({1, 6}), filled({0, 6})},
                                         {filled({0, 3}, es::int32), filled({1, 3}, es::int32)}),
      "from_tensor_list");
}

TEST_CASE_METHOD(Operands, "bad reductions and norms", "[refusals]") {
  CHECK_REFUSED(x.sum(2), "sum", "2");
  CHECK_REFUSED(dense.mean({1, -1}), "mean");
  CHECK_REFUSED(es::argmax(filled({3, 0})), "argmax");
  CHECK_REFUSED(es::softmax(dense, 2), "softmax", "2");
  CHECK_REFUSED(es::group_norm(x, 4), "group_norm", "4", "6");
  CHECK_REFUSED(es::group_norm(x, 0), "group_norm", "0");
  CHECK_REFUSED(es::group_norm(x, 2, filled({5})), "group_norm", "5", "6");
  CHECK_REFUSED(es::rms_norm(x, filled({5})), "rms_norm", "5", "6");
}

TEST_CASE_METHOD(Operands, "bad conversions and geometry", "[refusals]") {
  CHECK_REFUSED(other.to_dense(), "to_dense", "negative");
  CHECK_REFUSED(es::from_dense(dense), "from_dense", "[7, 6]");
  CHECK_REFUSED(es::from_dense(filled({1, 2, 2, 2, 6}), truth({1, 2, 2, 3})), "from_dense", "mask");
  CHECK_REFUSED(es::to_padded(x, 3), "to_padded", "3", "4");
  CHECK_REFUSED(es::from_padded(dense, truth({7, 5})), "from_padded", "mask");
  CHECK_REFUSED(x.replace(filled({8, 6})), "replace", "8", "7");
  CHECK_REFUSED(x.replace(dense, filled({7, 3})), "replace", "float32");
  CHECK_REFUSED(x.replace(dense, filled({7, 3}, es::int32)), "duplicate", "coalesce");
  CHECK_REFUSED(es::prune(x, truth({8})), "prune", "8", "7");
  CHECK_REFUSED(es::prune(x, filled({7})), "prune", "float32");
  CHECK_REFUSED(es::prune(x, other.replace(truth({7}))), "prune", "coordinates");
  CHECK_REFUSED(es::coalesce(dense, filled({9, 4}, es::int32)), "coalesce", "9", "7");
  CHECK_REFUSED(es::coalesce(dense, filled({7, 4}, es::int32, 3), Reduction::sum, {.grid = 2}),
                "grid");
  CHECK_REFUSED(es::sample(x, filled({5, 3})), "sample", "[5, 3]");
  CHECK_REFUSED(es::sample(x, es::VarLenTensor(filled({5, 3}), {5})), "sample", "items");
  CHECK_REFUSED(es::voxelize(filled({5, 2})), "voxelize", "[5, 2]");
  CHECK_REFUSED(es::voxelize(dense, {.voxel_size = 0}), "voxelize", "size");
  CHECK_REFUSED(es::voxelize(dense, {.voxel_size = NAN}), "voxelize", "size");
  CHECK_REFUSED(es::voxelize(dense, {.range = {{1, -1}}}), "voxelize", "range");
  CHECK_REFUSED(es::voxelize(dense, {.labels = filled({8}, es::int32)}), "voxelize", "8", "7");
}

TEST_CASE_METHOD(Operands, "bad steps between scales", "[refusals]") {
  const LazySparse coarse = es::downsample(x);
  CHECK_REFUSED(es::downsample(x, {2, 0, 2}), "downsample", "factor");
  CHECK_REFUSED(es::upsample(x), "upsample", "mask");
  CHECK_REFUSED(es::upsample(coarse.drop_finer_scales()), "upsample", "mask");
  CHECK_REFUSED(es::upsample(es::prune(coarse, truth({coarse.rows()}))), "upsample", "mask");
  CHECK_REFUSED(es::upsample(coarse, 4), "upsample", "2", "4");
  CHECK_REFUSED(es::upsample(x, 2, truth({7, 4})), "upsample", "8", "4");
  CHECK_REFUSED(es::upsample(x, 2, filled({7, 8})), "upsample", "float32");
  CHECK_REFUSED(es::channel2spatial(coarse), "channel2spatial", "6", "8");
  CHECK_REFUSED(es::subdivision(x), "subdivision");
}

TEST_CASE_METHOD(Operands, "bad strided convolutions", "[refusals]") {
  CHECK_REFUSED(es::conv(x, filled({6, 1, 7, 1, 6})), "conv", "kernel", "grid");
  CHECK_REFUSED(es::conv(x, weight, {}, 1, 0, 5), "conv", "kernel", "grid");
  CHECK_REFUSED(es::max_pool(x, 6), "max_pool", "kernel", "grid");
  CHECK_REFUSED(es::conv_transpose(x, weight, {}, 1, 3), "conv_transpose", "padding");
  CHECK_REFUSED(es::conv(x, weight, {}, 0), "conv", "stride");
  CHECK_REFUSED(es::conv(x, weight, {}, 1, -1), "conv", "padding");
  CHECK_REFUSED(es::conv(x, weight, {}, 1, 0, 0), "conv", "dilation");
  CHECK_REFUSED(es::avg_pool(x, 0, 1), "avg_pool", "kernel");
  CHECK_REFUSED(es::conv(x, filled({6, 2, 2, 2, 4})), "conv", "4", "6");
  CHECK_REFUSED(es::conv(x, weight, filled({5})), "conv", "bias", "5");
  CHECK_REFUSED(es::inverse_conv(x, weight), "inverse_conv", "invert");
  CHECK_REFUSED(es::inverse_conv(es::conv(x, weight), filled({6, 4, 1, 2, 6})), "inverse_conv",
                "kernel");
}

TEST_CASE_METHOD(Operands, "coordinates that would pass the limit", "[refusals]") {
  const LazySparse far = at({0, 0, kLimit, 0}), low = at({0, -kLimit, 0, 0});
  CHECK_REFUSED(es::upsample(far, 2, truth({1, 8})), "upsample", "524288");
  CHECK_REFUSED(es::upsample(far, {1, 1 << 13, 1}, truth({1, 1 << 13})), "upsample");
  CHECK_REFUSED(es::conv_transpose(far, weight), "conv_transpose", "524288");
  CHECK_REFUSED(es::conv_transpose(far, weight, {}, 1 << 13), "conv_transpose");
  CHECK_REFUSED(es::conv(low, weight), "conv", "524288");
  CHECK_REFUSED(far.replace(far.feats(), far.spatial_coords() + 1), "524288");
  CHECK_REFUSED(far.replace(far.feats(), filled({1, 3}, es::int64, 0x1p32)), "524288");
  CHECK_REFUSED(es::coalesce(dense, filled({7, 4}, es::int32, kLimit + 1)), "524288");
  CHECK_REFUSED(es::voxelize(filled({1, 3}, es::float32, 1e12)), "voxelize", "524288");
  CHECK_REFUSED(es::SparseTensor::full({0, 0, kLimit, 0, 0, kLimit + 1}, {1, 6}, 0), "524288");
}

TEST_CASE_METHOD(Operands, "operands of layout ops on another device", "[.][cuda]") {
  const es::Tensor here = weight.cpu();
  CHECK_REFUSED(es::conv(x, here), "conv", "weight", "cpu", "cuda");
  CHECK_REFUSED(es::conv_transpose(x, here), "conv_transpose", "weight", "cpu", "cuda");
  CHECK_REFUSED(es::inverse_conv(es::conv(x, weight), here), "inverse_conv", "weight", "cpu");
  CHECK_REFUSED(es::cat({x, x.cpu()}), "cat", "cpu", "cuda");
  CHECK_REFUSED(es::group_norm(x, 2, filled({6}).cpu()), "group_norm", "cpu", "cuda");
  CHECK_REFUSED(es::matmul(x, filled({6}).cpu()), "matmul", "cpu", "cuda");
  CHECK_REFUSED(x.replace(dense.cpu()), "replace", "cpu", "cuda");
}
