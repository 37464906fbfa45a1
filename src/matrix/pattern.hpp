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

/// An entry is a block, and the axes count blocks.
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
  /// From each new entry to an old one; if the blocks differ, from each element. Null if they stay.
  ir::RelationPtr sources;
  /// In place of `sources`, if some old entries add up.
  std::optional<BalancedGroups> repeats;
};

class MatrixPattern : public PatternForm, public std::enable_shared_from_this<MatrixPattern> {
 public:
  explicit MatrixPattern(PatternForm form, int generation = 0)
      : PatternForm(std::move(form)), generation_(generation) {}

  /// COO with an entry for each stored element, in the order of the values.
  const MatrixPattern& elements() const;
  /// The sparse axes in the bit set `kept` as one, the last fastest. There must be no blocks.
  const MatrixAxis& projection(std::string_view op, unsigned kept) const;

  PatternPtr transposed(int dim0, int dim1) const;
  /// Coalesced. Entries that may repeat cannot change their blocks.
  Rearrangement rearranged(std::string_view op, SparseLayout target, BlockSize target_block) const;
  /// `copies` of a pattern with two axes, along the diagonal of a larger one.
  Rearrangement block_diagonal(i64 copies) const;
  PatternPtr to(Device target) const;

 private:
  /// A pattern keeps what is derived from it for this many generations, so that a loop cannot
  /// build an endless chain.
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

/// The entries of two patterns of one shape and block size, neither with repeats, in the first's
/// layout.
struct PatternUnion {
  PatternPtr pattern;
  /// From each entry to that of either operand, if it has one.
  ir::RelationPtr first, second;
};

PatternUnion unite(std::string_view op, const PatternForm& first, const PatternForm& second);

/// From each of `size` places to the one of `count` entries that has it, if any.
ir::RelationPtr inverse_relation(Device device, const int* places, i64 count, i64 size);

}  // namespace espalier::detail
