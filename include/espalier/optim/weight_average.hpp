// Averaging weights over the steps of training.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::optim {

/// Like PyTorch's `AveragedModel`, but it keeps only the averages, in float32, and swaps them into
/// the model on request. With a `decay` it is an exponential moving average; without, a plain mean.
class WeightAverage {
 public:
  /// A guard that gives the parameters their averages, and restores them when it is destroyed.
  class [[nodiscard]] Applied {
   public:
    Applied(const Applied&) = delete;
    Applied& operator=(const Applied&) = delete;
    ~Applied();

   private:
    friend class WeightAverage;
    explicit Applied(const WeightAverage& average);

    std::vector<nn::Parameter> params_;
    std::vector<Lazy<Tensor>> values_;
  };

  explicit WeightAverage(std::vector<nn::Parameter> params, std::optional<float> decay = {});

  /// Adds the parameters' current values to the averages, with one kernel for each parameter. The
  /// first call just copies them.
  void update_parameters();
  /// Returns the number of updates so far.
  std::int64_t n_averaged() const { return n_averaged_; }

  /// Gives the parameters their averages until the returned guard is destroyed.
  Applied applied() const { return Applied(*this); }
  /// Overwrites the parameters with their averages. Before the first update it does nothing.
  void copy_to_parameters() const;

  /// `state_dict` and `load_state_dict` save and restore the averages.
  nn::StateDict state_dict() const;
  void load_state_dict(const nn::StateDict& state);

 private:
  std::vector<nn::Parameter> params_;
  std::optional<float> decay_;
  /// Undefined until the first update.
  std::vector<Tensor> averages_;
  std::int64_t n_averaged_ = 0;
};

}  // namespace espalier::optim
