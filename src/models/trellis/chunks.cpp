#include "models/trellis/chunks.hpp"

#include "core/numbers.hpp"

namespace espalier::models::trellis {
namespace {

using detail::i64;
using Level = std::function<nn::Subdivided(const SparseTensor& x, const SparseTensor& guide)>;
using Head = std::function<Sparse(const Sparse&)>;

/// The number of steps between neighbours over which a voxel affects others in these blocks.
int reach_of(const nn::Sequential& blocks) {
  int reach = 0;
  for (const nn::Parameter& parameter : blocks.parameters()) {
    if (parameter.ndim() == 5) reach += int(parameter.shape()[1] / 2);
  }
  return reach;
}

/// An estimate of what a level needs for each of its input rows. A surface's voxel has four
/// children on average, and this allows for five.
i64 bytes_for_row(const SparseUnetVaeDecoder& decoder, int level) {
  constexpr i64 kChildren = 5, kMapBytes = 256;
  const nn::SparseResBlock3d& up = decoder.up_block(level);
  const auto size = i64(size_of(decoder.dtype()));
  const i64 coarse = up.norm1.channels * size, fine = up.norm2.channels * size;
  return kMapBytes + std::max(7 * coarse, 3 * coarse + kChildren * (3 * fine + kMapBytes));
}

/// Returns booleans [rows] that are true at least within `reach` steps of the rows from `begin` to
/// `end`. It spreads them over coarser cells, whose map is much smaller than that of the voxels.
Tensor rows_near(const SparseTensor& x, i64 begin, i64 end, int reach) {
  constexpr int kSteps = 2;
  const int cell = std::max(int(detail::ceil_div(reach, kSteps)), 2);
  const Dense rows = unsqueeze(arange(x.rows(), x.device()), 1);
  SparseTensor near =
      downsample(x.replace(((rows >= begin) & (rows < end)).float32()), cell, Reduction::max);
  const auto [sources, order] = near.coordinate_set().neighbor_map();
  for (int step = 0; step < kSteps; ++step) {
    const Dense around =
        index_select(near.feats(), sources.reshape(-1)).reshape({-1, near.rows(), 1});
    near = near.replace(scatter_reduce(max(around, 0), order, near.rows()));
  }
  return upsample(near, cell).feats().reshape(-1) > 0;
}

i64 count_in(const Dense& flags, i64 begin, i64 end) {
  return Dense(slice(flags, 0, {begin, end}).to(int32).sum()).item<i64>();
}

/// The same values on a new set, so that the maps of the old one can be freed.
SparseTensor without_maps(const SparseTensor& x) {
  return x.defined() ? SparseTensor(x.feats(), x.coords(), {.items = x.items()}) : x;
}

nn::Subdivided run_in_chunks(const Level& level, const SparseTensor& x, const SparseTensor& guide,
                             i64 chunks, int reach) {
  std::vector<Tensor> children, logits;
  for (i64 chunk = 0; chunk < chunks; ++chunk) {
    const i64 begin = x.rows() * chunk / chunks, end = x.rows() * (chunk + 1) / chunks;
    const Tensor near = rows_near(x, begin, end, reach), rows = nonzero(near).reshape(-1);
    const SparseTensor part(x.feats()[rows], x.coords()[rows], {.items = x.items()});
    const SparseTensor part_guide =
        guide.defined() ? SparseTensor(part.replace(guide.feats()[rows])) : guide;
    const auto [fine, predicted] = level(part, part_guide);

    // Children are in their parents' order, so the chunk's own are a range too.
    const i64 first = count_in(near, 0, begin), last = first + end - begin;
    const Tensor mask = (guide.defined() ? part_guide : predicted).feats() > 0;
    children.emplace_back(
        slice(eval(fine.feats()), 0, {count_in(mask, 0, first), count_in(mask, 0, last)}));
    if (predicted.defined()) logits.emplace_back(slice(predicted.feats(), 0, {first, last}));
  }
  const SparseTensor predicted =
      logits.empty() ? SparseTensor() : SparseTensor(x.replace(cat(logits)));
  const SparseTensor mask = (guide.defined() ? guide : predicted) > 0;
  return {upsample(mask, 2, mask).replace(cat(children)), predicted};
}

/// `head` is applied to the last level's children.
Decoded ascend(const SparseUnetVaeDecoder& decoder, const SparseTensor& latent,
               const std::vector<SparseTensor>& guides, const Chunking& chunking,
               const Head& head) {
  // A smaller chunk would be mostly halo, and would save little.
  constexpr i64 kLeastRows = 256;
  const int levels = decoder.subdivisions();
  SparseTensor h = without_maps(decoder.from_latent(sort_morton(latent)).to(decoder.dtype()));
  std::vector<SparseTensor> subs;
  for (int i = 0; i < levels; ++i) {
    const bool is_last = i + 1 == levels;
    const Level level = [&](const SparseTensor& x, const SparseTensor& guide) -> nn::Subdivided {
      const auto [fine, logits] = decoder.subdivide(i, x, guide);
      return {is_last ? head(fine) : fine, logits};
    };
    const SparseTensor guide =
        guides.empty() ? SparseTensor() : SparseTensor(reindex(guides.at(i), h.coordinate_set()));
    const i64 most_rows = std::max(chunking.bytes / bytes_for_row(decoder, i), kLeastRows);
    const int reach = reach_of(decoder.blocks[i]) + (is_last ? reach_of(decoder.blocks.back()) : 0);
    const auto [fine, logits] =
        h.rows() <= most_rows
            ? level(h, guide)
            : run_in_chunks(level, h, guide, detail::ceil_div(h.rows(), most_rows), reach);
    h = without_maps(fine);
    if (logits.defined()) subs.push_back(without_maps(logits));
    if (chunking.on_level) chunking.on_level(i + 1);
  }
  return {levels == 0 ? head(h) : Sparse(h), subs};
}

}  // namespace

Decoded decode_in_chunks(const SparseUnetVaeDecoder& decoder, const SparseTensor& latent,
                         const std::vector<SparseTensor>& guides, const Chunking& chunking) {
  return ascend(decoder, latent, guides, chunking,
                [&](const Sparse& h) { return decoder.finish(h); });
}

CoordinateSet subdivide_in_chunks(const SparseUnetVaeDecoder& decoder, const SparseTensor& latent,
                                  const Chunking& chunking) {
  const auto blank = [](const Sparse& h) -> Sparse {
    return h.replace(zeros({h.rows(), 1}, h.device()));
  };
  return ascend(decoder, latent, {}, chunking, blank).voxels.coordinate_set();
}

}  // namespace espalier::models::trellis
