// Relations: index maps that say which source rows each result row reads.
//
// A result row may read several source rows, which are its *taps*; in a convolution, there is one
// for each kernel offset. A table may list the result rows in another order, so an index into a
// table is called a *position*, and `Tables::order` gives the result row at each position.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/buffer.hpp"

namespace espalier::detail::ir {

/// One dimension of an `AffineMap`. An index outside [first, last) is padding, and has no source.
struct Dim {
  i64 size, stride;
  i64 first = 0, last = size;

  bool bounded() const { return first > 0 || last < size; }
  bool operator==(const Dim&) const = default;
};

/// Maps a flat index to offset + Σ i · stride, where i is its coordinate along each of `dims` and
/// the last dim varies fastest. This covers broadcasts, slices, padding and permutations, of rows
/// and of columns alike.
struct AffineMap {
  std::vector<Dim> dims;
  i64 offset = 0;

  bool bounded() const;
  /// The number of indices.
  i64 size() const;
  /// Whether this is the identity on `count` indices. The map must already be simplified.
  bool is_identity(i64 count) const;
  u64 hash() const;
  /// The same map with as few dims as it can have, but at least one.
  AffineMap simplified() const;
  bool operator==(const AffineMap&) const = default;
};

/// A convolution's window over a dense grid of three axes. Along each, cell c and tap t read the
/// source's cell (c · `step` + t · `tap_step` + `offset`) / `divisor`, if that is whole and exists.
struct GridWindow {
  struct Axis {
    int source = 1, result = 1, kernel = 1, step = 1, tap_step = 1, offset = 0, divisor = 1;

    bool operator==(const Axis&) const = default;
  };
  std::array<Axis, 3> axes;

  /// The same pairs and taps, with the source and the result exchanged.
  GridWindow transposed() const;
  bool operator==(const GridWindow&) const = default;
};

struct Relation;
/// Null is the identity.
using RelationPtr = std::shared_ptr<const Relation>;

/// A relation's int32 index tables. `RelationForm::Kind` says how each kind uses them.
struct Tables {
  BufferPtr sources, offsets, order, picks;

  std::size_t bytes() const {
    return bytes_of(sources) + bytes_of(offsets) + bytes_of(order) + bytes_of(picks);
  }
  bool operator==(const Tables&) const = default;
};

/// How many entries of a relation may read the same source row. This decides the form of the
/// transposed relation, which the backward pass uses.
enum class Readers : std::uint8_t { few, one, many };

/// Everything about a relation except its tables.
struct RelationForm {
  enum class Kind : std::uint8_t {
    single,  ///< Every row reads row 0.
    affine,  ///< Tap t of row r reads `affine`(r · taps + t).
    table,   ///< Tap t of position p reads `sources`[t · rows + p].
    csr,     ///< Row r reads `sources`[e], or else e, for e from `offsets`[r] to `offsets`[r + 1].
    /// Position p is in the segment s with `offsets`[s] ≤ p < `offsets`[s + 1], and has only that
    /// segment's `span` taps. Tap t of those reads `sources`[t · `pitch` + `picks`[p]], with p in
    /// place of `picks`[p] if there are no picks.
    segments,
    grid,  ///< Only for a GEMM: each item's cells are read through the window `grid`.
  };

  Kind kind = Kind::single;
  /// Whether a tap may have no source. Tables mark it with -1.
  bool partial = false;
  /// Whether the tables include `sources` and `order`. Without an order, position p is row p.
  bool listed = false, ordered = false;
  i64 taps = 1;
  AffineMap affine;
  GridWindow grid = {};
  /// `span` also applies to a CSR relation, whose rows read aligned runs of that many source rows.
  i64 span = 1, pitch = 0;
  /// Hints from a sparse matrix. `short_rows` says that no row of a CSR relation holds a large part
  /// of the work, so any kernel may reduce it inline. `reuses` says that a table reads each source
  /// row many times.
  bool short_rows = false, reuses = false;
  Readers readers = Readers::few;
  /// Whether a table is its own transpose, once its taps are reversed.
  bool symmetric = false;
  /// A hint that there are too few rows to keep a GPU busy, so several threads should divide each
  /// row's taps among them.
  bool few_rows = false;
  /// Whether a row's taps differ only in the fastest dim of `affine`, so that a loop over them
  /// needs no integer division.
  bool regular = false;

  /// How often a Gather is taken to read each source row. A plan cannot know the true number.
  int usual_reads() const { return reuses ? 16 : 1; }
  /// Whether a regular relation's taps are adjacent source rows.
  bool consecutive() const { return regular && affine.dims.back().stride == 1; }
};

struct Relation : RelationForm {
  /// `build` runs when a kernel first needs the tables, so building a graph launches nothing.
  explicit Relation(RelationForm form, std::function<Tables()> build = {});
  /// A relation over existing tables.
  Relation(RelationForm form, Tables tables);

  const Tables& tables() const { return build_ ? built_.get(build_) : given_; }

  /// The size of the tables that `build` has made; 0 if it has not run.
  std::size_t bytes() const { return built_.ready() ? built_.peek()->bytes() : 0; }

  /// Whether both relations read the same rows in the same way. A relation with a `build` function
  /// equals only itself.
  bool operator==(const Relation& other) const;
  /// Whether this table maps each row to its group in the CSR relation `list`.
  bool has_groups(const Relation& list) const { return group_in && *group_in == list; }

  /// A hash for finding candidates to compare. Equality includes it, so a caller can change it to
  /// keep two otherwise equal relations from being merged.
  u64 identity;
  /// If set, a CSR relation that lists each row once. This table maps each row to its group there.
  RelationPtr group_in;

 private:
  std::function<Tables()> build_;
  Once<Tables> built_;
  Tables given_;
};

RelationPtr single_relation();
RelationPtr affine_relation(const AffineMap& affine, i64 taps = 1);
RelationPtr grid_relation(const GridWindow& window);

// Relations over existing tables. Two that use the same tables in the same way compare equal.
RelationPtr table_relation(const BufferPtr& sources, bool partial, Readers readers = Readers::few);
/// A convolution's table, [taps, rows], with -1 for a missing neighbour.
RelationPtr table_relation(const Tables& tables, i64 taps);
/// If `tables` has an `order`, it must have `picks` too.
RelationPtr segments_relation(const Tables& tables, i64 segments, i64 span = 1, i64 pitch = 0);
RelationPtr csr_relation(const BufferPtr& offsets, const BufferPtr& sources,
                         Readers readers = Readers::few);
/// A CSR relation in which each row reads a range of consecutive source rows.
RelationPtr ranges_relation(const BufferPtr& offsets, bool few_rows);
RelationPtr short_rows_relation(const BufferPtr& offsets, const BufferPtr& sources, i64 span);
RelationPtr reused_relation(const BufferPtr& sources);
/// Maps each row to the one group of `groups` that contains it. The groups must be short.
RelationPtr membership_relation(const BufferPtr& group_of, RelationPtr groups);

}  // namespace espalier::detail::ir
