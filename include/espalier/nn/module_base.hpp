// The members that every module has.
#pragma once

#include <string>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::nn {

/// A module is a struct that derives from this, declares its parts with `BOOST_HANA_DEFINE_STRUCT`,
/// and has an `operator()`. A part is a `Parameter`, a `Buffer` or a module; or an optional, a
/// variant, a pointer, a tuple, a container or a Hana struct of parts. Copies of a module share all
/// of its state. A parameter or a layer that is a member but no part is an error at run time.
template <class Self>
class ModuleBase : public detail::Mode {
 public:
  using EspalierDetailModule = Self;

  ModuleBase() : Mode(sizeof(Self), &espalier_detail_collect_self) {}

  /// What is shared is listed once, under its first name.
  Named<Parameter> named_parameters() const { return contents().named_parameters(); }
  Named<Buffer> named_buffers() const { return contents().named_buffers(); }
  std::vector<Parameter> parameters() const { return contents().unnamed_parameters(); }
  std::vector<Buffer> buffers() const { return contents().unnamed_buffers(); }

  /// Sets `is_training()`, here and in every module within. A new module is training.
  Self& train(bool training = true) {
    contents().train(training);
    return static_cast<Self&>(*this);
  }
  Self& eval() { return train(false); }

  /// Of every parameter.
  Self& requires_grad_(bool wanted = true) {
    for (const Parameter& parameter : parameters()) parameter.requires_grad_(wanted);
    return static_cast<Self&>(*this);
  }
  void zero_grad() const {
    for (const Parameter& parameter : parameters()) parameter.zero_grad();
  }

  /// In place. Only floating-point tensors change their dtype.
  Self& to(Device device) { return convert(device, {}); }
  Self& to(DType dtype) { return convert({}, dtype); }
  Self& to(Device device, DType dtype) { return convert(device, dtype); }

  /// Every parameter and buffer, under each of its names.
  StateDict state_dict() const { return contents().state_dict(); }
  /// Each tensor is cast and moved to suit the one that it replaces. If any is missing, extra or
  /// misshapen, the error lists them all and the module is left as it was. A tied weight needs only
  /// one of its names, and a batch norm does not need `num_batches_tracked`.
  void load_state_dict(const StateDict& state) { contents().load_state_dict(state); }

  /// Likewise from a safetensors or PyTorch file, an index of shards or a folder: see
  /// `map_checkpoint`.
  void load(const std::string& path) { contents().load(path, {}, AxisOrder::xyz); }
  /// Likewise from another library's checkpoint. Each convolution goes through `import_weight`,
  /// with its own kernel, stride and groups.
  void load(const std::string& path, WeightLayout layout, AxisOrder axes = AxisOrder::xyz) {
    contents().load(path, layout, axes);
  }
  /// The file appears whole or not at all.
  void save(const std::string& path) const { contents().save(path); }

 private:
  static void espalier_detail_collect_self(const TrackedMember& self,
                                           const detail::Collector& collect) {
    collect(static_cast<const Self&>(static_cast<const ModuleBase&>(self)));
  }

  detail::Contents contents() const { return detail::Collector::contents_of(*this); }

  Self& convert(std::optional<Device> device, std::optional<DType> dtype) {
    contents().convert(device, dtype);
    return static_cast<Self&>(*this);
  }
};

}  // namespace espalier::nn
