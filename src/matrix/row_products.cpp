#include "matrix/row_products.hpp"

#include <bit>
#include <numeric>
#include <utility>

#include "runtime/tasks.hpp"

namespace espalier::detail {
namespace {

/// A set of columns, as a bit for each and a bit for each word of those.
class ColumnSet {
 public:
  explicit ColumnSet(i64 width) : words_(width / 64 + 1), summaries_(width / 4096 + 1) {}

  void insert(unsigned column) {
    words_[column / 64] |= u64{1} << column % 64;
    u64& summary = summaries_[column / 4096];
    if (summary == 0) used_.push_back(column / 4096);
    summary |= u64{1} << column / 64 % 64;
  }

  /// Empties the set, and calls `visit` for its columns in ascending order.
  template <class Visit>
  void drain(Visit visit) {
    std::ranges::sort(used_);
    for (const unsigned top : used_) {
      for (u64 left = std::exchange(summaries_[top], 0); left != 0; left &= left - 1) {
        const unsigned word = top * 64 + std::countr_zero(left);
        for (u64 bits = std::exchange(words_[word], 0); bits != 0; bits &= bits - 1)
          visit(int(word * 64) + std::countr_zero(bits));
      }
    }
    used_.clear();
  }

 private:
  std::vector<u64> words_, summaries_;
  std::vector<unsigned> used_;
};

struct FactorRows {
  explicit FactorRows(Factor factor)
      : offsets(factor.pattern.axes[0]->groups().offsets->as<int>()),
        members(data_of<int>(factor.pattern.axes[0]->groups().members)),
        columns(factor.pattern.axes[1]->index()->as<int>()),
        values(factor.values) {}

  template <class Visit>
  void each_entry(i64 row, Visit visit) const {
    for (int at = offsets[row], last = offsets[row + 1]; at < last; ++at) {
      const int entry = members != nullptr ? members[at] : at;
      visit(columns[entry], values[entry]);
    }
  }

  const int *offsets, *members, *columns;
  const float* values;
};

}  // namespace

RowProducts multiply_by_rows(Factor left, Factor right, i64 terms) {
  const Device cpu = Device::cpu();
  const FactorRows first(left), second(right);
  ++counters.launches;
  ++counters.map_builds;
  const runtime::Timed timed(cpu, "MultiplyByRows");
  const i64 height = left.pattern.axes[0]->size(), width = right.pattern.axes[1]->size();
  // Each part clears a dense row first, so it should have several times as many terms as that has
  // columns.
  const i64 parts = std::clamp<i64>(terms / (4 * width + 8192), 1, 8 * i64{cpu::thread_count()});
  const auto each_term = [&](i64 row, auto visit) {
    first.each_entry(row, [&](int inner, double a) {
      second.each_entry(inner, [&](int column, double b) { visit(column, a * b); });
    });
  };

  const BufferPtr offsets = runtime::filled(cpu, height + 1, 0);
  int* const starts = offsets->as<int>();
  cpu::parallel_for(parts, [&](i64 part) {
    std::vector<int> last_rows(width, -1);
    for (i64 row = height * part / parts, last = height * (part + 1) / parts; row < last; ++row) {
      int count = 0;
      each_term(row, [&](int column, double) {
        count += std::exchange(last_rows[column], int(row)) != row;
      });
      starts[row + 1] = count;
    }
  });
  std::partial_sum(starts, starts + height + 1, starts);

  const i64 entries = starts[height];
  const BufferPtr columns = runtime::allocate<int>(cpu, entries),
                  values = runtime::allocate<float>(cpu, entries);
  cpu::parallel_for(parts, [&](i64 part) {
    ColumnSet met(width);
    std::vector<double> sums(width);
    const i64 top = height * part / parts;
    int* next_column = columns->as<int>() + starts[top];
    float* next_value = values->as<float>() + starts[top];
    for (i64 row = top, last = height * (part + 1) / parts; row < last; ++row) {
      each_term(row, [&](int column, double term) {
        met.insert(column);
        sums[column] += term;
      });
      met.drain([&](int column) {
        *next_column++ = column;
        *next_value++ = float(std::exchange(sums[column], 0));
      });
    }
  });
  const PatternForm form{.layout = SparseLayout::csr,
                         .entries = entries,
                         .axes = {std::make_shared<MatrixAxis>(entries, Groups{height, offsets}),
                                  std::make_shared<MatrixAxis>(width, entries, columns, false)}};
  return {std::make_shared<MatrixPattern>(form), values};
}

}  // namespace espalier::detail
