// All that a run needs to resume, as one file.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::optim {

///     const TrainingState state{{"model", model}, {"optimizer", optimizer},
///                               {"generator", es::default_generator()}};
///     if (std::filesystem::exists(path)) state.load(path);
class TrainingState {
 public:
  /// A generator, or anything with `state_dict` and `load_state_dict`, which must outlive this. Its
  /// name, which has no dot, goes before those of its tensors.
  class Part {
   public:
    template <class T>
    Part(std::string name, T& part)
        : name_(std::move(name)),
          read_([&part] { return part.state_dict(); }),
          write_([&part](const nn::StateDict& state) { part.load_state_dict(state); }) {}
    Part(std::string name, Generator& generator);

   private:
    friend class TrainingState;

    std::string name_;
    std::function<nn::StateDict()> read_;
    std::function<void(const nn::StateDict&)> write_;
  };

  TrainingState(std::initializer_list<Part> parts);

  /// As safetensors. The file appears whole or not at all, even if the process is killed.
  void save(const std::string& path) const;
  /// If one part does not fit, all are left as they were.
  void load(const std::string& path) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace espalier::optim
