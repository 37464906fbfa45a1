#include "calls/function.hpp"

#include <boost/container/small_vector.hpp>

namespace espalier::detail::python {
namespace {

/// An annotation, with the stub's aliases spelled out.
std::string in_words(std::string annotation) {
  for (const auto& [alias, words] :
       {std::pair{"Size3", "one int or three"},
        {"PySlice", "slice"},
        {"Float3", "one float or three"},
        {"DTypeLike", "bool, uint8, int8, int32, int64, float16, bfloat16 or float32"},
        {"DeviceLike", "'cpu' or 'cuda'"}})
    annotation = replaced(std::move(annotation), alias, words);
  return annotation;
}

/// The arguments of a call in the order of one overload's parameters, or why they do not fit.
class Match {
 public:
  Match(const Overload& overload, std::span<const nb::handle> positional, nb::handle keywords)
      : parameters_(overload.parameters), values_(parameters_.size()) {
    if (place_positional(positional) && place_keywords(keywords)) check();
  }

  bool fits() const { return fault_ == Fault::none; }
  const nb::handle* values() const { return values_.data(); }
  /// How far it came, which tells the overload that the caller most likely meant.
  std::size_t progress() const { return fault_ == Fault::type ? 1 + at_ : 0; }

  std::string complaint() const {
    switch (fault_) {
      case Fault::count: return str("it takes at most ", at_, " positional arguments");
      case Fault::unknown: return str("there is no argument '", text_of(keyword_), "'");
      case Fault::twice: return str("the argument '", parameters_[at_].name, "' is given twice");
      case Fault::missing: return str("the argument '", parameters_[at_].name, "' is missing");
      default:
        return str("'", parameters_[at_].name, "' must be ", in_words(parameters_[at_].annotation),
                   ", not ", describe(values_[at_]));
    }
  }

 private:
  enum class Fault : std::uint8_t { none, count, unknown, twice, missing, type };

  static std::string describe(nb::handle value) {
    constexpr std::size_t kLongest = 60;
    const bool is_plain = nb::isinstance<nb::str>(value) || nb::isinstance<nb::tuple>(value) ||
                          nb::isinstance<nb::list>(value) || nb::isinstance<nb::int_>(value) ||
                          nb::isinstance<nb::float_>(value) ||
                          text_of(value.type().attr("__name__")).ends_with("type");
    const std::string text = is_plain ? nb::repr(value).c_str() : "";
    return is_plain && text.size() <= kLongest ? text : nb::inst_name(value).c_str();
  }

  bool refuse(Fault fault, std::size_t at) {
    fault_ = fault;
    at_ = at;
    return false;
  }

  bool place_positional(std::span<const nb::handle> positional) {
    const auto most = std::size_t(std::ranges::find(parameters_, true, &Parameter::keyword_only) -
                                  parameters_.begin());
    std::ranges::copy(positional.first(std::min(most, positional.size())), values_.begin());
    if (positional.size() <= most) return true;
    if (most == 0 || !parameters_[most - 1].spreads) return refuse(Fault::count, most);
    nb::list spread;
    for (const nb::handle value : positional.subspan(most - 1)) spread.append(value);
    values_[most - 1] = spread_ = spread;
    return true;
  }

  bool place_keywords(nb::handle keywords) {
    if (!keywords) return true;
    for (const auto& [key, value] : nb::borrow<nb::dict>(keywords)) {
      const std::string_view name = nb::borrow<nb::str>(key).c_str();
      const auto found = std::ranges::find_if(parameters_, [&](const Parameter& parameter) {
        return parameter.name == name || (parameter.alias == name && !name.empty());
      });
      const auto at = std::size_t(found - parameters_.begin());
      keyword_ = key;
      if (found == parameters_.end()) return refuse(Fault::unknown, at);
      if (values_[at]) return refuse(Fault::twice, at);
      values_[at] = value;
    }
    return true;
  }

  bool check() {
    for (std::size_t at = 0; at < values_.size(); ++at) {
      if (!values_[at] && !parameters_[at].default_value) return refuse(Fault::missing, at);
    }
    for (std::size_t at = 0; at < values_.size(); ++at) {
      // As in PyTorch, None stands for an argument's default.
      if (!values_[at] || (values_[at].is_none() && parameters_[at].default_value)) {
        values_[at] = parameters_[at].default_value;
      } else if (!parameters_[at].accepts(values_[at])) {
        return refuse(Fault::type, at);
      }
    }
    return true;
  }

  const std::vector<Parameter>& parameters_;
  boost::container::small_vector<nb::handle, 12> values_;
  nb::object spread_;
  nb::handle keyword_;
  Fault fault_ = Fault::none;
  std::size_t at_ = 0;
};

}  // namespace

nb::object Function::operator()(std::span<const nb::handle> positional, nb::handle keywords) const {
  const Overload* closest = &overloads.front();
  std::size_t furthest = 0;
  for (const Overload& overload : overloads) {
    const Match match(overload, positional, keywords);
    if (match.fits()) {
      Call call(autocasts);
      nb::object result = overload.invoke({match.values(), call});
      if (!call.drew_without_seed()) return result;
      Call seeded(autocasts);
      seeded.seed_from(nb::none());
      return overload.invoke({match.values(), seeded});
    }
    if (match.progress() > furthest) {
      furthest = match.progress();
      closest = &overload;
    }
  }
  refuse_type(name, Match(*closest, positional, keywords).complaint());
}

}  // namespace espalier::detail::python
