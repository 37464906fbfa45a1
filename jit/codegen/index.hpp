// Index arithmetic: where in its source a node reads.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "codegen/code.hpp"
#include "codegen/context.hpp"

namespace espalier::detail::codegen {

/// A place in a value that is seen as rows of `width`: one element, or a run of `lanes`.
struct Index {
  Var row;
  /// 0 in a flat kernel, where `row` counts elements.
  i64 width = 1;
  Var column = {"0"};
  /// 0 for one element.
  int lanes = 0;
  /// Whether a run is known to start at a multiple of `lanes`.
  bool aligned = true;
  /// Whether every run, a row's last too, is known to have an even number of elements.
  bool even = false;
  /// The loop whose own variable `column` is, if it covers the whole row.
  Scope* loop = nullptr;
  /// Where a guard is false the index does not exist: nothing may be read, and any value will do.
  Var row_guard, column_guard;

  /// The same row, at no column in particular.
  Index whole_row() const { return {.row = row, .width = width, .row_guard = row_guard}; }
  /// One element of the same row. A column that is a plain number needs this, since it is no run.
  Index at_element(Var element) const {
    Index index = *this;
    index.column = std::move(element);
    index.lanes = 0;
    index.loop = nullptr;
    return index;
  }
};

/// Keys for merging equal values: of a step at an index's row, and of a step at the whole index.
std::string row_key(int step, const Index& index);
std::string index_key(int step, const Index& index);

/// An index in a Gather's source, and the condition under which it exists.
struct Followed {
  Index index;
  Var present;
};

/// The values of the variable of a loop over a row's entries: from `first` up to `last`.
struct EntryRange {
  std::string first, last;
};

std::string for_header(const std::string& entry, const EntryRange& range, i64 stride);

/// The methods that return an optional fail where a run of lanes would not stay one run.
class Indexer {
 public:
  Indexer(KernelContext& kernel, Code& code)
      : program_(kernel.program),
        fusion_(kernel.fusion),
        aligned_vectors_(kernel.style.aligned_vectors),
        code_(code),
        arguments_(kernel.arguments) {}

  /// The same elements, seen in rows of another width.
  std::optional<Index> reframe(const Index& index, i64 width);

  /// Where a Gather reads for `index`, which has the Gather's width.
  std::optional<Followed> follow(int step, const Index& index);
  /// Likewise for the row alone.
  Followed follow_row(int step, const Index& index);

  /// The entries of `index`'s row, one for each source row. A consecutive relation's entries are
  /// the source rows themselves.
  EntryRange entries(int step, const Index& index);
  Followed follow_entry(int step, const Index& index, const Var& entry);

  /// Declares that `member` is in the group `r` of the relation that `step` uses.
  void place_in_group(const Var& member, int step);
  /// The row that will take the place of `row` after `distance` more iterations of its loop.
  Var ahead_of(const Var& row, i64 distance);

  /// The offset of the index's row, in elements.
  std::string row_start(const Index& index);
  /// The conjunction of two conditions, either of which may be empty.
  Var both(const Var& a, const Var& b);
  /// The text of one of a Gather's extents.
  std::string extent_in(const Gather& node, i64 extent);

 private:
  bool has_open_extent(const Gather& node) const;
  bool is_open_in(const Gather& node, i64 extent) const;
  std::optional<Followed> follow_columns(const Gather& node, const Index& index);
  /// With `fastest`, that dim is stored there and its bounds are not checked.
  Followed through_affine(int step, const Var& slot, const Index& index, Var* fastest = nullptr);
  /// The first tap of a regular relation's row, and its fastest dim.
  std::pair<Followed, Var> first_tap(int step, const Index& index);
  Followed through_table(int step, const Var& slot, const Index& index);
  /// If `by_group`, one read serves the whole thread group. Otherwise each thread makes its own.
  Var read_index(const std::string& table, const Var& slot, const Var& guard, int otherwise,
                 bool by_group = true);
  Var first_column(const Index& index);
  /// Makes `index` start at `column`, which is a scalar.
  void move_to(Index& index, const std::string& column, std::initializer_list<Var> uses);
  bool may_start_at(const Index& index, i64 offset) const;

  const Program& program_;
  const Fusion& fusion_;
  bool aligned_vectors_;
  Code& code_;
  Arguments& arguments_;

  /// For prefetching, by their names: the variables of loops over adjacent entries, and for each
  /// row that was read from a table, the step and the slot that it was read with.
  std::set<std::string> entries_;
  std::map<std::string, std::pair<int, Var>> looked_up_;
  std::string member_;
  const Relation* members_groups_ = nullptr;
};

}  // namespace espalier::detail::codegen
