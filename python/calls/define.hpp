// Defining Python functions whose arguments are the library's types.
//
//   define("softmax", "Normalises one axis.",
//          [](const AnyOperand& x, int dim) { return …; }, {"input", {"dim", -1}});
//
// Each parameter's `Convert` gives its annotation, its check and its conversion, so one definition
// yields the function, its errors, its docstring and its stub. The lambda runs without the GIL,
// unless its first parameter is the `Call`. Functions of one name are overloads, tried in order.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "calls/call.hpp"

namespace espalier::detail::python {

struct Parameter {
  std::string name, annotation;
  bool (*accepts)(nb::handle);
  /// Null if the argument is required.
  nb::object default_value = {};
  /// Another keyword for it: the C++ name, where that is not PyTorch's.
  std::string alias = {};
  bool keyword_only = false;
  /// Whether its integers may be separate arguments, as in `zeros(3, 4)`.
  bool spreads = false;
};

/// A parameter's name, and perhaps its default.
struct Named {
  Named(const char* its_name) : name(its_name) {}
  Named(const char* its_name, nb::object value) : name(its_name), default_value(std::move(value)) {}
  template <class T>
  requires std::is_arithmetic_v<T> Named(const char* its_name, T value)
      : Named(its_name, nb::cast(value)) {}

  const char* name;
  nb::object default_value;
};

/// A call's arguments, one for each parameter.
struct Arguments {
  nb::handle next() { return *values++; }

  const nb::handle* values;
  Call& call;
};

/// How a type passes between Python and C++. It may have:
///
///   annotation()       Its Python type.
///   accepts(value)     Whether `from` can convert the value.
///   from(value, call)  The C++ value, or one that converts to it.
///   to(value, call)    The Python value of a result.
///   constant(value)    The Python value of a default.
///
/// A struct of options has `declare` and `load` instead, since each field is a parameter.
template <class T>
struct Convert;

struct Overload {
  std::string doc, returns;
  std::vector<Parameter> parameters;
  std::function<nb::object(Arguments)> invoke;
};

/// Where a function goes. A method's first parameter is the object.
struct Place {
  enum class Form : std::uint8_t { function, method, static_method, property, constructor };

  /// An op: a function of the module, and a method of tensors if its first parameter is one.
  Place(const char* its_name) : name(its_name) {}
  Place(nb::handle its_class, const char* its_name, Form its_form = Form::method)
      : owner(its_class), name(its_name), form(its_form) {}

  nb::handle owner;
  const char* name;
  Form form = Form::function;
};

inline Place property(nb::handle owner, const char* name) {
  return {owner, name, Place::Form::property};
}
inline Place static_method(nb::handle owner, const char* name) {
  return {owner, name, Place::Form::static_method};
}
/// Its function returns an object of the class, whose state `self` takes.
inline Place constructor(nb::handle owner) { return {owner, "__init__", Place::Form::constructor}; }

void add_overload(const Place& place, Overload overload);

/// Makes Python functions of all that has been defined.
void publish(nb::module_& module);

/// Calls an op by name, as Python would.
nb::object call_op(const char* name, std::initializer_list<nb::handle> arguments);

template <class T>
void declare_parameter(std::vector<Parameter>& parameters, const Named& named) {
  if constexpr (requires { Convert<T>::declare(parameters); }) {
    Convert<T>::declare(parameters);
  } else {
    parameters.push_back(
        {named.name, Convert<T>::annotation(), &Convert<T>::accepts, named.default_value});
  }
}

template <class T>
decltype(auto) load_argument(Arguments& arguments) {
  if constexpr (requires { Convert<T>::load(arguments); }) {
    return Convert<T>::load(arguments);
  } else {
    return Convert<T>::from(arguments.next(), arguments.call);
  }
}

template <class Result, class... Ts>
struct Invoker {
  static void declare(std::vector<Parameter>& parameters, [[maybe_unused]] const Named* names) {
    (declare_parameter<Bare<Ts>>(parameters, *names++), ...);
  }

  static auto load([[maybe_unused]] Arguments& arguments) {
    // Braces convert the arguments in order.
    return std::tuple<decltype(load_argument<Bare<Ts>>(arguments))...>{
        load_argument<Bare<Ts>>(arguments)...};
  }

  static nb::object invoke(void (*function)(), Arguments arguments) {
    auto loaded = load(arguments);
    Call& call = arguments.call;
    const auto work = [&] {
      return std::apply(reinterpret_cast<Result (*)(Ts...)>(function), loaded);
    };
    if constexpr (std::is_void_v<Result>) {
      call.run(work);
      return nb::none();
    } else {
      return Convert<Result>::to(call.run(work), call);
    }
  }
};

template <class Result, class... Ts>
struct Invoker<Result, Call&, Ts...> : Invoker<Result, Ts...> {
  static nb::object invoke(void (*function)(), Arguments arguments) {
    auto loaded = Invoker<Result, Ts...>::load(arguments);
    Call& call = arguments.call;
    const auto work = [&](auto&... each) {
      return reinterpret_cast<Result (*)(Call&, Ts...)>(function)(call, each...);
    };
    return Convert<Result>::to(std::apply(work, loaded), call);
  }
};

template <class Result, class... Ts>
void define_function(const Place& place, const char* doc, Result (*function)(Ts...),
                     std::initializer_list<Named> names, const char* returns) {
  Overload overload{.doc = doc,
                    .returns = "None",
                    .invoke = std::bind_front(&Invoker<Result, Ts...>::invoke,
                                              reinterpret_cast<void (*)()>(function))};
  if constexpr (!std::is_void_v<Result>)
    overload.returns = returns != nullptr ? returns : Convert<Result>::annotation();
  Invoker<Result, Ts...>::declare(overload.parameters, names.begin());
  add_overload(place, std::move(overload));
}

/// `names` has an entry for each of the lambda's parameters but the `Call`. `returns` is a more
/// exact annotation than the result's C++ type gives.
template <class Lambda>
void define(const Place& place, const char* doc, Lambda lambda,
            std::initializer_list<Named> names = {"self"}, const char* returns = nullptr) {
  define_function(place, doc, +lambda, names, returns);
}

}  // namespace espalier::detail::python
