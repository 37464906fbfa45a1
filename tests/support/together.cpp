#include "support/together.hpp"

#include <cstddef>
#include <optional>

#include "espalier/expr/eval.hpp"
#include "support/scene.hpp"

void Together::expect(const std::string& name, const es::Lazy<es::SparseTensor>& expression,
                      const oracle::Sparse& want, const Precision& precision) {
  const Verdict coords =
      tensor_agrees(expression.coords(), oracle::coordinates(want.voxels), exactly(es::int32));
  if (!coords) faults_ += name + ", coordinates: " + coords.fault + '\n';

  const std::optional<es::Int3> grid = expression.coordinate_set().grid();
  if (grid != (want.grid ? std::optional(int3(*want.grid)) : std::nullopt)) {
    faults_ += name + ": its grid is " + (grid ? to_string(*grid) : "missing") + '\n';
  }
  expect_items(name, expression, want.lengths(), want.feats, precision);
}

void Together::expect_items(const std::string& name, const es::Lazy<es::VarLenTensor>& expression,
                            const oracle::Sizes& lengths, const oracle::Array& want,
                            const Precision& precision) {
  if (expression.seqlen() != lengths) faults_ += name + ": its items have other lengths\n";
  expect(name, expression, want, precision);
}

Verdict Together::agree() const {
  if (answers_.empty()) return {"nothing was expected"};
  const std::vector<es::Tensor> results = es::eval(expressions_);
  Verdict all{faults_};
  for (std::size_t i = 0; i < answers_.size(); ++i) {
    const Answer& answer = answers_[i];
    const Verdict one = tensor_agrees(results.at(i), answer.values, answer.precision);
    if (!one) all.fault += answer.name + ": " + one.fault + '\n';
  }
  return all;
}
