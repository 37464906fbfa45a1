#include "workloads.hpp"

#include <numeric>

#include "matrices.hpp"
#include "networks.hpp"

namespace bench {
namespace {

auto evaluating(Statement (*make)(Operands&, int), int channels) {
  return [=](Operands& random) -> Job {
    return
        [build = make(random, channels).build]() -> Results { return {es::eval(build()).feats()}; };
  };
}

Job neighbor_map(Operands& random) {
  const es::Tensor coords = random.coords().clone();
  random.count(coords);
  return [coords]() -> Results {
    es::CoordinateSet(coords).neighbor_map(3);
    return {};
  };
}

auto attending(const std::vector<std::int64_t>& usual_lengths, int heads, int head_size) {
  return [=](Operands& random) -> Job {
    std::vector<std::int64_t> lengths = usual_lengths;
    for (std::int64_t& length : lengths) length /= random.size(1, 64);
    const std::int64_t rows = std::reduce(lengths.begin(), lengths.end());
    const auto operand = [&] {
      return es::VarLenTensor(random.dense({rows, heads, head_size}), lengths);
    };
    return [q = operand(), k = operand(), v = operand()]() -> Results {
      return {es::eval(es::attention(q, k, v)).feats()};
    };
  };
}

Job quantized_conv(Operands& random) {
  const Statement real = conv(random, 128);
  const es::QuantizedSparseTensor x = es::quantize(real.input, es::quint8);
  const es::QuantizedTensor weight =
      es::quantize(real.weight, es::qint8, es::QScheme::per_channel_symmetric);
  const es::QParams out = es::MinMaxObserver().observe(real.build()).calculate_qparams();
  return [=, bias = real.cached[0]]() -> Results {
    return {es::eval(es::quantize(es::subm_conv(x, weight, bias), out).int_repr()).feats()};
  };
}

Job window_attention(Operands& random) {
  const auto qkv = es::eval(random.sparse(3 * 4 * 32).reshape({3, 4, 32})).unbind(1);
  return [=]() -> Results {
    return {es::eval(es::window_attention(qkv[0], qkv[1], qkv[2], 4)).feats()};
  };
}

auto multiplying(es::SparseMatrix (*make)(Operands&), int channels) {
  return [=](Operands& random) -> Job {
    const es::SparseMatrix m = make(random);
    return
        [m, x = random.dense({m.shape()[1], channels})]() -> Results { return {es::matmul(m, x)}; };
  };
}

Job convnext_train(const Operands& shared) {
  Operands random = shared;
  random.require_gradients();
  const Statement block = convnext(random, 64);
  return [build = block.build, leaves = random.leaves()] {
    return es::grad(es::square(build()).mean(), leaves);
  };
}

/// The two layers of a flow block's MLP.
Job linear_up(Operands& random) {
  const int rows = random.size(16384, 128), in = random.size(1536, 128),
            out = random.size(8192, 384);
  return [x = random.dense({rows, in}), weight = random.dense({out, in}, 0.03f),
          bias = random.dense({out})]() -> Results {
    return {es::gelu_tanh(es::linear(x, weight, bias))};
  };
}

Job linear_down(Operands& random) {
  const int rows = random.size(16384, 128), in = random.size(8192, 128),
            out = random.size(1536, 384);
  return [x = random.dense({rows, in}), weight = random.dense({out, in}, 0.01f),
          bias = random.dense({out}), skip = random.dense({rows, out})]() -> Results {
    return {skip + es::linear(x, weight, bias)};
  };
}

Job sum_of_rows(Operands& random) {
  return [x = random.sparse(128).feats()]() -> Results { return {x.sum(0)}; };
}

Job mean_of_vector(Operands& random) {
  return
      [x = es::eval(random.sparse(128).feats().reshape({-1}))]() -> Results { return {x.mean()}; };
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all{
      {"adaln", "a modulated norm with a gated residual, 128 channels", evaluating(adaln, 128)},
      {"norm_silu", "silu(layer_norm(x) * gain + bias), 64 channels", evaluating(norm_silu, 64)},
      {"down_up", "x + upsample(downsample(x, 2), 2), 64 channels", evaluating(down_up, 64)},
      {"neighbor_map", "raw coordinates to a checked 3x3x3 map", neighbor_map},
      {"conv32", "3x3x3 subm_conv with bias, 32 channels", evaluating(conv, 32)},
      {"conv64", "3x3x3 subm_conv with bias, 64 channels", evaluating(conv, 64)},
      {"conv128", "3x3x3 subm_conv with bias, 128 channels", evaluating(conv, 128)},
      {"conv128_int8", "conv128 from quint8 to quint8, with qint8 weights", quantized_conv},
      {"convnext", "x + mlp(layer_norm(subm_conv(x))), 64 to 256 to 64", evaluating(convnext, 64)},
      {"convnext_train", "the same, with every gradient of the mean square", convnext_train},
      {"attention", "8 heads of 64; items of 2,560, 1,024 and 512 rows",
       attending({2560, 1024, 512}, 8, 64), false},
      {"attention128", "12 heads of 128; one item of 4,096 rows", attending({4096}, 12, 128),
       false},
      {"windows", "attention in windows of 4x4x4, 4 heads of 32", window_attention},
      {"spmm", "the 3x3x3 neighbour graph as CSR, times 64 channels",
       multiplying(neighbor_graph, 64)},
      {"spmm_power_law", "CSR whose kth row has N / k entries, times 64 channels",
       multiplying(power_law_graph, 64)},
      {"spmm_blocked", "BSR in blocks of 16x16, times 64 channels",
       multiplying(blocked_matrix, 64)},
  };
  return all;
}

const std::vector<Workload>& large_workloads() {
  static const std::vector<Workload> all{
      {"sum_of_rows", "the sum over all voxels, 128 channels", sum_of_rows},
      {"mean_of_vector", "the mean of as many elements, as one vector", mean_of_vector},
      {"linear_up", "16,384 rows of 1,536 to 8,192, with bias and GELU", linear_up},
      {"linear_down", "16,384 rows of 8,192 to 1,536, with bias and residual", linear_down},
      {"conv256", "3x3x3 subm_conv with bias, 256 channels", evaluating(conv, 256)},
      {"train_step", "12 residual convolutions of 128 channels, with maps and AdamW", train_step},
      {"backbone", "SECOND's LiDAR backbone, with its maps", backbone},
      {"decoder", "TRELLIS.2's shape decoder, with its maps", decoder},
      {"flow4096", "a block of TRELLIS.2's flow, on 4,096 tokens",
       [](Operands& random) { return flow(random, 4096); }},
      {"flow16384", "the same on 16,384 tokens",
       [](Operands& random) { return flow(random, 16384); }},
  };
  return all;
}

}  // namespace bench
