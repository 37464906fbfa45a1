// A flow model with everything that stays the same from one sampling step to the next.
#pragma once

#include "espalier/models/trellis/flow.hpp"

namespace espalier::models::trellis {

/// Guidance compares the condition with features that are all zero. Those give equal keys and equal
/// values, so one such token has the same effect as any number.
class ConditionedFlow {
 public:
  /// `cond` is [1 or items, tokens, channels].
  ConditionedFlow(const SLatFlowModel& model, const Tensor& cond, const CoordinateSet& tokens,
                  SparseTensor concat_cond = {});

  /// These are the sampler's `Velocity` and `Velocities`.
  Sparse operator()(const SparseTensor& x, double t, bool conditioned) const;
  std::array<Sparse, 2> both(const SparseTensor& x, double t) const;

  /// An estimate of the memory that `both` needs, apart from the weights.
  std::int64_t batch_bytes() const;

 private:
  /// Each block's keys and values.
  using Projected = std::vector<std::array<VarLenTensor, 2>>;

  Projected project(const Tensor& cond) const;

  const SLatFlowModel& model_;
  SparseTensor concat_cond_;
  Projected with_, without_;
  /// The items twice over: with the condition, and then without it.
  CoordinateSet batch_;
  VarLenTensor batch_keys_;
};

}  // namespace espalier::models::trellis
