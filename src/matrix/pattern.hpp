// Which entries a sparse matrix has, and the patterns that are derived from that.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "espalier/tensor/sparse_matrix.hpp"
#include "matrix/axis.hpp"

namespace espalier::detail {

using PatternPtr = std::shared_ptr<const MatrixPattern>;

constexpr bool is_blocked(SparseLayout layout) {
  return layout == SparseLayout::bsr || layout == SparseLayout::bsc;
}

/// The axis by which a layout's entries are sorted first.
constexpr int major_axis(SparseLayout layout) {
  return layout == SparseLayout::csc || layout == SparseLayout::bsc ? 1 : 0;
}

/// What is known of a list of entries.
enum class EntryOrder : std::uint8_t { unknown, distinct, coalesced };

/// A sparsity pattern. In a blocked layout, each entry is a block and the axes count blocks.
struct PatternForm {
  SparseLayout layout = SparseLayout::coo;
  BlockSize block;
  EntryOrder order = EntryOrder::coalesced;
  i64 entries = 0;
  std::vector<MatrixAxisPtr> axes;

  int rank() const { return static_cast<int>(axes.size()); }
  Device device() const { return axes.front()->device(); }
  i64 volume() const { return block.rows * block.columns; }
  /// The sparse axes, in elements.
  Shape shape() const;

  friend bool operator==(const PatternForm&, const PatternForm&) = default;
};

/// The pattern in another arrangement, and where its values come from.
struct Rearrangement {
  PatternPtr pattern;
  /// From each new entry to an old one, or from each new element to an old one if the block size
  /// changes. Null if the values do not move.
  ir::RelationPtr sources;
  /// Set in place of `sources` if duplicate entries must be summed.
  std::optional<BalancedGroups> repeats;
};

class MatrixPattern : public PatternForm, public std::enable_shared_from_this<MatrixPattern> {
 public:
  explicit MatrixPattern(PatternForm form, int generation = 0)
      : PatternForm(std::move(form)), generation_(generation) {}

  /// COO with an entry for each stored element, in the order of the values.
  const MatrixPattern& elements() const;
  /// Flattens the sparse axes in the bit set `kept` into one, with the last varying fastest. The
  /// pattern must have no blocks.
  const MatrixAxis& projection(std::string_view op, unsigned kept) const;

  PatternPtr transposed(int dim0, int dim1) const;
  /// The coalesced pattern in another layout. The block size may change only if the entries are
  /// known to have no duplicates.
  Rearrangement rearranged(std::string_view op, SparseLayout target, BlockSize target_block) const;
  /// `copies` of a pattern with two axes, along the diagonal of a larger one.
  Rearrangement block_diagonal(i64 copies) const;
  PatternPtr to(Device target) const;

 private:
  /// Derived patterns are cached for only this many generations, so that a loop cannot build an
  /// unbounded chain of them.
  static constexpr int kMaxGeneration = 8;

  template <class Key, class T, class Build>
  T derive(const Memo<Key, T>& memo, const Key& key, const Build& build) const {
    return generation_ < kMaxGeneration ? memo.get(key, build) : build();
  }
  PatternPtr descendant(PatternForm form) const;
  Rearrangement rearrange(std::string_view op, SparseLayout target, BlockSize target_block) const;

  int generation_;
  Once<PatternPtr> elements_;
  Memo<unsigned, MatrixAxisPtr> projections_;
  Memo<std::pair<int, int>, PatternPtr> transposes_;
  Memo<std::tuple<SparseLayout, i64, i64>, Rearrangement> rearrangements_;
  Memo<i64, Rearrangement> diagonals_;
};

/// The union of two patterns, in the layout of the first. They must have the same shape and block
/// size, and no duplicates.
struct PatternUnion {
  PatternPtr pattern;
  /// From each entry of the union to the matching entry of each operand, if there is one.
  ir::RelationPtr first, second;
};

PatternUnion unite(std::string_view op, const PatternForm& first, const PatternForm& second);

/// Inverts `places`, which gives each of `count` entries a distinct index below `size`. The result
/// maps each index to its entry, if any.
ir::RelationPtr inverse_relation(Device device, const int* places, i64 count, i64 size);

}  // namespace espalier::detail
