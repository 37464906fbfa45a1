#include "espalier/ops/position.hpp"

#include <bit>
#include <cmath>

#include "core/counters.hpp"
#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/compare.hpp"
#include "espalier/ops/math.hpp"
#include "ops/rule.hpp"
#include "runtime/execute.hpp"

namespace espalier::detail::rules {
namespace {

constexpr int kAxes = 3;

/// How many frequencies fit in `channels`, with two channels for each on each axis.
i64 frequencies_in(i64 channels) { return channels / (2 * kAxes); }

/// Each step is in float32 to match TRELLIS.2, because large coordinates magnify the last bit.
float frequency(const RopeOptions& options, i64 index, i64 count) {
  const auto [first, base] = options.rope_freq;
  return first / std::pow(base, static_cast<float>(index) / static_cast<float>(count));
}

/// Returns [voxels, channels]. Each axis in turn gets two channels for each frequency, which hold
/// the voxel's coordinate along that axis. Any channels left over hold 0.
Value coordinates_by_channel(const Voxels& voxels, i64 channels) {
  const i64 rows = voxels.rows(), each = 2 * frequencies_in(channels), used = kAxes * each;
  if (used == 0) return constant(0, int32, rows * channels);
  const Value spread = ir::gather(ir::input(voxels.coords()->buffer(), int32, 4 * rows), rows,
                                  {nullptr, used, 4, {{{kAxes, 1}, {each, 0}}, 1}});
  return ir::gather(spread, rows, {nullptr, channels, used, {{{channels, 1, 0, used}}}});
}

/// A table that gives each column a frequency, and says whether it takes the sine or the cosine.
class Waves {
 public:
  explicit Waves(i64 width) : width_(width), table_(2 * width) {}

  void set(i64 column, float its_frequency, bool is_cosine) {
    table_[column] = its_frequency;
    table_[width_ + column] = is_cosine ? 1.f : 0.f;
  }

  BufferPtr on(Device device) const { return runtime::upload(device, table_); }

 private:
  i64 width_;
  std::vector<float> table_;
};

/// Computes the sine or cosine of each coordinate times its column's frequency. `waves` is the
/// table of a `Waves` of `width` columns.
Value waves_at(const Value& coordinates, const BufferPtr& waves, i64 width, std::string_view op) {
  const i64 size = coordinates->size;
  const auto half = [&](i64 which) {
    return ir::gather(ir::input(waves, float32, 2 * width), size / width,
                      {ir::single_relation(), width, 2 * width, {{{width, 1}}, which * width}});
  };
  const Value angles = apply(scalar_ops::mul, size, coordinates, half(0));
  return ir::map(scalar_ops::where, {float32, float32, size, op}, half(1),
                 apply(scalar_ops::cos, size, angles), apply(scalar_ops::sin, size, angles));
}

/// Returns rope's coefficients, [rows, 2, head_dim]: the cosine that multiplies each channel, and
/// the signed sine that multiplies the other channel of its pair. All heads and layers use the same
/// table, so it is cached on the coordinate set.
BufferPtr rotations(const Voxels& voxels, i64 head_dim, const RopeOptions& options) {
  const auto build = [&]() -> Derived {
    const i64 count = frequencies_in(head_dim);
    Waves waves(2 * head_dim);
    for (i64 channel = 0; channel < head_dim; ++channel) {
      const i64 pair = channel / 2;
      const float turn = pair < kAxes * count ? frequency(options, pair % count, count) : 0;
      waves.set(channel, turn, true);
      waves.set(head_dim + channel, channel % 2 == 0 ? -turn : turn, false);
    }
    const Value twice = ir::gather(coordinates_by_channel(voxels, head_dim), voxels.rows(),
                                   {nullptr, 2 * head_dim, head_dim, {{{2, 0}, {head_dim, 1}}}});
    ++counters.map_builds;
    return {.table = runtime::execute(
                waves_at(twice, waves.on(voxels.device()), 2 * head_dim, "rotations"),
                voxels.device())};
  };
  const auto frequencies = std::bit_cast<i64>(options.rope_freq);
  return voxels.layout()->derived().get({"rotations", {head_dim, frequencies}}, build).table;
}

BufferPtr embedding_waves(const Voxels& voxels, i64 channels) {
  const auto build = [&]() -> Derived {
    const i64 count = frequencies_in(channels);
    Waves waves(channels);
    for (i64 channel = 0; channel < 2 * count * kAxes; ++channel) {
      waves.set(channel, frequency({}, channel % count, count), channel / count % 2 == 1);
    }
    return {.table = waves.on(voxels.device())};
  };
  return voxels.layout()->derived().get({"position frequencies", {channels}}, build).table;
}

}  // namespace

void check_rope(std::string_view op, const RopeOptions& options) {
  if (const auto [first, base] = options.rope_freq; !std::isfinite(first) || !(base > 0))
    fail(op, "rope_freq must be a finite number and a positive one, but is ", first, ", ", base);
}

RulePtr rope(const Type& x, const RopeOptions& options) {
  constexpr std::string_view kOp = "rope";
  check_floating(kOp, "the input", x);
  if (x.shape.rank() != 3) fail(kOp, "a row must be [heads, D], but is ", x.shape.slice(1));
  const i64 rows = x.shape[0], heads = x.shape[1], head_dim = x.shape[2];
  if (head_dim % 2 != 0) fail(kOp, "the head size must be even, but is ", head_dim);
  check_rope(kOp, options);

  const Voxels& voxels = x.coord_set->voxels();
  const BufferPtr table = x.shape.numel() > 0 ? rotations(voxels, head_dim, options) : nullptr;
  return rule(kOp, x, [=, dtype = x.dtype](Values in) {
    const i64 size = in[0]->size;
    const auto times = [&](const Value& channels, i64 which) {
      const ir::AffineMap in_each_head{{{heads, 0}, {head_dim, 1}}, which * head_dim};
      return apply(scalar_ops::mul, size, channels,
                   ir::gather(ir::input(table, float32, 2 * head_dim * rows), rows,
                              {nullptr, heads * head_dim, 2 * head_dim, in_each_head}));
    };
    const Value swapped = ir::gather(
        in[0], rows,
        {nullptr, heads * head_dim, heads * head_dim, {{{heads * head_dim / 2, 2}, {2, -1}}, 1}});
    return ir::map(scalar_ops::add, {float32, dtype, size, kOp}, times(in[0], 0),
                   times(swapped, 1));
  });
}

RulePtr absolute_position_embedding(const Type& x, i64 channels) {
  constexpr std::string_view kOp = "absolute_position_embedding";
  if (channels < 0 || channels > kMaxWidth / 2)
    fail(kOp, "the channels must number from 0 to ", kMaxWidth / 2, ", but are ", channels);
  const VoxelsPtr voxels = x.coord_set->voxels().shared_from_this();
  return rule(kOp, {{x.shape[0], channels}, x.coord_set, x.device, float32}, [=](Values) {
    return waves_at(coordinates_by_channel(*voxels, channels), embedding_waves(*voxels, channels),
                    channels, kOp);
  });
}

}  // namespace espalier::detail::rules
