// PyTorch, as the binding sees it: a few Python functions, which espalier/_torch.py chooses.
#pragma once

#include "bridge/prelude.hpp"

namespace espalier::detail::python {

struct Torch {
  /// Null until the program has imported PyTorch. Espalier never imports it unasked.
  static const Torch* loaded();
  /// Imports PyTorch if need be.
  static const Torch& required();

  static bool is_tensor(nb::handle value);
  /// False without PyTorch.
  static bool grad_enabled();
  /// The innermost hook that packs saved tensors, such as a checkpoint's, or None.
  static nb::object saving_hook();

  /// The module espalier._torch, and those of its attributes that each statement uses.
  nb::handle adapter;
  nb::handle tensor_type, to_dlpack, from_dlpack, is_grad_enabled, is_autocasting, top_hooks,
      get_num_threads, apply, check_mode;
};

/// Whether results of this library are PyTorch's tensors. Those of none are, once it is imported.
inline bool gives_torch(Library library) {
  return library == Library::torch || (library == Library::none && Torch::loaded() != nullptr);
}

}  // namespace espalier::detail::python
