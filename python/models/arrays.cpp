#include "arrays.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include <filesystem>

namespace espalier::models::trellis::python {
namespace {

nb::object numpy(const char* name) { return nb::module_::import_("numpy").attr(name); }

/// The nearest dtype that the library has. Its name is NumPy's too.
DType dtype_for(nb::handle array) {
  const auto name = nb::cast<std::string>(array.attr("dtype").attr("name"));
  for (const DType same : {uint8, int8, int32, float16}) {
    if (name == to_string(same)) return same;
  }
  if (name == "bool") return boolean;
  if (name.starts_with("float")) return float32;
  if (name.starts_with("int") || name.starts_with("uint")) return int64;
  throw Error("an array of numbers is needed, not one of " + name);
}

}  // namespace

Tensor to_tensor(nb::handle value) {
  nb::object source = nb::borrow(value);
  if (nb::hasattr(source, "detach")) {
    source = source.attr("detach")().attr("cpu")();
    if (nb::cast<bool>(source.attr("is_floating_point")())) source = source.attr("float")();
  }
  source = numpy("asarray")(source);
  const DType dtype = dtype_for(source);
  const auto array = nb::cast<nb::ndarray<nb::ro>>(numpy("asarray")(source, to_string(dtype), "C"));
  return Tensor::from_bytes(
      array.data(), std::vector<std::int64_t>(array.shape_ptr(), array.shape_ptr() + array.ndim()),
      dtype);
}

Array to_array(const Tensor& tensor) {
  const Tensor source = tensor.dtype() == bfloat16 ? Tensor(tensor.float32()) : tensor;
  nb::list shape;
  for (const std::int64_t extent : source.shape()) shape.append(extent);
  auto array = nb::cast<Array>(numpy("empty")(shape, to_string(source.dtype())));
  source.copy_bytes_to(array.data());
  return array;
}

Picture to_picture(nb::handle value) {
  if (std::filesystem::path path; nb::try_cast(value, path)) return read_picture(path);
  nb::object source = nb::borrow(value);
  if (nb::hasattr(source, "getbands"))
    source =
        nb::module_::import_("PIL.ImageOps").attr("exif_transpose")(source).attr("convert")("RGBA");
  const Tensor pixels = to_tensor(source);
  const Shape shape = pixels.shape();
  if (pixels.dtype() != uint8 || shape.rank() != 3 || shape[2] < 3 || shape[2] > 4) {
    throw Error("a picture must be uint8 [height, width, 3 or 4], but is " +
                to_string(pixels.dtype()) + ' ' + to_string(shape));
  }
  const std::vector<std::uint8_t> bytes = pixels.to_vector<std::uint8_t>();
  Picture picture{int(shape[1]), int(shape[0])};
  for (std::size_t i = 0; i < picture.pixels.size(); ++i) {
    picture.pixels[i][3] = 255;
    std::copy_n(&bytes[i * shape[2]], shape[2], picture.pixels[i].begin());
  }
  return picture;
}

Array to_array(const Picture& picture) {
  return to_array(
      Tensor::from_bytes(picture.pixels.data(), {picture.height, picture.width, 4}, uint8));
}

}  // namespace espalier::models::trellis::python
