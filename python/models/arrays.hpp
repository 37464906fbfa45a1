// Copying between Python's arrays and the models' tensors and pictures.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "espalier/models/trellis.hpp"

namespace espalier::models::trellis::python {

namespace nb = nanobind;

/// A result. Its annotation in the stubs is a NumPy array.
using Array = nb::ndarray<nb::numpy>;

/// Takes whatever `numpy.asarray` takes, and PyTorch's tensors on any device.
Tensor to_tensor(nb::handle value);
/// bfloat16 becomes float32.
Array to_array(const Tensor& tensor);

/// Takes a path, one of Pillow's images, or bytes [height, width, 3 or 4].
Picture to_picture(nb::handle value);
Array to_array(const Picture& picture);

}  // namespace espalier::models::trellis::python
