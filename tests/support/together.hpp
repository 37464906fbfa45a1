// Checking many expressions with one evaluation.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "espalier/tensor/sparse_tensor.hpp"
#include "oracle/sparse.hpp"
#include "support/compare.hpp"

/// Each distinct kernel is compiled for every target, so tests put many results into few kernels.
class Together {
 public:
  template <es::Expression E>
  void expect(std::string name, const E& expression, oracle::Array want,
              const Precision& precision = nearly()) {
    expressions_.push_back(elements_of(expression));
    answers_.push_back({std::move(name), std::move(want), precision});
  }

  /// Also expects these voxels, in this order, and as many items and the same grid.
  void expect(const std::string& name, const es::Lazy<es::SparseTensor>& expression,
              const oracle::Sparse& want, const Precision& precision = nearly());
  void expect_items(const std::string& name, const es::Lazy<es::VarLenTensor>& expression,
                    const oracle::Sizes& lengths, const oracle::Array& want,
                    const Precision& precision = nearly());

  /// Evaluates them all, and names each one that is wrong.
  Verdict agree() const;

 private:
  struct Answer {
    std::string name;
    oracle::Array values;
    Precision precision;
  };

  std::vector<es::Lazy<es::Tensor>> expressions_;
  std::vector<Answer> answers_;
  /// What is known to be wrong before anything is evaluated.
  std::string faults_;
};
