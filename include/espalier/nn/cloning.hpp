// Deep copies of modules.
#pragma once

#include <map>
#include <memory>

namespace espalier::detail {

/// Copies of a module normally share its state. While a `Cloning` exists, a copy that this thread
/// makes of a parameter, a training flag or a held module gets state of its own.
class Cloning {
 public:
  Cloning();
  Cloning(const Cloning&) = delete;
  ~Cloning();

  /// What a copy should hold in place of `state`. `copy()` is called once for each state, so what
  /// was shared within the module stays shared within its clone.
  template <class T, class Copy>
  static std::shared_ptr<T> counterpart(const std::shared_ptr<T>& state, const Copy& copy) {
    Cloning* const scope = active();
    if (scope == nullptr || !state) return state;
    if (!scope->copies_.contains(state)) {
      std::shared_ptr<const void> made = copy();
      if (!made) made = state;
      scope->copies_[state] = scope->copies_[made] = made;
    }
    return std::const_pointer_cast<T>(std::static_pointer_cast<const T>(scope->copies_[state]));
  }

 private:
  static Cloning* active();

  std::map<std::shared_ptr<const void>, std::shared_ptr<const void>> copies_;
  Cloning* outer_;
};

}  // namespace espalier::detail
