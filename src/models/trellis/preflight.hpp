// Checking a run's files and settings, so that it does not fail after its long stages.
#pragma once

#include "espalier/models/trellis/flow.hpp"
#include "models/trellis/stages.hpp"

namespace espalier::models::trellis {

/// Each function checks what one stage reads, and that it fits the stages that were checked before.
class Preflight {
 public:
  /// `items` is 0 if the condition decides it.
  Preflight(const ModelFolder& folder, const Stages& stages, const Condition& condition,
            const RunOptions& options, std::int64_t items);

  void structure(Tier tier);
  void shape_flow(Tier tier);
  void texture_flow(Tier tier);
  /// These two return the number of the VAE's subdivisions.
  int shape_decoder();
  int shape_encoder();
  void texture_decoder(int subdivisions);

  /// The tiers whose features the flows read.
  const std::vector<Tier>& tiers() const { return tiers_; }
  /// The width of those features.
  std::int64_t cond_channels() const { return channels_.at("the features"); }

 private:
  template <class Model>
  Model model(const std::string& name) const;
  void flow(const std::string& name, const SLatFlowModel& model, const std::string& sampler,
            Tier tier);
  void latent(const std::string& kind, const std::string& model, std::int64_t channels);
  /// Throws unless every source gives `what` the same number of channels.
  void agree(const std::string& what, const std::string& source, std::int64_t channels);

  const ModelFolder& folder_;
  const Stages& stages_;
  const Condition& condition_;
  std::int64_t items_;
  std::vector<Tier> tiers_;
  std::map<std::string, std::int64_t> channels_;
  std::map<std::string, std::string> sources_;
};

}  // namespace espalier::models::trellis
