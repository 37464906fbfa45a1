#include "espalier/optim/weight_average.hpp"

#include "espalier/ops/arithmetic.hpp"
#include "nn/parts.hpp"
#include "optim/parts.hpp"
#include "runtime/devices.hpp"

namespace espalier::optim {
namespace {

constexpr const char* kAverage = "WeightAverage";

std::optional<float> checked_decay(std::optional<float> decay) {
  if (decay && !(*decay >= 0 && *decay <= 1))
    detail::fail(kAverage, "decay must be from 0 to 1, but is ", *decay);
  return decay;
}

void assign_converted(const nn::Parameter& parameter, const Tensor& value) {
  const Tensor flat =
      detail::converted(detail::flattened(value), {parameter.dtype(), parameter.device()});
  parameter.assign(detail::with_shape(flat, parameter.shape()));
}

/// This cannot throw, because `initialize` allocates nothing. A destructor relies on that.
void restore(const std::vector<nn::Parameter>& params, const std::vector<Lazy<Tensor>>& values) {
  for (std::size_t i = 0; i < params.size(); ++i) params[i].initialize(values[i]);
}

}  // namespace

WeightAverage::WeightAverage(std::vector<nn::Parameter> params, std::optional<float> decay)
    : params_(std::move(params)), decay_(checked_decay(decay)), averages_(params_.size()) {
  for (std::size_t i = 0; i < params_.size(); ++i) {
    if (!params_[i].defined() || !is_floating(params_[i].dtype()))
      detail::fail(kAverage, "parameter ", i, " must be defined and floating-point");
  }
}

void WeightAverage::update_parameters() {
  const double share = decay_ && n_averaged_ > 0 ? 1.0 - *decay_ : 1.0 / double(n_averaged_ + 1);
  std::vector<Tensor> next(params_.size());
  detail::ParameterBatch batch;
  for (std::size_t i = 0; i < params_.size(); ++i) {
    detail::runtime::refuse_capture(
        params_[i].device(), "the update of a WeightAverage, which a replay could not advance,");
    const Tensor latest = detail::flattened(params_[i].value());
    const Tensor average = n_averaged_ > 0 ? detail::flattened(averages_[i].to(latest.device()))
                                           : Tensor(zeros(latest.shape(), latest.device()));
    batch.add({average + share * (latest - average)},
              [&next, i](const std::vector<Tensor>& results) { next[i] = results.front(); });
  }
  batch.finish();
  averages_ = std::move(next);
  ++n_averaged_;
}

void WeightAverage::copy_to_parameters() const {
  if (n_averaged_ == 0) return;
  for (std::size_t i = 0; i < params_.size(); ++i) assign_converted(params_[i], averages_[i]);
}

WeightAverage::Applied::Applied(const WeightAverage& average) : params_(average.params_) {
  for (const nn::Parameter& parameter : params_) values_.emplace_back(parameter.value());
  try {
    average.copy_to_parameters();
  } catch (...) {
    restore(params_, values_);
    throw;
  }
}

WeightAverage::Applied::~Applied() { restore(params_, values_); }

nn::StateDict WeightAverage::state_dict() const {
  nn::StateDict state{{"n_averaged", detail::scalar_entry(n_averaged_)},
                      {"exponential", detail::scalar_entry(decay_.has_value())}};
  if (decay_) state["decay"] = detail::scalar_entry(*decay_);
  for (std::size_t i = 0; n_averaged_ > 0 && i < params_.size(); ++i) {
    state[detail::str("averages.", i)] = detail::with_shape(averages_[i], params_[i].shape());
  }
  return state;
}

void WeightAverage::load_state_dict(const nn::StateDict& state) {
  detail::StateReader reader(kAverage, state);
  const std::int64_t count = reader.count("n_averaged");
  std::optional<float> decay = decay_;  // It is kept if the state does not record one.
  if (reader.has("exponential"))
    decay = reader.flag("exponential") ? std::optional(reader.real("decay")) : std::nullopt;
  std::vector<Tensor> averages(params_.size());
  for (std::size_t i = 0; count > 0 && i < params_.size(); ++i) {
    averages[i] =
        reader.take(detail::str("averages.", i), params_[i].shape(), float32, params_[i].device());
  }
  reader.finish();
  decay_ = checked_decay(decay);
  averages_ = std::move(averages);
  n_averaged_ = count;
}

}  // namespace espalier::optim
