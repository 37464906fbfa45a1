// Writing hooks: the generated functions, such as the epilogue, that a kernel template calls.
#pragma once

#include <map>
#include <set>
#include <string>

#include "codegen/context.hpp"
#include "codegen/index.hpp"
#include "codegen/statistics.hpp"
#include "ir/blocks.hpp"

namespace espalier::detail::codegen {

/// Writes one function: the values of some steps over one row. Layout ops leave only index
/// arithmetic behind, and each reduction within the row adds a pass over it.
class Hook {
 public:
  /// The function is given the whole row, or a window of its columns; or, in a flat kernel, one
  /// run of elements.
  enum class Extent : std::uint8_t { row, window, run };

  /// A wider row would not fit on the stack, so later passes compute its values again.
  static constexpr i64 kWidestCarried = 8192;

  Hook(KernelContext& kernel, Extent extent);

  /// Writes the kernel's results to memory. A flat kernel may give the statement `before_stores`,
  /// which runs once the results have been computed.
  void store_results(std::string before_stores = {});
  /// Writes `step` to `staged`, a row of `width` on chip.
  void stage(int step, i64 width);

  /// Returns element `r` of `step`, counted as if it had no rows. The extent must be `run`.
  void return_element(int step);

  /// Makes this hook read its row's statistics from lane `nth` of the vectors in `measured`.
  void read_measured(Statistics& statistics) { statistics_ = &statistics; }
  /// Returns one of those. For a Reduce, that is its fold of row `r`. For a Map, it is the whole
  /// vector.
  void return_statistic(int step);

  std::string text(int indent = 4) const { return code_.text(indent); }

 private:
  struct Store {
    int step;
    std::string call;
  };

  /// A value that an earlier pass computed, and the array that carries it to later ones.
  struct Carried {
    Var value;
    Index index;
    std::string array;
  };

  /// A loop over a row's entries. A sum's `body` lies within a loop over blocks of them.
  struct EntryLoop {
    Scope &outermost, &body;
    Index source;

    void close() const;
  };

  /// The start of the call that writes a result.
  std::string store_call(const Fusion::Result& result);
  /// Computes the pooled values of the group `r`, and opens a loop over the group's rows.
  Scope& open_members();
  void store(const std::vector<Store>& stores, i64 width);
  /// Opens a loop over the columns of `row` in `scope`, and returns the index inside it. `loop`
  /// names the function of the kernel template that runs the loop.
  Index open_pass(Scope& scope, const Index& row, std::string_view loop = "columns");
  void reduce_first(int step, const Index& row);

  Var value(int step, const Index& index);
  Var compute(int step, const Input& node, const Index& index);
  Var compute(int step, const Map& node, const Index& index);
  Var compute(int step, const Gather& node, const Index& index);
  Var compute(int step, const Reduce& node, const Index& index);
  Var compute(int step, const GatherGemm& node, const Index& index);
  Var compute(int step, const Attend& node, const Index& index);
  Var compute(int step, const WeightGrad& node, const Index& index);
  Var compute(int step, const Call& node, const Index& index);
  Var read_accumulators(const Index& index);
  Var swap_pairs(int step, const Index& index);
  Var load(int step, const Index& index);
  /// Prefetches the row that a later entry will gather, which the hardware cannot predict.
  void prefetch(int step, const Index& index);
  /// Reads a stored row that is padded or cut at any column, or returns nothing.
  Var load_shifted(int step, const Gather& node, const Index& index);
  Var lane_by_lane(int step, const Index& index);
  Var reduce_row(int step, const Reduce& node, const Index& index);
  /// Returns the name of the fold, which is yet to be totalled.
  std::string fold_columns(int step, const Index& row);
  Var reduce_rows(int step, const Reduce& node, const Index& index);
  std::string fold_rows(int step, const Reduce& node, const Index& row);
  /// Folds adjacent elements in runs. The source must be elementwise.
  Var fold_elements(int step, const Index& index);
  /// The expression that starts a fold of `width` elements, or of any number if that is 0.
  std::string start_fold(int step, i64 width, int lanes, const std::string& thread_group);
  /// Opens a loop over the source rows of `index`'s row. If it adds up floats, `acc` names them.
  /// If `thread_group` threads or `groups_per_row` groups share the row, they take entries in turn.
  EntryLoop open_entries(int step, Scope& scope, const Index& index, const std::string& acc = {},
                         int thread_group = 1, int groups_per_row = 1);
  std::optional<BlockTerms> block_terms(int step, const Reduce& node) const;
  std::string fold_blocks(int step, const BlockTerms& shape, const Index& row);
  /// Declares a function from a column to the value of `step` there, and returns its name.
  std::string write_reader(Scope& scope, int step, Index index);
  Var carried(int step, const Index& index);

  /// Reads `step` from `measured`, if it is there.
  Var measured(int step, const Index& index);
  /// Reads `step` from the rows that an earlier statistic kept in `measured`, if it is costly.
  Var kept_by_statistic(int step, const Index& index);
  bool is_loaded(int step) const;
  /// Whether nothing that is computed for `step` cares about rows.
  bool is_elementwise(int step) const;
  bool can_carry(const Index& index) const;
  std::string registers(int step) const;
  std::string folding_op(int step);
  int source_of(int step) const { return kernel_.program.steps[step].operands[0]; }

  KernelContext& kernel_;
  Extent extent_;
  Code code_;
  Indexer indexer_;
  /// The row of the results.
  Var row_{"r"};
  std::set<int> prefetched_;
  /// The cost of the ops in each scope, without those in the scopes that it contains.
  std::map<const Scope*, int> costs_;
  std::string before_stores_;
  std::map<std::string, Var> values_;
  std::map<std::string, Carried> carried_;
  std::set<std::string> reduced_first_;
  Statistics* statistics_ = nullptr;
  /// The statistic that this hook returns, or -1.
  int measuring_ = -1;
};

}  // namespace espalier::detail::codegen
