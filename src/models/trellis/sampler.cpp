#include "espalier/models/trellis/sampler.hpp"

namespace espalier::models::trellis {
namespace {

Sparse guided(const FlowEulerSampler& sampler, const FlowEulerSampler::Velocity& model,
              const FlowEulerSampler::Velocities& both, const SparseTensor& x, double t) {
  const auto [from, to] = sampler.guidance_interval;
  const double strength = from <= t && t <= to ? sampler.guidance_strength : 1;
  if (strength == 0 || strength == 1) return model(x, t, strength == 1);

  // Separate passes are evaluated in turn, so that they never hold their activations at once.
  const auto [with, without] =
      both ? both(x, t) : std::array<Sparse, 2>{eval(model(x, t, true)), eval(model(x, t, false))};
  Sparse velocity = strength * with + (1 - strength) * without;
  if (sampler.guidance_rescale <= 0) return velocity;

  // Each velocity implies a clean sample. Rescale the guided sample, per item, part of the way
  // towards the standard deviation of the conditioned one.
  const double kept = 1 - sampler.sigma_min, sigma = sampler.sigma_min + kept * t;
  const Sparse clean = kept * x - sigma * velocity;
  const Tensor ratio =
      espalier::std(kept * x - sigma * with, 1, true) / espalier::std(clean, 1, true);
  const double share = sampler.guidance_rescale;
  return (kept * x - clean * (share * ratio + (1 - share))) / sigma;
}

}  // namespace

FlowEulerSampler FlowEulerSampler::from_config(const Config& config) {
  const bool is_guided = config.choice("name", {"FlowEulerGuidanceIntervalSampler",
                                                "FlowEulerCfgSampler", "FlowEulerSampler"}) < 2;
  const Config params = config["params"].allow(
      {"steps", "rescale_t", "guidance_strength", "guidance_rescale", "guidance_interval"});
  FlowEulerSampler sampler{.sigma_min = config["args"].get<double>("sigma_min")};
  sampler.steps = params.get("steps", sampler.steps);
  sampler.rescale_t = params.get("rescale_t", sampler.rescale_t);
  sampler.guidance_strength =
      is_guided ? params.get("guidance_strength", sampler.guidance_strength) : 1;
  sampler.guidance_rescale = params.get("guidance_rescale", sampler.guidance_rescale);
  if (params.has("guidance_interval")) {
    const std::vector<Config> ends = params["guidance_interval"].list(2);
    sampler.guidance_interval = {ends[0].as<double>(), ends[1].as<double>()};
  }
  return sampler;
}

// The times round as in NumPy's linspace, because one can fall exactly on an end of
// `guidance_interval`.
std::vector<double> FlowEulerSampler::times() const {
  if (steps < 1) throw Error("sampler: steps must be positive, not " + std::to_string(steps));
  if (!(rescale_t > 0)) throw Error("sampler: rescale_t must be positive");
  std::vector<double> warped(steps + std::size_t{1}, 0.);
  for (int i = 0; i < steps; ++i) {
    const double elapsed = i * (1. / steps), even = 1 - elapsed;
    const double stretch = (rescale_t - 1) * even;
    warped[i] = rescale_t * even / (1 + stretch);
  }
  return warped;
}

SparseTensor FlowEulerSampler::sample(const Velocity& model, SparseTensor noise,
                                      const std::function<void(int)>& on_step,
                                      const Velocities& both) const {
  const std::vector<double> t = times();
  SparseTensor x = std::move(noise);
  for (int i = 0; i < steps; ++i) {
    x = x - (t[i] - t[i + 1]) * guided(*this, model, both, x, t[i]);
    if (on_step) on_step(i + 1);
  }
  return x;
}

}  // namespace espalier::models::trellis
