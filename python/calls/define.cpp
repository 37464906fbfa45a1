// Turning the definitions into nanobind's functions, with their signatures.
#include "calls/define.hpp"

#include <list>

#include "calls/function.hpp"
#include "core/memo.hpp"

namespace espalier::detail::python {
namespace {

using Form = Place::Form;

struct Definition {
  Place place;
  Function function;
};

std::list<Definition>& definitions() {
  return never_destroyed([] { return new std::list<Definition>; });
}

Definition* find_definition(const Place& place) {
  const auto found = std::ranges::find_if(definitions(), [&](const Definition& each) {
    return each.place.owner.is(place.owner) && std::string_view(each.place.name) == place.name;
  });
  return found != definitions().end() ? &*found : nullptr;
}

std::string signature_of(std::string_view name, const Overload& overload, Form form, bool spread) {
  const bool has_self = form == Form::method || form == Form::property;
  std::vector<std::string> parts;
  if (has_self || form == Form::constructor) parts.emplace_back("self");
  bool starred = false;
  for (const Parameter& parameter : std::span(overload.parameters).subspan(has_self ? 1 : 0)) {
    if (spread && parameter.spreads) {
      parts.push_back(str("*", parameter.name, ": int"));
      starred = true;
      continue;
    }
    if (parameter.keyword_only && !std::exchange(starred, true)) parts.emplace_back("*");
    // Tensors have a method of that name.
    std::string annotation =
        has_self ? replaced(parameter.annotation, "float", "Real") : parameter.annotation;
    const nb::handle given = parameter.default_value;
    if (given && given.is_none() && annotation.ends_with("Array")) annotation += " | None";
    parts.push_back(
        str(parameter.name, ": ", annotation, given ? str(" = ", nb::repr(given).c_str()) : ""));
  }
  return str("def ", name, "(", join(parts), ") -> ",
             form == Form::constructor ? "None" : overload.returns);
}

nb::object call_with(const Function& function, nb::handle self, const nb::args& args,
                     const nb::kwargs& kwargs) {
  boost::container::small_vector<nb::handle, 8> positional;
  if (self) positional.push_back(self);
  for (const nb::handle value : args) positional.push_back(value);
  return function({positional.data(), positional.size()},
                  kwargs.empty() ? nb::handle() : nb::handle(kwargs));
}

/// Each overload gets a nanobind overload for its signature, though the first takes every call.
void add_to(nb::handle scope, const char* name, const Function& function, const Overload& overload,
            Form form) {
  const std::string signature = signature_of(name, overload, form, false);
  const auto add = [&](const auto& lambda, auto... extra) {
    nb::cpp_function_def(lambda, nb::scope(scope), nb::name(name), nb::sig(signature.c_str()),
                         overload.doc.c_str(), extra...);
    if (std::ranges::none_of(overload.parameters, &Parameter::spreads)) return;
    nb::cpp_function_def(lambda, nb::scope(scope), nb::name(name),
                         nb::sig(signature_of(name, overload, form, true).c_str()),
                         overload.doc.c_str(), extra...);
  };
  const Function* called = &function;
  if (form == Form::method) {
    add([called](nb::handle self, const nb::args& args,
                 const nb::kwargs& kwargs) { return call_with(*called, self, args, kwargs); },
        nb::is_method());
  } else if (form == Form::constructor) {
    add(
        [called](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
          const nb::object made = call_with(*called, {}, args, kwargs);
          if (nb::inst_ready(self) || !nb::isinstance(self, made.type()))
            refuse_type(called->name, "the object has been initialised, or is of another class");
          nb::inst_copy(self, made);
        },
        nb::is_method());
  } else if (form == Form::property) {
    const nb::object getter = nb::cpp_function(
        [called](nb::handle self) {
          return (*called)({&self, 1}, {});
        },
        nb::is_method(), nb::sig(signature.c_str()), overload.doc.c_str());
    nb::setattr(scope, name,
                nb::module_::import_("builtins")
                    .attr("property")(getter, nb::none(), nb::none(), overload.doc));
  } else {
    add([called](const nb::args& args, const nb::kwargs& kwargs) {
      return call_with(*called, {}, args, kwargs);
    });
  }
}

/// Whether an op should also be a method of tensors. Members that are defined apart come first.
bool is_member(const Definition& definition, const Overload& overload) {
  if (overload.parameters.empty() || definition.place.name[0] == '_') return false;
  const Parameter& first = overload.parameters.front();
  return first.name == "input" && first.annotation.find("Tensor") != std::string::npos &&
         first.annotation != "MaskedTensor" &&
         find_definition({nb::type<AnyTensor>(), definition.place.name}) == nullptr;
}

}  // namespace

void add_overload(const Place& place, Overload overload) {
  Definition* definition = find_definition(place);
  if (definition == nullptr) {
    const std::string name =
        place.form == Form::constructor ? text_of(place.owner.attr("__name__")) : place.name;
    definition = &definitions().emplace_back(Definition{place, {name, {}, autocasts(name)}});
  }
  if (!place.owner) adopt_torch_names(place.name, overload.parameters);
  for (const Parameter& parameter : overload.parameters) {
    if (parameter.alias.empty()) continue;
    overload.doc =
        replaced(overload.doc, str("`", parameter.alias, "`"), str("`", parameter.name, "`"));
  }
  definition->function.overloads.push_back(std::move(overload));
}

void publish(nb::module_& module) {
  for (const Definition& definition : definitions()) {
    const auto& [place, function] = definition;
    for (const Overload& overload : function.overloads) {
      add_to(place.owner ? place.owner : module, place.name, function, overload, place.form);
      if (!place.owner && is_member(definition, overload))
        add_to(nb::type<AnyTensor>(), place.name, function, overload, Form::method);
    }
  }
}

nb::object call_op(const char* name, std::initializer_list<nb::handle> arguments) {
  return find_definition(name)->function({arguments.begin(), arguments.size()}, {});
}

}  // namespace espalier::detail::python
