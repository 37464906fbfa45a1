// The types in which a module lists and loads its state.
#pragma once

#include <boost/hana/accessors.hpp>
#include <boost/hana/define_struct.hpp>
#include <boost/hana/unpack.hpp>
#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "espalier/io/weights.hpp"
#include "espalier/nn/parameter.hpp"
#include "espalier/nn/tracked_member.hpp"

namespace espalier {
namespace nn {

/// A list of parameters or buffers with their dotted names, in the order of the module's members.
template <class T>
using Named = std::vector<std::pair<std::string, T>>;

/// A map from dotted names, such as "conv.weight", to tensors.
using StateDict = std::map<std::string, Tensor>;

/// The options of a module's `load` and `load_state_dict`.
struct LoadOptions {
  /// If false, the tensors that fit are loaded, and the others are listed instead of refused.
  bool strict = true;
};

/// The names of the tensors that a load with `strict = false` skipped.
struct SkippedKeys {
  /// The module's tensors that the checkpoint lacks, and the checkpoint's that the module lacks.
  std::vector<std::string> missing_keys, unexpected_keys;
  /// The tensors that both have, but with different shapes, or as integers in one and
  /// floating-point in the other.
  std::vector<std::string> mismatched_keys;
};

struct BatchNorm;
struct SparseConv3d;
struct SparseConvTranspose3d;
struct SparseInverseConv3d;

}  // namespace nn

namespace detail {

/// A module's training flag. Copies of the module share it, as they share its parameters.
class Mode : public TrackedMember {
 public:
  Mode(std::size_t size, CollectModule collect);
  // There are no move operations, so that `training_` is never null.
  Mode(const Mode& other);
  Mode& operator=(const Mode&) = default;

  bool is_training() const { return *training_; }

 private:
  friend class Collector;

  std::shared_ptr<bool> training_;
};

/// What `import_weight` needs to know about a convolution layer.
struct ConvLayer {
  nn::Parameter weight;
  /// Absent for an inverse convolution, which has the stride of the layer that it inverts.
  std::optional<Int3> stride;
  std::int64_t groups;
  bool transposed;
};

/// All the state of a module and its submodules, in declaration order. Anything that is shared is
/// listed under each of its names.
struct Contents {
  nn::Named<nn::Parameter> parameters;
  nn::Named<nn::Buffer> buffers;
  std::vector<std::shared_ptr<bool>> modes;
  nn::Named<ConvLayer> convolutions;
  /// The `num_batches_tracked` buffers of batch norms, which a checkpoint may omit.
  std::vector<nn::Buffer> counters;

  /// The parameters, then the buffers.
  nn::Named<Cell> cells() const;
  nn::Named<nn::Parameter> named_parameters() const;
  nn::Named<nn::Buffer> named_buffers() const;
  std::vector<nn::Parameter> unnamed_parameters() const;
  std::vector<nn::Buffer> unnamed_buffers() const;

  void train(bool training) const;
  /// Throws if this is meant to be a clone of `original`, but shares a tensor with it.
  void check_apart_from(const Contents& original) const;
  void convert(std::optional<Device> device, std::optional<DType> dtype) const;

  nn::StateDict state_dict() const;
  nn::SkippedKeys load_state_dict(const nn::StateDict& state, nn::LoadOptions options) const;
  nn::SkippedKeys load(const std::string& path, std::optional<WeightLayout> layout, AxisOrder axes,
                       nn::LoadOptions options) const;
  void save(const std::string& path) const;
};

/// A visitor that adds each part that it is called on to a `Contents`, under a dotted name.
class Collector {
 public:
  /// Collects the state of `module`. Throws if it holds a parameter or a buffer in a member that is
  /// not declared as a part.
  static Contents contents_of(const Mode& module);

  /// Returns the collector for a member, whose name is this one's followed by `member`.
  Collector operator/(const std::string& member) const;

  template <class T>
  void operator()(const T& part) const {
    if constexpr (std::derived_from<T, Mode>) {
      add(static_cast<const Mode&>(part));
      add_layer(&part);
    }
    if constexpr (std::is_class_v<T> && !std::derived_from<T, Cell>) {
      add_extent(std::addressof(part), sizeof(T));
    }

    if constexpr (std::derived_from<T, Cell>) {
      add(part);
    } else if constexpr (requires { part.espalier_detail_collect(*this); }) {
      part.espalier_detail_collect(*this);
    } else if constexpr (boost::hana::Struct<T>::value) {
      if constexpr (requires { typename T::EspalierDetailModule::hana_accessors_impl; }) {
        static_assert(std::is_same_v<typename T::hana_accessors_impl,
                                     typename T::EspalierDetailModule::hana_accessors_impl>,
                      "a derived module cannot add parts: hold the other module as a part instead");
      }
      boost::hana::unpack(boost::hana::accessors<T>(), [&](const auto&... member) {
        ((*this / boost::hana::first(member).c_str())(boost::hana::second(member)(part)), ...);
      });
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (const auto& [key, element] : part) (*this / key)(element);
    } else if constexpr (requires { part.begin() != part.end(); }) {
      int index = 0;
      for (const auto& element : part) (*this / std::to_string(index++))(element);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      int index = 0;
      std::apply([&](const auto&... each) { ((*this / std::to_string(index++))(each), ...); },
                 part);
    } else if constexpr (requires { part.valueless_by_exception(); }) {
      std::visit(*this, part);
    } else if constexpr (std::is_pointer_v<T> || requires { part.operator->(); }) {
      if (part) (*this)(*part);
    } else {
      // These checks catch state that would otherwise be left out of checkpoints silently.
      static_assert(!std::derived_from<T, Mode> || sizeof(T) == sizeof(Mode),
                    "a module with members lists its parts, if any, in BOOST_HANA_DEFINE_STRUCT");
      static_assert(!Expression<T>, "a module keeps a tensor as an nn::Parameter or an nn::Buffer");
    }
  }

 private:
  struct Search;

  explicit Collector(Search& search) : search_(&search) {}

  void add(const Mode& mode) const;
  void add(const nn::Parameter& parameter) const;
  void add(const nn::Buffer& buffer) const;
  /// Records the layers that checkpoints treat specially. Derived classes match these too.
  void add_layer(const nn::BatchNorm* layer) const;
  void add_layer(const nn::SparseConv3d* layer) const;
  void add_layer(const nn::SparseConvTranspose3d* layer) const;
  void add_layer(const nn::SparseInverseConv3d* layer) const;
  void add_layer(const void* /*any_other*/) const {}
  /// Records an object's address range, which `contents_of` searches for undeclared parameters.
  void add_extent(const void* object, std::size_t size) const;

  Search* search_;
  std::string name_;
};

}  // namespace detail
}  // namespace espalier
