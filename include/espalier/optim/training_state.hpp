// Saving everything that a training run needs to resume in one file.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::optim {

/// Saves and loads several named objects together:
///
///     const TrainingState state{{"model", model}, {"optimizer", optimizer},
///                               {"generator", es::default_generator()}};
///     if (std::filesystem::exists(path)) state.load(path);
class TrainingState {
 public:
  /// Refers to a generator, or to any object with `state_dict` and `load_state_dict`. The object
  /// must outlive the `TrainingState`. `name` prefixes its tensors' names, and may not have a dot.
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

  /// Writes a safetensors file. The write is atomic, even if the process is killed.
  void save(const std::string& path) const;
  /// Restores every part. If the file does not match one of them, all are left unchanged.
  void load(const std::string& path) const;

 private:
  std::vector<Part> parts_;
};

}  // namespace espalier::optim
