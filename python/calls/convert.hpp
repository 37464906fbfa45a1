// Conversions of plain values: numbers, sizes, dtypes, devices and choices. See `Convert`.
#pragma once

#include <array>
#include <optional>
#include <variant>

#include "calls/define.hpp"
#include "espalier/core/dims.hpp"
#include "espalier/core/omissible.hpp"

namespace espalier::detail::python {

/// Each of these gives nothing if the value is not of that kind. A one-element tensor or array is
/// an integer or a real, and a vector of them is a list.
std::optional<i64> integer_of(nb::handle value);
std::optional<double> real_of(nb::handle value);
/// One number gives a list of one, and None an empty list.
std::optional<std::vector<i64>> integers_of(nb::handle value);
std::optional<std::vector<double>> reals_of(nb::handle value);
/// These take PyTorch's and NumPy's objects, and names.
std::optional<DType> dtype_of(nb::handle value);
std::optional<Device> device_of(nb::handle value);

/// The `Convert` of a type that `Parse` gives.
template <auto Parse>
struct Parsed {
  static bool accepts(nb::handle value) { return Parse(value).has_value(); }
  static auto from(nb::handle value, Call&) { return *Parse(value); }
};

/// The `to` and `constant` of a type that nanobind converts.
struct Castable {
  template <class T>
  static nb::object constant(T&& value) {
    return nb::cast(std::forward<T>(value));
  }
  template <class T>
  static nb::object to(T&& value, Call&) {
    return nb::cast(std::forward<T>(value));
  }
};

/// The `Convert` of a class that nanobind knows.
template <class T>
struct Bound : Castable {
  static std::string annotation() { return text_of(nb::type<T>().attr("__name__")); }
  static bool accepts(nb::handle value) {
    return nb::isinstance<T>(value) && nb::inst_ready(value);
  }
  static T& from(nb::handle value, Call&) { return nb::cast<T&>(value); }
};

template <>
struct Convert<nb::handle> {
  static std::string annotation() { return "Any"; }
  static bool accepts(nb::handle) { return true; }
  static nb::handle from(nb::handle value, Call&) { return value; }
};

template <>
struct Convert<nb::object> : Castable {
  static std::string annotation() { return "Any"; }
};

template <>
struct Convert<bool> : Castable {
  static std::string annotation() { return "bool"; }
  static bool accepts(nb::handle value) { return nb::isinstance<nb::bool_>(value); }
  static bool from(nb::handle value, Call&) { return is_true(value); }
};

template <class T>
std::optional<T> narrowed(std::optional<i64> value) {
  return value && std::in_range<T>(*value) ? std::optional(T(*value)) : std::nullopt;
}

template <class T>
std::optional<T> integer_in(nb::handle value) {
  return narrowed<T>(integer_of(value));
}

template <std::integral T>
struct Convert<T> : Parsed<integer_in<T>>, Castable {
  static std::string annotation() { return "int"; }
};

template <std::floating_point T>
struct Convert<T> : Castable {
  static std::string annotation() { return "float"; }
  static bool accepts(nb::handle value) { return real_of(value).has_value(); }
  static T from(nb::handle value, Call&) { return T(*real_of(value)); }
  /// A float's default shows as 1e-05, and not with the digits that widening it adds.
  static nb::object constant(T value) { return nb::float_(nb::str(str(value).c_str())); }
};

template <>
struct Convert<std::string> : Castable {
  static std::string annotation() { return "str"; }
  static bool accepts(nb::handle value) { return nb::isinstance<nb::str>(value); }
  static std::string from(nb::handle value, Call&) { return nb::cast<std::string>(value); }
};

template <class T>
struct Convert<std::optional<T>> {
  static std::string annotation() { return Convert<T>::annotation() + " | None"; }
  static bool accepts(nb::handle value) { return value.is_none() || Convert<T>::accepts(value); }
  static std::optional<T> from(nb::handle value, Call& call) {
    return value.is_none() ? std::nullopt : std::optional<T>(Convert<T>::from(value, call));
  }
  static nb::object constant(const std::optional<T>&) { return nb::none(); }
  static nb::object to(const std::optional<T>& value, Call& call) {
    return value ? Convert<T>::to(*value, call) : nb::none();
  }
};

template <class T, class... Parts>
struct Convert<Omissible<T, Parts...>> : Convert<std::optional<T>> {};

/// A list as a tuple; an empty one as None, and one of equal numbers as that number.
template <class List>
nb::object list_constant(const List& list) {
  using Element = std::conditional_t<std::integral<typename List::value_type>, i64, double>;
  nb::list values;
  for (const auto value : list) values.append(Convert<Element>::constant(value));
  if (list.empty()) return nb::none();
  const bool equal = std::ranges::count(list, list.front()) == std::ssize(list);
  return equal ? nb::object(values[0]) : nb::object(nb::tuple(values));
}

template <>
struct Convert<std::vector<i64>> : Parsed<integers_of> {
  static std::string annotation() { return "Sequence[int]"; }
  static nb::object to(const std::vector<i64>& values, Call&);
};

template <>
struct Convert<std::vector<double>> : Parsed<reals_of> {
  static std::string annotation() { return "float | Sequence[float] | None"; }
  static nb::object constant(const std::vector<double>& values) { return list_constant(values); }
};

template <>
struct Convert<Dims> : Parsed<integers_of> {
  static std::string annotation() { return "int | Sequence[int] | None"; }
  static nb::object constant(const Dims& dims) { return list_constant(dims.values()); }
};

template <>
struct Convert<Shape> : Parsed<integers_of> {
  static std::string annotation() { return "int | Sequence[int]"; }
  static nb::object to(const Shape& shape, Call&) { return tuple_of(shape); }
};

std::optional<Int3> int3_of(nb::handle value);
std::optional<Float3> float3_of(nb::handle value);

template <>
struct Convert<Int3> : Parsed<int3_of> {
  static std::string annotation() { return "Size3"; }
  static nb::object constant(Int3 value) {
    return list_constant(std::array{value.x, value.y, value.z});
  }
  static nb::object to(Int3 value, Call&) { return nb::make_tuple(value.x, value.y, value.z); }
};

template <>
struct Convert<Float3> : Parsed<float3_of> {
  static std::string annotation() { return "Float3"; }
  static nb::object constant(Float3 value) {
    return list_constant(std::array{value.x, value.y, value.z});
  }
};

template <>
struct Convert<DType> : Parsed<dtype_of> {
  static std::string annotation() { return "DTypeLike"; }
  static nb::object constant(DType dtype) { return name_of(dtype); }
};

template <>
struct Convert<Device> {
  static std::string annotation() { return "DeviceLike"; }
  static bool accepts(nb::handle value) { return value.is_none() || device_of(value).has_value(); }
  static Device from(nb::handle value, Call& call);
  static nb::object constant(Device) { return nb::none(); }
};

/// A dtype or a device as the library's own object: PyTorch's, or else NumPy's or a name.
nb::object object_for(DType dtype, Library library);
nb::object object_for(Device device, Library library);

/// A number whose type counts.
using AnyNumber = std::variant<bool, int, i64, double>;
std::optional<AnyNumber> number_of(nb::handle value);

template <>
struct Convert<AnyNumber> : Parsed<number_of> {
  static std::string annotation() { return "float"; }
};

/// Python gives an enum as a string. `kAll` lists its `Choice`s, with each value's usual name
/// first.
template <class Enum>
struct Choices;

template <class Enum>
struct Choice {
  std::string_view name;
  Enum value;
};

template <class Enum>
requires std::is_enum_v<Enum> && requires { Choices<Enum>::kAll; }
struct Convert<Enum> {
  static std::string annotation() {
    std::vector<std::string> names;
    for (const auto& choice : Choices<Enum>::kAll) names.push_back(str("'", choice.name, "'"));
    return str("Literal[", join(names), "]");
  }
  static const Choice<Enum>* find(nb::handle value) {
    if (!nb::isinstance<nb::str>(value)) return nullptr;
    const auto* found = std::ranges::find(Choices<Enum>::kAll, nb::borrow<nb::str>(value).c_str(),
                                          &Choice<Enum>::name);
    return found != std::end(Choices<Enum>::kAll) ? found : nullptr;
  }
  static bool accepts(nb::handle value) { return find(value) != nullptr; }
  static Enum from(nb::handle value, Call&) { return find(value)->value; }
  static nb::object constant(Enum value) {
    return nb::cast(
        std::string(std::ranges::find(Choices<Enum>::kAll, value, &Choice<Enum>::value)->name));
  }
  static nb::object to(Enum value, Call&) { return constant(value); }
};

/// None stands for the default generator. PyTorch's generators are taken too.
template <>
struct Convert<Generator> {
  static std::string annotation() { return "Generator | Any"; }
  static bool accepts(nb::handle value);
  static Generator& from(nb::handle value, Call& call);
  static nb::object constant(const Generator&) { return nb::none(); }
};

template <>
struct Convert<Generator*> : Convert<Generator> {
  static Generator* from(nb::handle value, Call& call) {
    return &Convert<Generator>::from(value, call);
  }
  static nb::object constant(const Generator*) { return nb::none(); }
};

}  // namespace espalier::detail::python
