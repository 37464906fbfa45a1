#include "models/trellis/conditioned_flow.hpp"

namespace espalier::models::trellis {
namespace {

Tensor times_for(const Sparse& x, double t) { return full({x.items()}, 1000 * t, x.device()); }

CoordinateSet twice(const CoordinateSet& tokens) {
  const SparseTensor blank(zeros({tokens.rows(), 1}, tokens.device()), tokens);
  return sparse_cat({blank, blank}).coordinate_set();
}

}  // namespace

ConditionedFlow::ConditionedFlow(const SLatFlowModel& model, const Tensor& cond,
                                 const CoordinateSet& tokens, SparseTensor concat_cond)
    : model_(model), concat_cond_(std::move(concat_cond)), batch_(twice(tokens)) {
  const std::int64_t items = tokens.items(), length = cond.shape()[1];
  const Device device = tokens.device();
  with_ = project(repeat_interleave(cond.to(device), items / cond.shape()[0], 0));
  without_ = project(zeros({items, 1, cond.shape()[2]}, device));
  std::vector<std::int64_t> lengths(items, length);
  lengths.resize(2 * items, 1);
  batch_keys_ = {zeros({items * (length + 1), 1}, device), lengths};
}

ConditionedFlow::Projected ConditionedFlow::project(const Tensor& cond) const {
  const Shape shape = cond.shape();
  const VarLenTensor rows(cond.reshape({-1, shape[2]}), std::vector(shape[0], shape[1]));
  const auto feats_of = []<class Kind>(const Lazy<Kind>& part) -> Dense {
    if constexpr (std::is_same_v<Kind, Tensor>) {
      return part;
    } else {
      return part.feats();
    }
  };
  Projected projected;
  for (const auto& [keys, values] : model_.project(rows)) {
    const auto [k, v] = eval(keys.visit(feats_of), values.visit(feats_of));
    projected.push_back({rows.replace(k), rows.replace(v)});
  }
  return projected;
}

Sparse ConditionedFlow::operator()(const SparseTensor& x, double t, bool conditioned) const {
  std::vector<nn::KeysAndValues> projected;
  for (const auto& [keys, values] : conditioned ? with_ : without_)
    projected.push_back({keys, values});
  return model_(x, times_for(x, t), projected,
                concat_cond_.defined() ? Sparse(concat_cond_) : Sparse());
}

std::array<Sparse, 2> ConditionedFlow::both(const SparseTensor& x, double t) const {
  // A block's keys and values are joined just before it reads them, so they are never all held
  // twice.
  std::vector<nn::KeysAndValues> projected;
  for (std::size_t block = 0; block < with_.size(); ++block) {
    const auto joined = [&](int part) {
      return batch_keys_.replace(cat({with_[block][part].feats(), without_[block][part].feats()}));
    };
    projected.push_back({joined(0), joined(1)});
  }
  const Dense input =
      concat_cond_.defined() ? Dense(cat({x.feats(), concat_cond_.feats()}, 1)) : Dense(x.feats());
  const SparseTensor batch(cat({input, input}), batch_);
  const auto [with, without] =
      chunk<2>(eval(model_(batch, times_for(batch, t), projected).feats()), 0);
  return {x.replace(with), x.replace(without)};
}

std::int64_t ConditionedFlow::batch_bytes() const {
  if (model_.blocks.empty()) return 0;
  // At most, a token holds its residual twice, and either the MLP's hidden layer or its query, key
  // and value before and after their norms.
  const Shape mlp = model_.blocks.front().mlp.mlp.first.weight.shape();
  const std::int64_t for_token = 3 * mlp[1] + std::max(mlp[0], 6 * mlp[1]);
  const std::int64_t for_key = 2 * mlp[1] * (std::ssize(with_) + 1);
  return (batch_.rows() * for_token + batch_keys_.rows() * for_key) *
         std::int64_t(size_of(model_.dtype()));
}

}  // namespace espalier::models::trellis
