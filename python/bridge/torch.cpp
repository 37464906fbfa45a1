#include "bridge/torch.hpp"

namespace espalier::detail::python {
namespace {

/// It is never freed, since objects may outlive the interpreter.
const Torch* found_torch = nullptr;

}  // namespace

const Torch& Torch::required() {
  if (found_torch != nullptr) return *found_torch;
  const nb::handle adapter = nb::module_::import_("espalier._torch").release();
  const auto get = [&](const char* name) { return nb::getattr(adapter, name).release(); };
  found_torch = new Torch{adapter,
                          get("Tensor"),
                          get("to_dlpack"),
                          get("from_dlpack"),
                          get("is_grad_enabled"),
                          get("is_autocasting"),
                          get("top_hooks"),
                          get("get_num_threads"),
                          get("apply"),
                          get("check_mode")};
  return *found_torch;
}

const Torch* Torch::loaded() {
  if (found_torch != nullptr) return found_torch;
  const PyObject* torch = PyDict_GetItem(PyImport_GetModuleDict(), ESPALIER_NAME(torch).ptr());
  return torch != nullptr && torch != Py_None ? &required() : nullptr;
}

bool Torch::is_tensor(nb::handle value) {
  const Torch* torch = loaded();
  return torch != nullptr &&
         PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(torch->tensor_type.ptr()));
}

bool Torch::grad_enabled() {
  const Torch* torch = loaded();
  return torch != nullptr && is_true(torch->is_grad_enabled());
}

nb::object Torch::saving_hook() {
  const nb::handle top_hooks = required().top_hooks;
  const nb::object hooks = top_hooks.is_none() ? nb::none() : top_hooks(false);
  return hooks.is_none() ? hooks : nb::object(hooks[0]);
}

}  // namespace espalier::detail::python
