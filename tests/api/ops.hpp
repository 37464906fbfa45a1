// The ops, with the fewest arguments and with the most. See released.cpp.
#pragma once

#include "operands.hpp"

inline void elementwise_ops() {
  are<Sparse>(x + t, 1 - x, x * 2.f, x / 2., x % 2, -x, add(x, t), sub(x, t), mul(x, t), div(x, t),
              floor_divide(x, t), remainder(x, t), neg(x), abs(x), square(x), reciprocal(x),
              sign(x), maximum(x, t), minimum(x, t), clamp(x, 0, t), cast(x, es::int8));
  are<Sparse>(x += 1, x -= 1, x *= 1, x /= 1, x %= 1, x &= t, x |= t, x ^= t);
  are<Sparse>(x == t, x != t, (x < t), x <= t, (x > t), x >= t, equal(x, t), not_equal(x, t),
              less(x, t), less_equal(x, t), greater(x, t), greater_equal(x, t), isnan(x),
              isfinite(x), x & t, x | t, x ^ t, x && t, x || t, !x, ~x, logical_and(x, t),
              logical_or(x, t), logical_xor(x, t), logical_not(x), where(x, t, 0));
  are<Sparse>(exp(x), expm1(x), log(x), log1p(x), sqrt(x), rsqrt(x), sin(x), cos(x), tanh(x),
              erf(x), pow(x, t), floor(x), ceil(x), round(x), relu(x), sigmoid(x), silu(x), gelu(x),
              gelu_tanh(x), softplus(x), leaky_relu(x), leaky_relu(x, 0.1f), elu(x), elu(x, 1.f));
  are<Dense>(per_row(t), per_batch(t));
}

inline void new_tensors() {
  are<Dense>(es::full(shape, 1), es::full(shape, 1.f, device), es::zeros(shape),
             es::zeros(shape, es::int8), es::ones(shape), es::ones(shape, {es::int8, device}),
             es::arange(4), es::arange(4, device), es::arange(0, 4), es::arange(0, 4, device),
             es::arange(0, 4, 2, device), es::rand(shape), es::rand(shape, {}, generator),
             es::randn(shape), es::randn(shape, {}, es::default_generator()));
  are<Sparse>(full_like(x, 1), zeros_like(x), ones_like(x), rand_like(x), rand_like(x, generator),
              randn_like(x), randn_like(x, generator), dropout(x),
              dropout(x, 0.5f, true, generator));
  es::manual_seed(es::Generator(1).state());
  es::Generator().manual_seed(generator.next_key());
}

inline void layout_ops() {
  are<Sparse>(reshape(x, -1), unsqueeze(x, 1), squeeze(x, 1), permute(x, {0, 1}), transpose(x),
              transpose(x, 1, 2), repeat_interleave(x, 2, 1), es::index(x, 0), slice(x, 1, {0, 2}),
              select(x, 1, 0), unbind(x)[0], unbind(x, 1)[0], sparse_unbind(x, 1)[0],
              split(x, {1, 2})[0], split(x, Sizes(), 1)[0], chunk(x, 2)[0], chunk(x, 2, 1)[0],
              es::chunk<2>(x)[0], es::chunk<2>(x, 1)[0], es::cat({x, x}), es::stack({x, x}, 1),
              es::cat(std::vector{x}, 1), es::sparse_cat(std::tuple{x, x}, 1), replace(x, t),
              replace(x, t, t), spatial_coords(x), from_dense(t), from_dense(t, t),
              from_dense(t, es::Channels::first), from_dense(t, t, es::Channels::first));
  are<Ragged>(varlen_unbind(v, 1)[0], es::varlen_cat({v, v}, 1), from_padded(t, t),
              narrow_items(v, 0, {1, 2}));
  are<Dense>(to_dense(x), to_dense(x, es::Channels::first), to_padded(v).first,
             to_padded(v, 8).second, to_tensor_list(v)[0], index_select(x, t),
             scatter_reduce(x, t, 4), scatter_reduce(x, t, 4, es::Reduction::max));
}

inline void reductions() {
  are<Dense>(reduce(x, es::Reduction::sum), reduce(x, es::Reduction::sum, 0, true), sum(x), mean(x),
             prod(x), max(x), min(x), any(x), all(x), var(x), es::std(x), sum(x, 0, true),
             mean(x, 0, true), prod(x, 0, true), max(x, 0, true), min(x, 0, true), any(x, 0, true),
             all(x, 0, true), var(x, 0, true, 1), es::std(x, 0, true, 1), global_pool(x),
             global_pool(x, es::Reduction::max), item_argmax(x), item_argmin(x));
  are<Sparse>(argmax(x), argmax(x, 1, true), argmin(x), argmin(x, 1, true), softmax(x),
              softmax(x, 1), log_softmax(x), log_softmax(x, 1), item_softmax(x),
              item_log_softmax(x));
}

inline void layer_ops(const std::optional<es::Tensor>& bias) {
  are<Sparse>(linear(x, t), linear(x, t, t), linear(x, t, bias), linear(x, t, std::nullopt),
              matmul(x, t), subm_conv(x, t), subm_conv(x, t, {}, 2), conv(x, t),
              conv(x, t, t, 2, 1, 1), inverse_conv(x, t), inverse_conv(x, t, t),
              conv_transpose(x, t), conv_transpose(x, t, t, 2, 1, 1), max_pool(x, 2),
              max_pool(x, 3, 2), max_pool(x, 3, 2, 1, 1), avg_pool(x, 2), avg_pool(x, 3, 2),
              avg_pool(x, 3, 2, 1, 1));
  are<Sparse>(layer_norm(x), layer_norm(x, 1e-6f), layer_norm(x, 1e-6), layer_norm(x, t, t),
              layer_norm(x, t, {}, 1e-6f), rms_norm(x), rms_norm(x, 1e-6f), rms_norm(x, t, 1e-6f),
              group_norm(x, 2), group_norm(x, 2, t, t, 1e-6f));
  const es::AttentionOptions options{.causal = true, .scale = 1.f};
  const es::Windows windows{.size = 8, .shift = 4};
  are<Sparse>(attention(x, v, v), attention(x, t, t, options), window_attention(x, x, x, 8),
              window_attention(x, x, x, 8, 4, options), window_attention(x, x, x, windows, windows),
              window_attention(x, x, x, windows, windows, options), rope(x),
              rope(x, es::RopeOptions{.rope_freq = {1, 100}}), absolute_position_embedding(x, 6));
}

inline void voxel_ops() {
  constexpr es::Reduction kMax = es::Reduction::max;
  are<Sparse>(downsample(x), downsample(x, 2, kMax), upsample(x), upsample(x, 2), upsample(x, 2, x),
              spatial2channel(x), spatial2channel(x, 2), channel2spatial(x), channel2spatial(x, 2),
              channel2spatial(x, 2, x), subdivision(x), drop_finer_scales(x), coalesce(t, t),
              coalesce(t, t, kMax, {.grid = 8}), prune(x, t), sort_morton(x), reindex(x, set),
              sparse_union(x, x).first, sparse_intersection(x, x).second, union_add(x, x),
              scatter_reduce(t, t, set), scatter_reduce(t, t, set, kMax));
  are<es::CoordinateSet>(set_union(set, set), set_intersection(set, set));
  const es::Voxelized found = es::voxelize(
      v, es::VoxelizeOptions{.voxel_size = 1, .range = {0, {1, 2, 3}}, .op = kMax, .labels = t});
  exist(es::VoxelizeOptions{.max_points_per_voxel = 1}, conv_transpose(x, t, t, 2, 1, 1, 1),
        set.conv_transpose_map(3, 2, 0, 1, 1));
  exist(es::VoxelizeOptions::Range{.low = 0, .high = 1}, es::voxelize(t).voxels,
        es::Sampling::renormalize, es::Sampling::zeros);
  are<Dense>(found.point_to_voxel, found.counts, found.labels, sample(x, t),
             sample(x, t, es::Sampling::nearest));
}

inline void users_ops() {
  are<Sparse>(es::CustomOp<1>("name", "x")(x), es::CustomOp<2>("name", "x", {"1", "0"})(x, 1));
  are<Sparse>(es::scalar_op("name", [](auto a, auto b) { return a * b; })(x, 1), es::fused(x + 1));
  const es::CustomKernel one("name", "code"), two("name", es::KernelCode{.cpu = "", .cuda = ""});
  are<Tensors>(one(es::KernelGrid{.blocks = 1, .threads = 32, .shared_bytes = 0},
                   {es::KernelInput(x), 1, 1.f},
                   {es::KernelOutput{.shape = shape, .dtype = es::int8, .zeroed = false}}));
}

inline void order_and_point_ops() {
  are<Sparse>(x << 1, x >> t, x <<= 1, x >>= 1, bitwise_and(x, t), bitwise_or(x, t),
              bitwise_xor(x, t), bitwise_not(x), bitwise_left_shift(x, 1),
              bitwise_right_shift(x, 1), exp2(x), log2(x), tan(x), asin(x), acos(x), atan(x),
              atan2(x, t), flip(x, 1), drop_path(x, 0.1f), drop_path(x, 0.1f, true, generator));
  are<Sparse>(row_reduce(x, es::Reduction::max, 1, true), row_sum(x), row_mean(x), row_prod(x),
              row_max(x), row_min(x, 1, true), row_var(x), row_std(x, 1, true, 1), vector_norm(x),
              vector_norm(x, 1, 1, true), normalize(x), normalize(x, 2, 1, 0.1f));
  are<Sparse>(sort(x).values, sort(x, 1, true).indices, argsort(x, 1, true),
              topk(x, 2, 1, true).values, item_sort(x, true).values, item_argsort(x), cumsum(x, 1),
              item_cumsum(x), searchsorted(t, x, true), gather(x, 1, x), one_hot(x, 2),
              z_order_code(x), hilbert_code(x, 8, {1, 0, 2}), knn(x, x, 1).indices,
              ball_query(x, x, 1, 1.f).squared_distances, coalesce_with_inverse(t, t).voxels);
  are<Dense>(bincount(t), bincount(t, t, 1), farthest_point_sample(x, 1));
  exist(unique(t).values, unique(t).inverse, unique(t).counts, nonzero(t), regroup(x, {1, 2}),
        es::VoxelizeOptions{.ignore_label = 1},
        es::AttentionOptions{.mask = t, .bias = t, .dropout = 0, .generator = &generator});
}

inline void dense_ops() {
  constexpr auto kLast = es::Channels::last;
  are<Dense>(conv2d(t, t), conv3d(t, t, t, 1, 0, 1, 1, kLast), conv_transpose2d(t, t),
             conv_transpose3d(t, t, t, 1, 0, 0, 1, 1, kLast), max_pool2d(t, 2),
             max_pool3d(t, 2, 2, 0, 1, true, kLast), avg_pool2d(t, 2),
             avg_pool3d(t, 2, 2, 0, true, true, kLast), adaptive_avg_pool2d(t, 1),
             adaptive_avg_pool3d(t, 1, kLast), pixel_shuffle(t, 2), pixel_unshuffle(t, 2, kLast),
             pad(t, {1, 1}), pad(t, {1, 1}, es::PadMode::reflect, 0),
             interpolate(t, {.size = 1,
                             .scale_factor = {},
                             .mode = es::Interpolation::cubic,
                             .align_corners = true,
                             .channels = kLast}));
}
