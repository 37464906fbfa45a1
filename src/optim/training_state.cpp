#include "espalier/optim/training_state.hpp"

#include "io/format_version.hpp"
#include "optim/parts.hpp"

namespace espalier::optim {

using detail::fail;

TrainingState::Part::Part(std::string name, Generator& generator)
    : name_(std::move(name)),
      read_([&generator] {
        return nn::StateDict{{"state", detail::scalar_entry(std::int64_t(generator.state()))}};
      }),
      write_([&generator](const nn::StateDict& state) {
        detail::StateReader reader("Generator", state);
        const Tensor bits = reader.take("state", {}, int64);
        reader.finish();
        generator.manual_seed(std::uint64_t(bits.item<std::int64_t>()));
      }) {}

TrainingState::TrainingState(std::initializer_list<Part> parts) {
  for (const Part& part : parts) {
    if (part.name_.find('.') != std::string::npos)
      fail("TrainingState", "the name '", part.name_, "' has a dot");
    for (const Part& earlier : parts_) {
      if (earlier.name_ == part.name_)
        fail("TrainingState", "two parts are named '", part.name_, '\'');
    }
    parts_.push_back(part);
  }
}

void TrainingState::save(const std::string& path) const {
  Safetensors file;
  for (const Part& part : parts_) {
    for (const auto& [name, tensor] : part.read_()) file.tensors[part.name_ + '.' + name] = tensor;
  }
  detail::save_versioned(path, std::move(file));
}

void TrainingState::load(const std::string& path) const {
  const Safetensors file = load_safetensors(path);
  detail::check_format_version(path, file);
  std::map<std::string, nn::StateDict> states;
  for (const Part& part : parts_) states[part.name_] = {};
  for (const auto& [name, tensor] : file.tensors) {
    const std::size_t dot = name.find('.');
    const auto owner = states.find(name.substr(0, dot));
    if (owner == states.end() || dot == std::string::npos)
      fail("load", '\'', path, "' has the tensor '", name, "', which is in no part of this state");
    owner->second[name.substr(dot + 1)] = tensor;
  }

  std::vector<nn::StateDict> before;
  before.reserve(parts_.size());
  for (const Part& part : parts_) before.push_back(part.read_());
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    try {
      parts_[i].write_(states[parts_[i].name_]);
    } catch (const std::exception& error) {
      for (std::size_t j = 0; j <= i; ++j) parts_[j].write_(before[j]);
      if (dynamic_cast<const OutOfMemoryError*>(&error) != nullptr ||
          dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
        throw;  // The file is not at fault.
      }
      fail("load", "in '", path, "', the part '", parts_[i].name_, "': ", error.what());
    }
  }
}

}  // namespace espalier::optim
