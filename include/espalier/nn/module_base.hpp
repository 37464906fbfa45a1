// The members that every module has.
#pragma once

#include <string>
#include <vector>

#include "espalier/nn/reflection.hpp"

namespace espalier::nn {

/// The base of every module. A module is a struct that derives from this, declares its parts with
/// `BOOST_HANA_DEFINE_STRUCT`, and has an `operator()`. It also inherits `is_training()`.
///
/// Copies of a module share its parameters, buffers and training mode. Threads may run one module
/// together while none of them changes it. The members below throw if the module holds a parameter
/// or a buffer that is not declared as a part.
template <class Self>
class ModuleBase : public detail::Mode {
 public:
  using EspalierDetailModule = Self;

  ModuleBase() : Mode(sizeof(Self), &espalier_detail_collect_self) {}

  /// `named_parameters`, `named_buffers`, `parameters` and `buffers` list the state of this module
  /// and its submodules, in the order of their members. A shared tensor is listed once, under its
  /// first name.
  Named<Parameter> named_parameters() const { return contents().named_parameters(); }
  Named<Buffer> named_buffers() const { return contents().named_buffers(); }
  std::vector<Parameter> parameters() const { return contents().unnamed_parameters(); }
  std::vector<Buffer> buffers() const { return contents().unnamed_buffers(); }

  /// `train` sets `is_training()` on this module and all its submodules, and `eval` clears it. A
  /// new module is in training mode.
  Self& train(bool training = true) {
    contents().train(training);
    return static_cast<Self&>(*this);
  }
  Self& eval() { return train(false); }

  /// Sets whether every parameter of this module and its submodules requires gradients.
  Self& requires_grad_(bool wanted = true) {
    for (const Parameter& parameter : parameters()) parameter.requires_grad_(wanted);
    return static_cast<Self&>(*this);
  }
  /// Makes the gradient of every parameter undefined.
  void zero_grad() const {
    for (const Parameter& parameter : parameters()) parameter.zero_grad();
  }

  /// Moves or casts all parameters and buffers in place. Only floating-point ones change dtype.
  /// Inputs are not cast to match, so a float16 `Linear` of float32 rows gives float32.
  Self& to(Device device) { return convert(device, {}); }
  Self& to(DType dtype) { return convert({}, dtype); }
  Self& to(Device device, DType dtype) { return convert(device, dtype); }

  /// Returns a copy with parameters, buffers and training flags of its own, and no gradients, as
  /// for a teacher network. Tied weights stay tied to each other. Throws if a part is held by a
  /// pointer, which the copy would share.
  Self clone() const {
    Self copy = [&] {
      const detail::Cloning cloning;
      return Self(static_cast<const Self&>(*this));
    }();
    static_cast<const ModuleBase&>(copy).contents().check_apart_from(contents());
    return copy;
  }

  /// Returns every parameter and buffer by name. A shared one appears under each of its names.
  StateDict state_dict() const { return contents().state_dict(); }
  /// Replaces the parameters and buffers by the tensors in `state`, each cast and moved to match
  /// the one that it replaces. If any is missing, extra or of the wrong shape, the error lists them
  /// all and the module is unchanged. A tied weight needs only one of its names, and a batch norm
  /// does not need `num_batches_tracked`.
  SkippedKeys load_state_dict(const StateDict& state, LoadOptions options = {}) {
    return contents().load_state_dict(state, options);
  }

  /// Like `load_state_dict`, but reads a safetensors or PyTorch file, an index of shards or a
  /// folder: see `map_checkpoint`.
  SkippedKeys load(const std::string& path, LoadOptions options = {}) {
    return contents().load(path, {}, AxisOrder::xyz, options);
  }
  /// Loads another library's checkpoint. Each convolution's weight is converted by `import_weight`,
  /// with that layer's kernel size, stride and groups.
  SkippedKeys load(const std::string& path, WeightLayout layout, AxisOrder axes = AxisOrder::xyz,
                   LoadOptions options = {}) {
    return contents().load(path, layout, axes, options);
  }
  /// Writes the state dict to a safetensors file, atomically.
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
