#include "matrices.hpp"

namespace bench {
namespace {

class Entries {
 public:
  explicit Entries(std::int64_t side) : side_(side) {}

  void add(std::int64_t row, std::int64_t column) {
    rows_.push_back(row);
    columns_.push_back(column);
  }

  /// At a column that follows from the entry's number.
  void scatter(std::int64_t row, std::int64_t count) {
    constexpr std::int64_t kPrime = 2147483647, kFactor = 48271;
    for (std::int64_t entry = std::ssize(rows_), last = entry + count; entry < last; ++entry) {
      add(row, entry * entry % kPrime * kFactor % kPrime % side_);
    }
  }

  es::SparseMatrix csr(Operands& random) const {
    std::vector<std::int64_t> both = rows_;
    both.insert(both.end(), columns_.begin(), columns_.end());
    const std::int64_t count = std::ssize(rows_);
    return es::SparseMatrix::coo({both, {2, count}}, random.dense({count}), {side_, side_})
        .to(es::SparseLayout::csr);
  }

 private:
  std::int64_t side_;
  std::vector<std::int64_t> rows_, columns_;
};

}  // namespace

es::SparseMatrix neighbor_graph(Operands& random) {
  const es::NeighborMap map = es::CoordinateSet(random.coords()).neighbor_map(3);
  const std::vector<int> sources = map.sources.to_vector<int>(), rows = map.rows.to_vector<int>();
  Entries entries(std::ssize(rows));
  for (std::size_t at = 0; at < sources.size(); ++at) {
    if (sources[at] >= 0) entries.add(rows[at % rows.size()], sources[at]);
  }
  return entries.csr(random);
}

es::SparseMatrix power_law_graph(Operands& random) {
  const std::int64_t side = random.coords().shape()[0];
  Entries entries(side);
  for (std::int64_t row = 0; row < side; ++row) entries.scatter(row, side / (row + 1));
  return entries.csr(random);
}

es::SparseMatrix blocked_matrix(Operands& random) {
  constexpr std::int64_t kBlock = 16;
  const std::int64_t side = random.coords().shape()[0] / 256 + 1;
  Entries entries(side);
  for (std::int64_t row = 0; row < side; ++row) entries.scatter(row, 16);
  const es::SparseMatrix blocks = entries.csr(random);
  return es::SparseMatrix::bsr(blocks.crow_indices(), blocks.col_indices(),
                               random.dense({blocks.nnz(), kBlock, kBlock}),
                               {side * kBlock, side * kBlock});
}

}  // namespace bench
