#include "codegen/product_tiling.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "codegen/dense_tiling.hpp"
#include "core/text.hpp"

namespace espalier::detail::codegen {
namespace {

/// A band is a few adjacent groups that are multiplied as one block-diagonal matrix. This gives as
/// many bands as can each have the least widths, in multiples of `step`.
i64 count_bands(const GatherGemm& gemm, i64 least_in, i64 least_out, i64 step) {
  for (i64 bands = std::min(gemm.groups, gemm.width / least_out); bands > 1; --bands) {
    const i64 in = gemm.source_width / bands, out = gemm.width / bands;
    if (gemm.groups % bands == 0 && in >= least_in && in % step == 0 && out % step == 0) {
      return bands;
    }
  }
  return 1;
}

/// The groups that a skeleton must keep apart within each band. Integers have no NaN, so a zero
/// weight is enough for them.
i64 groups_in_band(const GatherGemm& gemm, i64 bands, DType operands) {
  return is_floating(operands) ? gemm.groups / bands : 1;
}

Tiling tile_cpu_product(const Target& target, const GatherGemm& gemm, DType operands) {
  // The inputs in each 32-bit word.
  const i64 together = operands == float32 ? 1 : target.dot_products;
  const std::string terms =
      together == 1 ? "FloatTerms"
                    : str(together == 2 ? "PairTerms<" : "ByteTerms<", type_name(operands), ">");
  const i64 bands = count_bands(gemm, 1, target.lanes, together);
  // The register block: `vectors` of weights, one broadcast, and all the rest for sums. Each of
  // its rows also takes an address register, of which there are about a dozen.
  const i64 vectors = block_n_vectors(target, gemm.width / bands);
  // Pairs need one more, for their products.
  const i64 spare = together == 2 ? 2 : 1;
  const i64 block_rows = std::min<i64>((target.registers - vectors - spare) / vectors, 10);
  const i64 block_n = vectors * target.lanes,
            padded = bands * round_up(gemm.width / bands, block_n);
  const i64 staged = round_up(ceil_div(gemm.source_width, together), target.lanes);

  // Accumulators and staged rows stay in L2. A long tile keeps each tap's blocks full and its
  // weights hot.
  const i64 budget = gemm.taps() > 1 ? 192 << 10 : 96 << 10;
  const i64 longest = gemm.taps() > 1 ? 768 : 240;
  const i64 rows = round_up(std::clamp<i64>(budget / (padded + staged), 48, longest), block_rows);
  const i64 slots = rows + 32;
  const auto scratch = static_cast<std::size_t>(slots * ((padded + staged) * 4 + 8));
  return {{.rows = rows, .scratch_bytes = scratch},
          str(terms, ", ",
              join(std::vector{rows, slots, block_rows, vectors,
                               groups_in_band(gemm, bands, operands)})),
          {block_n, round_up(gemm.source_width / bands, together), bands, operands,
           together > 1 ? together : 0}};
}

Tiling tile_cpu_depthwise(const Target& target, const GatherGemm& gemm) {
  const i64 padded = round_up(gemm.width, target.lanes);
  const i64 rows = std::clamp<i64>((i64{1} << 20) / (padded * gemm.taps()), 16, 1024);
  const auto scratch = static_cast<std::size_t>(4 * padded + 8 * gemm.taps());
  return {{.rows = rows, .scratch_bytes = scratch}, str(rows), {padded, 1}};
}

constexpr i64 kWarp = 32, kFragmentRows = 16;

// The sizes of `Taps` and `Accumulators` in shared memory. The skeletons check what they are given.
i64 table_bytes(const GatherGemm& gemm, i64 rows) {
  return round_up(4 * (rows * std::min<i64>(gemm.taps(), 32) + rows / kFragmentRows), 16);
}
i64 acc_bytes(i64 rows, i64 columns) { return 4 * rows * round_up(columns, 32); }

/// As in a row kernel, so that a norm adds in the same order whether or not it is fused.
i64 thread_group_size(i64 columns, int lanes) {
  return std::min(ceil_pow2(ceil_div(columns, lanes)), kWarp);
}

Tiling tile_cuda_depthwise(const Target& target, const ProductForm& form) {
  constexpr i64 kOwnRows = 4;
  const GatherGemm& gemm = form.gemm;
  const i64 columns = std::min(gemm.width, target.widest_product());
  const i64 thread_group = thread_group_size(columns, form.in_lanes);
  const i64 block_n = round_up(columns, thread_group * form.in_lanes);
  const i64 rows = std::clamp<i64>(128 * kOwnRows / thread_group, 32, 128);
  const i64 bytes = acc_bytes(rows, block_n) + table_bytes(gemm, rows) + 4 * rows;
  // The table is read by a thread for each row.
  const i64 own_rows = std::min(kOwnRows, thread_group);
  return {{rows, ceil_div(gemm.width, block_n), int(rows / own_rows * thread_group),
           std::size_t(bytes)},
          join(std::vector<i64>{rows, block_n, own_rows, form.in_lanes, thread_group, bytes}),
          {block_n, 1}};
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
        return other.rows == shape.rows && other.block_k == shape.block_k;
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
    i64 rows, block_k, stages;
    /// Warps along the rows.
    i64 down;
  };

  static constexpr std::size_t kMostShapes = 4;
  static constexpr i64 kMostWarps = 8, kMaxKSplits = 16;
  /// What the driver keeps of a multiprocessor's shared memory for each block.
  static constexpr i64 kReservedBytes = 1024;

  /// A step takes 128, 64 or 32 bytes of each row: the most that pads the row by little.
  i64 max_block_k() const {
    // A prologue's team is within a warp.
    i64 block_k = std::min(128 / element_, kWarp * form_.in_lanes);
    while (8 * round_up(in_, block_k) > 9 * round_up(in_, min_block_k_)) block_k /= 2;
    return block_k;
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
      for (i64 block_k = max_block_k(); block_k >= min_block_k_; block_k /= 2) {
        const i64 most = !asynchronous ? 2 : block_k * element_ == 128 ? 3 : 4;
        for (i64 stages = most; stages >= (asynchronous ? 3 : 2); --stages) {
          const Shape shape{rows, block_k, stages, down};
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
      const bool thin = shape.block_k * element_ == 32;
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
    return block_n_ * shape.block_k * element_ * (compressed_ ? 9 : 16) / 16;
  }

  i64 shared_bytes(const Shape& shape) const {
    const i64 operands =
        shape.stages * (shape.rows * shape.block_k * element_ + weight_bytes(shape)) +
        table_bytes(gemm_, shape.rows);
    const i64 acc = acc_bytes(shape.rows, held_);
    return (passes_ > 1 || band_groups_ > 1 ? operands + acc : std::max(operands, acc)) +
           4 * shape.rows;
  }

  /// A tile that streams n times the bytes of its sums takes about n / s + s with s shares, since
  /// the last block reads each share's sums. Half of a table's taps are taken to be present.
  int max_k_splits(const Shape& shape) const {
    const i64 streamed =
        ceil_div(gemm_.taps(), 2) * passes_ * in_ * (shape.rows + block_n_) * element_;
    const double best = std::sqrt(double(streamed) / double(acc_bytes(shape.rows, held_)));
    return int(std::clamp(i64(best), i64{1}, kMaxKSplits));
  }

  Tiling tiling(const Shape& shape) const {
    const i64 bytes = shared_bytes(shape);
    const std::string stage =
        str("Stage<", type_name(form_.operands), ", ",
            join(std::vector{shape.rows, block_n_, shape.block_k, weight_bytes(shape)}), ">");
    const char* kind = compressed_     ? "SparseMma"
                       : element_ == 1 ? "Int8Mma"
                       : element_ == 2 ? "HalfMma"
                                       : "Fma";
    const std::string atom = str(kind, "Atom<", stage, ", ", shape.down, ", ", across_, ">");
    const i64 thread_group = thread_group_size(std::min(held_, gemm_.width), form_.out_lanes);
    return {{shape.rows, bands_ / passes_ * ceil_div(out_, block_n_),
             int(kWarp * shape.down * across_), std::size_t(bytes)},
            str(atom, ", ",
                join(std::vector<i64>{shape.stages, form_.in_lanes, thread_group, bytes,
                                      band_groups_})),
            {block_n_, round_up(in_, shape.block_k), bands_, form_.operands, element_ == 1 ? 16 : 0,
             compressed_},
            {max_k_splits(shape), shape.rows * held_}};
  }

  const Target& target_;
  const ProductForm& form_;
  const GatherGemm& gemm_ = form_.gemm;
  bool tensor_cores_ = form_.operands != float32;
  i64 element_ = i64(size_of(form_.operands));
  bool compressed_ = gemm_.semi_structured && element_ == 2 && target_.architecture >= 80;
  /// The inputs of one `mma`, or as many bytes of floats.
  i64 min_block_k_ = compressed_ ? 32 : 32 / element_;
  /// Bands start on whole chunks and runs. Tensor cores do a narrow band's padding for nothing.
  i64 bands_ =
      count_bands(gemm_, tensor_cores_ ? 32 : 16, tensor_cores_ ? 32 : 16, element_ == 1 ? 16 : 8);
  i64 band_groups_ = groups_in_band(gemm_, bands_, form_.operands);
  i64 in_ = gemm_.source_width / bands_, out_ = gemm_.width / bands_;
  bool whole_rows_ = gemm_.width <= target_.widest_product();
  i64 passes_ = whole_rows_ ? bands_ : 1;
  /// A row that no block holds whole is cut evenly, into panels of up to 128 columns.
  i64 columns_ = whole_rows_ ? out_ : ceil_div(out_, ceil_div(out_, 128));
  /// Warps along the columns. Registers allow a warp 64 by 64 sums, or on FMAs 64 by 32.
  i64 across_ = ceil_div(columns_, tensor_cores_ ? 64 : 32);
  i64 block_n_ = round_up(columns_, 16 * across_);
  /// The columns of a block's sums.
  i64 held_ = passes_ > 1 ? gemm_.width : block_n_;
};

}  // namespace

DType tensor_core_type(const Target& target, DType dtype) {
  const bool supported = dtype == float16 || (dtype == bfloat16 && target.architecture >= 80);
  return target.cuda && supported ? dtype : float32;
}

DType operand_type(const Target& target, const GatherGemm& gemm, DType source, DType weight) {
  if (!is_floating(source)) return source;
  return gemm.depthwise() || source != weight ? float32 : tensor_core_type(target, source);
}

std::vector<Tiling> tile_product(const Target& target, const ProductForm& form) {
  if (form.gemm.depthwise()) {
    return {target.cuda ? tile_cuda_depthwise(target, form)
                        : tile_cpu_depthwise(target, form.gemm)};
  }
  if (target.cuda) return CudaTilings(target, form).list();
  if (form.gemm.dense() && form.operands == float32)
    return {tile_cpu_linear(target, form.gemm, form.whole_rows)};
  return {tile_cpu_product(target, form.gemm, form.operands)};
}

}  // namespace espalier::detail::codegen
