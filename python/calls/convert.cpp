#include "calls/convert.hpp"

#include "bridge/torch.hpp"

namespace espalier::detail::python {
namespace {

/// An array's or a NumPy scalar's elements as Python's own lists and numbers.
nb::object plain(nb::handle value) {
  const bool is_builtin = PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) ||
                          PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()) ||
                          value.is_none();
  return !is_builtin && nb::hasattr(value, ESPALIER_NAME(tolist)) ? value.attr("tolist")()
                                                                  : nb::borrow(value);
}

/// Whether it may be read as one number, without reading a large array to find that it is not.
bool is_scalar(nb::handle value) {
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) ||
         nb::getattr(value, ESPALIER_NAME(ndim), nb::none()).equal(nb::int_(0));
}

template <class T>
std::optional<std::vector<T>> list_of(nb::handle given, std::optional<T> (*parse)(nb::handle)) {
  const nb::object value = plain(given);
  std::vector<T> list;
  if (value.is_none()) return list;
  if (const std::optional<T> one = parse(value)) return std::vector{*one};
  if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr())) return {};
  for (const nb::handle element : value) {
    const std::optional<T> next = parse(element);
    if (!next) return {};
    list.push_back(*next);
  }
  return list;
}

}  // namespace

std::optional<i64> integer_of(nb::handle value) {
  if (!is_scalar(value)) return {};
  const nb::object number = plain(value);
  i64 result = 0;
  const bool fits =
      PyLong_Check(number.ptr()) && !PyBool_Check(number.ptr()) && nb::try_cast(number, result);
  return fits ? std::optional(result) : std::nullopt;
}

std::optional<double> real_of(nb::handle value) {
  double result = 0;
  return is_scalar(value) && nb::try_cast(plain(value), result) ? std::optional(result)
                                                                : std::nullopt;
}

std::optional<AnyNumber> number_of(nb::handle value) {
  if (!is_scalar(value)) return {};
  const nb::object number = plain(value);
  if (PyBool_Check(number.ptr())) return is_true(number);
  if (!PyLong_Check(number.ptr())) return real_of(number);
  if (const std::optional<int> narrow = integer_in<int>(number)) return *narrow;
  return integer_of(number);
}

std::optional<std::vector<i64>> integers_of(nb::handle value) { return list_of(value, integer_of); }
std::optional<std::vector<double>> reals_of(nb::handle value) { return list_of(value, real_of); }

std::optional<Int3> int3_of(nb::handle value) {
  const auto list = list_of(value, integer_in<int>);
  if (!list || (list->size() != 1 && list->size() != 3)) return {};
  return Int3(list->front(), (*list)[list->size() / 2], list->back());
}

std::optional<Float3> float3_of(nb::handle value) {
  const auto list = reals_of(value);
  if (!list || (list->size() != 1 && list->size() != 3)) return {};
  return Float3(float(list->front()), float((*list)[list->size() / 2]), float(list->back()));
}

std::optional<DType> dtype_of(nb::handle value) {
  if (as_tensor(value) != nullptr || Torch::is_tensor(value)) return {};
  const std::string text = text_of(value.is_type() ? value.attr("__name__") : value);
  const std::string_view name = std::string_view(text).substr(text.starts_with("torch.") ? 6 : 0);
  if (name == "bool") return boolean;
  for (const DType dtype : {boolean, uint8, int8, int32, int64, float16, bfloat16, float32}) {
    if (name == to_string(dtype)) return dtype;
  }
  return {};
}

std::optional<Device> device_of(nb::handle value) {
  if (as_tensor(value) != nullptr || Torch::is_tensor(value)) return {};
  const std::string name = text_of(value);
  if (name.starts_with("cpu")) return Device::cpu();
  if (name == "cuda" && gpu::has_host()) return gpu::current_device();
  return name.starts_with("cuda") ? std::optional(Device(name)) : std::nullopt;
}

Device Convert<Device>::from(nb::handle value, Call& call) {
  const Device device = value.is_none() ? Device::cpu() : *device_of(value);
  call.use(device);
  return device;
}

nb::object object_for(DType dtype, Library library) {
  if (gives_torch(library)) return nb::module_::import_("torch").attr(name_of(dtype));
  if (dtype == bfloat16) return name_of(dtype);
  return nb::module_::import_("numpy").attr("dtype")(name_of(dtype));
}

nb::object object_for(Device device, Library library) {
  const nb::object name = nb::cast(to_string(device));
  return gives_torch(library) ? nb::module_::import_("torch").attr("device")(name) : name;
}

nb::object Convert<std::vector<i64>>::to(const std::vector<i64>& values, Call&) {
  nb::list list;
  for (const i64 value : values) list.append(value);
  return list;
}

bool Convert<Generator>::accepts(nb::handle value) {
  return value.is_none() || nb::isinstance<Generator>(value) ||
         (Torch::loaded() != nullptr &&
          nb::isinstance(value, Torch::required().adapter.attr("Generator")));
}

Generator& Convert<Generator>::from(nb::handle value, Call& call) {
  if (value.is_none()) return call.generator();
  return nb::isinstance<Generator>(value) ? nb::cast<Generator&>(value) : call.seed_from(value);
}

}  // namespace espalier::detail::python
