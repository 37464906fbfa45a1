// Which source rows each result row reads.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/buffer.hpp"

namespace espalier::detail::ir {

/// One dim of an index. Outside [first, last) there is no source.
struct Dim {
  i64 size, stride;
  i64 first = 0, last = size;

  bool bounded() const { return first > 0 || last < size; }
  bool operator==(const Dim&) const = default;
};

/// An index is split into dims, the last fastest, and maps to offset + Σ dim · stride. This
/// covers broadcasts, slices, padding and permutations, of rows and of columns alike.
struct AffineMap {
  std::vector<Dim> dims;
  i64 offset = 0;

  bool bounded() const;
  /// The number of indices.
  i64 size() const;
  /// Whether this, which has been simplified, reads each of `count` places in turn.
  bool is_identity(i64 count) const;
  u64 hash() const;
  /// The same map with as few dims as it can have, but at least one.
  AffineMap simplified() const;
  bool operator==(const AffineMap&) const = default;
};

struct Relation;
/// Null is the identity.
using RelationPtr = std::shared_ptr<const Relation>;

/// All int32. `order` gives the result row at each position of a table.
struct Tables {
  BufferPtr sources, offsets, order, picks;

  std::size_t bytes() const {
    return bytes_of(sources) + bytes_of(offsets) + bytes_of(order) + bytes_of(picks);
  }
  bool operator==(const Tables&) const = default;
};

/// How many entries of a relation may read the same source row. It decides the transpose's form.
enum class Readers : std::uint8_t { few, one, many };

/// What a relation is, short of its tables.
struct RelationForm {
  enum class Kind : std::uint8_t {
    single,  ///< Every row reads row 0.
    affine,  ///< Tap t of row r reads `affine`(r · taps + t).
    table,   ///< Tap t of position p reads `sources`[t · rows + p].
    csr,     ///< Row r reads `sources`[e], or else e, for e from `offsets`[r] to `offsets`[r + 1].
    /// Position p is in the segment s with `offsets`[s] ≤ p < `offsets`[s + 1], and has only that
    /// segment's `span` taps. The tth of them reads `sources`[t · `pitch` + `picks`[p], or else p].
    segments,
  };

  Kind kind = Kind::single;
  /// Whether a tap may have no source. Tables mark it with -1.
  bool partial = false;
  /// Whether there are `sources`, and an `order`. Without one, positions are rows.
  bool listed = false, ordered = false;
  i64 taps = 1;
  AffineMap affine;
  /// A CSR list's rows also have a `span`: they read aligned runs of that many source rows.
  i64 span = 1, pitch = 0;
  /// Hints from a sparse matrix. No row of a `short_rows` CSR list has much of the work, so any
  /// kernel may fold it. A table that `reuses` reads each source row many times.
  bool short_rows = false, reuses = false;
  Readers readers = Readers::few;
  /// Whether a table is its own transpose, once its taps are reversed.
  bool symmetric = false;
  /// A hint that the rows are too few to keep a GPU busy, so that its threads should share their
  /// taps.
  bool few_rows = false;
  /// Whether a row's taps differ in the fastest dim alone, so that a loop over them divides by
  /// nothing.
  bool regular = false;

  /// Whether a regular relation's taps are adjacent source rows.
  bool consecutive() const { return regular && affine.dims.back().stride == 1; }
};

struct Relation : RelationForm {
  /// `build` runs when a kernel first needs the tables, so that building a graph runs nothing.
  explicit Relation(RelationForm form, std::function<Tables()> build = {});
  /// Over tables that exist.
  Relation(RelationForm form, Tables tables);

  const Tables& tables() const { return build_ ? built_.get(build_) : given_; }

  /// Of the tables, if it has built them.
  std::size_t bytes() const { return built_.ready() ? built_.peek()->bytes() : 0; }

  /// Whether both read the same rows in the same way. One that builds its tables equals only
  /// itself.
  bool operator==(const Relation& other) const;
  /// Whether this table gives each row's group in that CSR list.
  bool has_groups(const Relation& list) const { return group_in && *group_in == list; }

  /// A hash, for finding relations to compare. Changing it keeps otherwise equal ones apart.
  u64 identity;
  /// If this table gives each row's group in a CSR list, which has the row once, that list.
  RelationPtr group_in;

 private:
  std::function<Tables()> build_;
  Once<Tables> built_;
  Tables given_;
};

RelationPtr single_relation();
RelationPtr affine_relation(const AffineMap& affine, i64 taps = 1);

// Relations over tables that exist. Those over the same tables count as one.
RelationPtr table_relation(const BufferPtr& sources, bool partial, Readers readers = Readers::few);
/// A convolution's.
RelationPtr table_relation(const Tables& tables, i64 taps);
/// It has `picks` if it has an `order`.
RelationPtr segments_relation(const Tables& tables, i64 segments, i64 span = 1, i64 pitch = 0);
RelationPtr csr_relation(const BufferPtr& offsets, const BufferPtr& sources,
                         Readers readers = Readers::few);
/// Lists of adjacent rows.
RelationPtr ranges_relation(const BufferPtr& offsets, bool few_rows);
RelationPtr short_rows_relation(const BufferPtr& offsets, const BufferPtr& sources, i64 span);
RelationPtr reused_relation(const BufferPtr& sources);
/// From each row to the one short list of `groups` that has it.
RelationPtr membership_relation(const BufferPtr& group_of, RelationPtr groups);

}  // namespace espalier::detail::ir
