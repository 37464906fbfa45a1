// A ConvNeXt block in C++, and what Python needs to call it. Tensors cross as DLPack capsules.
#include <dlpack/dlpack.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <espalier/espalier.hpp>
#include <utility>
#include <vector>

namespace es = espalier;
namespace py = pybind11;

namespace {

/// In the order in which the module passes them.
enum Operand { kFeats, kConv, kConvBias, kGain, kShift, kUp, kUpBias, kDown, kDownBias, kOperands };

es::SparseTensor convnext(const es::CoordinateSet& voxels, const std::vector<es::Tensor>& in) {
  const es::SparseTensor x(in[kFeats], voxels);
  auto h = es::layer_norm(es::subm_conv(x, in[kConv], in[kConvBias]), in[kGain], in[kShift], 1e-6f);
  return x + es::linear(es::silu(es::linear(h, in[kUp], in[kUpBias])), in[kDown], in[kDownBias]);
}

// By DLPack's convention, whoever takes a capsule's tensor renames the capsule.

es::Tensor from_capsule(const py::capsule& capsule) {
  void* const managed = PyCapsule_GetPointer(capsule.ptr(), "dltensor");
  if (managed == nullptr) throw py::error_already_set();
  PyCapsule_SetName(capsule.ptr(), "used_dltensor");
  // PyTorch refuses a backward pass if a saved operand has changed, so that pass needs no copies.
  return es::from_dlpack(static_cast<DLManagedTensor*>(managed),
                         {.version = [] { return 0; }, .version_misses_writes = true});
}

py::capsule to_capsule(const es::Tensor& tensor) {
  const PyCapsule_Destructor free_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    managed->deleter(managed);
  };
  return py::capsule(es::to_dlpack(tensor), "dltensor", free_if_unused);
}

/// A GPU's index, or -1 for the CPU, and PyTorch's current stream there.
using Stream = std::pair<int, std::uintptr_t>;

es::CudaStreamGuard enter(const Stream& stream) {
  const auto& [index, handle] = stream;
  return {index < 0 ? es::Device::cpu() : es::Device::cuda(index), reinterpret_cast<void*>(handle)};
}

es::CoordinateSet set_of(const py::capsule& coords, const Stream& stream) {
  const es::CudaStreamGuard guard = enter(stream);
  return es::CoordinateSet(from_capsule(coords));
}

/// One forward pass, and what its backward pass needs.
class Pass {
 public:
  Pass(const es::CoordinateSet& voxels, const std::vector<py::capsule>& operands,
       const std::vector<bool>& needs_grad, const Stream& stream) {
    if (operands.size() != kOperands || needs_grad.size() != kOperands)
      throw py::value_error("the block takes its features and eight parameters");
    const es::CudaStreamGuard guard = enter(stream);
    std::vector<es::Tensor> in;
    for (int i = 0; i < kOperands; ++i) {
      in.push_back(from_capsule(operands[i]));
      if (needs_grad[i]) leaves_.push_back(in.back().requires_grad_());
    }
    const py::gil_scoped_release others_may_run;
    result_ = convnext(voxels, in);
  }

  py::capsule result(const Stream& stream) const {
    const es::CudaStreamGuard guard = enter(stream);
    return to_capsule(result_.feats());
  }

  /// Of the operands that need one.
  std::vector<py::capsule> gradients(const py::capsule& of_result, const Stream& stream) const {
    const es::CudaStreamGuard guard = enter(stream);
    const es::SparseTensor given(from_capsule(of_result), result_.coordinate_set());
    std::vector<es::Tensor> found;
    {
      const py::gil_scoped_release others_may_run;
      found = es::grad(result_, leaves_, given);
    }
    std::vector<py::capsule> capsules;
    for (const es::Tensor& gradient : found) capsules.push_back(to_capsule(gradient));
    return capsules;
  }

 private:
  std::vector<es::Tensor> leaves_;
  es::SparseTensor result_;
};

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_exception<es::Error>(module, "Error", PyExc_RuntimeError);
  py::class_<es::CoordinateSet>(module, "CoordinateSet").def(py::init(&set_of));
  py::class_<Pass>(module, "Pass")
      .def(py::init<es::CoordinateSet, std::vector<py::capsule>, std::vector<bool>, Stream>())
      .def("result", &Pass::result)
      .def("gradients", &Pass::gradients);
  module.def("stats", [] {
    const es::Stats now = es::stats();
    return py::dict(py::arg("launches") = now.launches, py::arg("map_builds") = now.map_builds);
  });
}
