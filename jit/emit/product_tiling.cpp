#include "emit/product_tiling.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/text.hpp"
#include "emit/dense_tiling.hpp"

namespace espalier::detail {
namespace {

/// A band is a few adjacent groups that are multiplied as one block-diagonal matrix. This gives as
/// many bands as can each have the least widths, in multiples of `step`.
i64 count_bands(const Contract& product, i64 least_in, i64 least_out, i64 step) {
  for (i64 bands = std::min(product.groups, product.width / least_out); bands > 1; --bands) {
    const i64 in = product.source_width / bands, out = product.width / bands;
    if (product.groups % bands == 0 && in >= least_in && in % step == 0 && out % step == 0) {
      return bands;
    }
  }
  return 1;
}

/// The groups that a skeleton must keep apart within each band. Integers have no NaN, so a zero
/// weight is enough for them.
i64 groups_in_band(const Contract& product, i64 bands, DType operands) {
  return is_floating(operands) ? product.groups / bands : 1;
}

Tiling tile_cpu_product(const Target& target, const Contract& product, DType operands) {
  // The inputs in each 32-bit word.
  const i64 together = operands == float32 ? 1 : target.dot_products;
  const std::string terms =
      together == 1 ? "FloatTerms"
                    : str(together == 2 ? "PairTerms<" : "ByteTerms<", type_name(operands), ">");
  const i64 bands = count_bands(product, 1, target.lanes, together);
  // The register block: `vectors` of weights, one broadcast, and all the rest for sums. Each of
  // its rows also takes an address register, of which there are about a dozen.
  const i64 vectors = panel_vectors(target, product.width / bands);
  // Pairs need one more, for their products.
  const i64 spare = together == 2 ? 2 : 1;
  const i64 block_rows = std::min<i64>((target.registers - vectors - spare) / vectors, 10);
  const i64 panel = vectors * target.lanes, padded = bands * round_up(product.width / bands, panel);
  const i64 staged = round_up(ceil_div(product.source_width, together), target.lanes);

  // Sums and staged rows stay in L2. A long tile keeps each tap's blocks full and its weights hot.
  const i64 budget = product.taps() > 1 ? 192 << 10 : 96 << 10;
  const i64 longest = product.taps() > 1 ? 768 : 240;
  const i64 rows = round_up(std::clamp<i64>(budget / (padded + staged), 48, longest), block_rows);
  const i64 slots = rows + 32;
  const auto scratch = static_cast<std::size_t>(slots * ((padded + staged) * 4 + 8));
  return {{.rows = rows, .scratch_bytes = scratch},
          str(terms, ", ",
              join(std::vector{rows, slots, block_rows, vectors,
                               groups_in_band(product, bands, operands)})),
          {panel, round_up(product.source_width / bands, together), bands, operands,
           together > 1 ? together : 0}};
}

Tiling tile_cpu_depthwise(const Target& target, const Contract& product) {
  const i64 padded = round_up(product.width, target.lanes);
  const i64 rows = std::clamp<i64>((i64{1} << 20) / (padded * product.taps()), 16, 1024);
  const auto scratch = static_cast<std::size_t>(4 * padded + 8 * product.taps());
  return {{.rows = rows, .scratch_bytes = scratch}, str(rows), {padded, 1}};
}

constexpr i64 kWarp = 32, kFragmentRows = 16;

// The sizes of `Taps` and `Sums` in shared memory. The skeletons check what they are given.
i64 table_bytes(const Contract& product, i64 rows) {
  return round_up(4 * (rows * std::min<i64>(product.taps(), 32) + rows / kFragmentRows), 16);
}
i64 sums_bytes(i64 rows, i64 columns) { return 4 * rows * round_up(columns, 32); }

/// As in a row kernel, so that a norm adds in the same order whether or not it is fused.
i64 team_size(i64 columns, int lanes) {
  return std::min(ceil_pow2(ceil_div(columns, lanes)), kWarp);
}

Tiling tile_cuda_depthwise(const Target& target, const ProductForm& form) {
  constexpr i64 kOwnRows = 4;
  const Contract& product = form.product;
  const i64 columns = std::min(product.width, target.widest_product());
  const i64 team = team_size(columns, form.in_lanes);
  const i64 panel = round_up(columns, team * form.in_lanes);
  const i64 rows = std::clamp<i64>(128 * kOwnRows / team, 32, 128);
  const i64 bytes = sums_bytes(rows, panel) + table_bytes(product, rows) + 4 * rows;
  // The table is read by a thread for each row.
  const i64 own_rows = std::min(kOwnRows, team);
  return {{rows, ceil_div(product.width, panel), int(rows / own_rows * team), std::size_t(bytes)},
          join(std::vector<i64>{rows, panel, own_rows, form.in_lanes, team, bytes}),
          {panel, 1}};
}

/// The shapes of the implicit GEMM that suit one product.
class CudaTilings {
 public:
  CudaTilings(const Target& target, const ProductForm& form) : target_(target), form_(form) {}

  std::vector<Tiling> list() const {
    const std::vector<Shape> shapes = ranked();
    // After the rule's choice comes the first of each other height and depth.
    std::vector<Shape> chosen;
    for (const Shape& shape : shapes) {
      const auto alike = [&](const Shape& other) {
        return other.rows == shape.rows && other.depth == shape.depth;
      };
      if (chosen.size() < kMostShapes && std::ranges::none_of(chosen, alike)) {
        chosen.push_back(shape);
      }
    }
    if (const Shape other = busier(chosen.front()); other.down != chosen.front().down) {
      chosen.push_back(other);
    }
    std::vector<Tiling> tilings;
    tilings.reserve(chosen.size());
    for (const Shape& shape : chosen) tilings.push_back(tiling(shape));
    return tilings;
  }

 private:
  struct Shape {
    i64 rows, depth, stages;
    /// Warps along the rows.
    i64 down;
  };

  static constexpr std::size_t kMostShapes = 4;
  static constexpr i64 kMostWarps = 8, kMostShares = 16;
  /// What the driver keeps of a multiprocessor's shared memory for each block.
  static constexpr i64 kReservedBytes = 1024;

  /// A step takes 128, 64 or 32 bytes of each row: the most that pads the row by little.
  i64 deepest() const {
    // A prologue's team is within a warp.
    i64 depth = std::min(128 / element_, kWarp * form_.in_lanes);
    while (8 * round_up(in_, depth) > 9 * round_up(in_, shallowest_)) depth /= 2;
    return depth;
  }

  /// Those that fit, tallest and then deepest first.
  std::vector<Shape> fitting() const {
    // Without `cp.async` only one step is ever in flight.
    const bool asynchronous = target_.architecture >= 80;
    std::vector<Shape> shapes;
    for (const i64 rows : {128, 64, 32}) {
      // A warp takes at most 64 rows, and a block has four warps if its tile is large enough.
      const i64 down =
          std::max(rows / 64, std::min(rows / kFragmentRows, ceil_pow2(ceil_div(4, across_))));
      for (i64 depth = deepest(); depth >= shallowest_; depth /= 2) {
        const i64 most = !asynchronous ? 2 : depth * element_ == 128 ? 3 : 4;
        for (i64 stages = most; stages >= (asynchronous ? 3 : 2); --stages) {
          const Shape shape{rows, depth, stages, down};
          if (down * across_ > kMostWarps || shared_bytes(shape) > target_.shared_bytes) continue;
          shapes.push_back(leaves_room(shape) ? shape : busier(shape));
        }
      }
    }
    return shapes;
  }

  /// Tall tiles read the weights least often, and deep steps meet the fewest barriers. But a second
  /// block on the multiprocessor matters more, since it works while the first one waits.
  std::vector<Shape> ranked() const {
    std::vector<Shape> shapes = fitting();
    std::ranges::stable_sort(shapes, {}, [&](const Shape& shape) {
      const bool thin = shape.depth * element_ == 32;
      return std::tuple(thin, shape.rows < 64, !leaves_room(shape));
    });
    return shapes;
  }

  bool leaves_room(const Shape& shape) const {
    return 2 * shared_bytes(shape) + kReservedBytes <= target_.shared_bytes;
  }

  /// Twice the warps, if there can be: they hide more latency, but read shared memory more often.
  Shape busier(Shape shape) const {
    const i64 down = 2 * shape.down;
    if (down * across_ <= kMostWarps && down * kFragmentRows <= shape.rows) shape.down = down;
    return shape;
  }

  /// Compressed, half of them are left, with two bits for each.
  i64 weight_bytes(const Shape& shape) const {
    return panel_ * shape.depth * element_ * (compressed_ ? 9 : 16) / 16;
  }

  i64 shared_bytes(const Shape& shape) const {
    const i64 operands =
        shape.stages * (shape.rows * shape.depth * element_ + weight_bytes(shape)) +
        table_bytes(product_, shape.rows);
    const i64 sums = sums_bytes(shape.rows, held_);
    return (passes_ > 1 || band_groups_ > 1 ? operands + sums : std::max(operands, sums)) +
           4 * shape.rows;
  }

  /// A tile that streams n times the bytes of its sums takes about n / s + s with s shares, since
  /// the last block reads each share's sums. Half of a table's taps are taken to be present.
  int most_shares(const Shape& shape) const {
    const i64 streamed =
        ceil_div(product_.taps(), 2) * passes_ * in_ * (shape.rows + panel_) * element_;
    const double best = std::sqrt(double(streamed) / double(sums_bytes(shape.rows, held_)));
    return int(std::clamp(i64(best), i64{1}, kMostShares));
  }

  Tiling tiling(const Shape& shape) const {
    const i64 bytes = shared_bytes(shape);
    const std::string stage =
        str("Stage<", type_name(form_.operands), ", ",
            join(std::vector{shape.rows, panel_, shape.depth, weight_bytes(shape)}), ">");
    const char* cores = compressed_     ? "Sparse"
                        : element_ == 1 ? "Integer"
                        : element_ == 2 ? "Tensor"
                                        : "Float";
    const std::string engine = str(cores, "Cores<", stage, ", ", shape.down, ", ", across_, ">");
    const i64 team = team_size(std::min(held_, product_.width), form_.out_lanes);
    return {{shape.rows, bands_ / passes_ * ceil_div(out_, panel_),
             int(kWarp * shape.down * across_), std::size_t(bytes)},
            str(engine, ", ",
                join(std::vector<i64>{shape.stages, form_.in_lanes, team, bytes, band_groups_})),
            {panel_, round_up(in_, shape.depth), bands_, form_.operands, element_ == 1 ? 16 : 0,
             compressed_},
            {most_shares(shape), shape.rows * held_}};
  }

  const Target& target_;
  const ProductForm& form_;
  const Contract& product_ = form_.product;
  bool tensor_cores_ = form_.operands != float32;
  i64 element_ = i64(size_of(form_.operands));
  bool compressed_ = product_.semi_structured && element_ == 2 && target_.architecture >= 80;
  /// The inputs of one `mma`, or as many bytes of floats.
  i64 shallowest_ = compressed_ ? 32 : 32 / element_;
  /// Bands start on whole chunks and runs. Tensor cores do a narrow band's padding for nothing.
  i64 bands_ = count_bands(product_, tensor_cores_ ? 32 : 16, tensor_cores_ ? 32 : 16,
                           element_ == 1 ? 16 : 8);
  i64 band_groups_ = groups_in_band(product_, bands_, form_.operands);
  i64 in_ = product_.source_width / bands_, out_ = product_.width / bands_;
  bool whole_rows_ = product_.width <= target_.widest_product();
  i64 passes_ = whole_rows_ ? bands_ : 1;
  /// A row that no block holds whole is cut evenly, into panels of up to 128 columns.
  i64 columns_ = whole_rows_ ? out_ : ceil_div(out_, ceil_div(out_, 128));
  /// Warps along the columns. Registers allow a warp 64 by 64 sums, or on FMAs 64 by 32.
  i64 across_ = ceil_div(columns_, tensor_cores_ ? 64 : 32);
  i64 panel_ = round_up(columns_, 16 * across_);
  /// The columns of a block's sums.
  i64 held_ = passes_ > 1 ? product_.width : panel_;
};

}  // namespace

DType tensor_core_type(const Target& target, DType dtype) {
  const bool supported = dtype == float16 || (dtype == bfloat16 && target.architecture >= 80);
  return target.cuda && supported ? dtype : float32;
}

DType operand_type(const Target& target, const Contract& product, DType source, DType weight) {
  if (!is_floating(source)) return source;
  return product.depthwise() || source != weight ? float32 : tensor_core_type(target, source);
}

std::vector<Tiling> tile_product(const Target& target, const ProductForm& form) {
  if (form.product.depthwise()) {
    return {target.cuda ? tile_cuda_depthwise(target, form)
                        : tile_cpu_depthwise(target, form.product)};
  }
  if (target.cuda) return CudaTilings(target, form).list();
  if (form.product.dense() && form.operands == float32)
    return {tile_cpu_linear(target, form.product, form.whole_rows)};
  return {tile_cpu_product(target, form.product, form.operands)};
}

}  // namespace espalier::detail
