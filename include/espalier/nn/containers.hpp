// Containers for modules whose types are chosen at run time. They pass `Lazy` values along, so
// kernels still fuse across the modules.
#pragma once

#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "espalier/nn/module_base.hpp"
#include "espalier/tensor/sparse_tensor.hpp"

namespace espalier::nn {

/// Holds any module or function that maps a `Kind` to a `Kind`. A lambda's captures cannot be
/// listed, so a layer that it captures must also be declared as a part of some module.
template <class Kind>
class ModuleOf : public ModuleBase<ModuleOf<Kind>> {
 public:
  template <class M>
  requires(!std::is_same_v<M, ModuleOf> && std::is_invocable_v<const M&, const Lazy<Kind>&>)
      ModuleOf(M module)
      : held_(std::make_shared<const Holder<M>>(std::move(module))) {}
  // There are no move operations, so that `held_` is never null.
  ModuleOf(const ModuleOf& other)
      : ModuleBase<ModuleOf>(other),
        held_(detail::Cloning::counterpart(other.held_, [&] { return other.held_->copy(); })) {}
  ModuleOf& operator=(const ModuleOf&) = default;

  Lazy<Kind> operator()(const Lazy<Kind>& x) const { return held_->forward(x); }

  /// Returns the wrapped module, or null unless its type is exactly `M`.
  template <class M>
  const M* target() const {
    const auto* holder = dynamic_cast<const Holder<M>*>(held_.get());
    return holder != nullptr ? &holder->module : nullptr;
  }

 private:
  friend class detail::Collector;

  struct Interface {
    virtual ~Interface() = default;
    virtual Lazy<Kind> forward(const Lazy<Kind>& x) const = 0;
    virtual void collect(const detail::Collector& collector) const = 0;
    /// Null if the module cannot be copied.
    virtual std::shared_ptr<const Interface> copy() const = 0;
  };

  template <class M>
  struct Holder final : Interface {
    explicit Holder(M held) : module(std::move(held)) {}
    Lazy<Kind> forward(const Lazy<Kind>& x) const override { return module(x); }
    void collect(const detail::Collector& collector) const override { collector(module); }
    std::shared_ptr<const Interface> copy() const override {
      if constexpr (std::is_copy_constructible_v<M>) return std::make_shared<const Holder>(module);
      return nullptr;
    }

    M module;
  };

  void espalier_detail_collect(const detail::Collector& collector) const {
    held_->collect(collector);
  }

  std::shared_ptr<const Interface> held_;
};

/// A vector of modules, which a state dict names by their indices.
template <class M>
struct ModuleListOf : ModuleBase<ModuleListOf<M>>, std::vector<M> {
  using std::vector<M>::vector;
};

/// A vector of modules that are applied in turn.
template <class Kind>
struct SequentialOf : ModuleBase<SequentialOf<Kind>>, std::vector<ModuleOf<Kind>> {
  using std::vector<ModuleOf<Kind>>::vector;

  Lazy<Kind> operator()(Lazy<Kind> x) const {
    for (const ModuleOf<Kind>& module : *this) x = module(x);
    return x;
  }
};

/// `Module`, `ModuleList` and `Sequential` are the containers for modules from one sparse tensor to
/// another.
using Module = ModuleOf<SparseTensor>;
using ModuleList = ModuleListOf<Module>;
using Sequential = SequentialOf<SparseTensor>;

}  // namespace espalier::nn
