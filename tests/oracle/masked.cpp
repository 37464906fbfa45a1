#include "oracle/masked.hpp"

namespace oracle {
namespace {

/// Each element's place in row-major order. Slicing this tells which elements a slice has.
Array places_in(const Array& x) { return listed(steps(0, product(x.shape))).reshaped(x.shape); }

Indices present_among(const Masked& x, const Values& places) {
  Indices present;
  for (const double place : places) {
    const auto at = static_cast<std::int64_t>(place);
    if (x.mask.values[at] != 0) present.push_back(at);
  }
  return present;
}

Values values_at(const Masked& x, const Indices& places) {
  Values values;
  for (const std::int64_t at : places) values.push_back(x.values.values[at]);
  return values;
}

/// `statistic` gets the places of the elements that are present, if there are any.
Masked of_present(const Masked& x, const Slicing& slicing,
                  const std::function<double(const Indices&)>& statistic) {
  const auto if_any = [&](const Values& places) {
    const Indices present = present_among(x, places);
    return present.empty() ? 0 : statistic(present);
  };
  const auto has_any = [&](const Values& places) {
    return present_among(x, places).empty() ? 0 : 1;
  };
  return {slicing(places_in(x.values), if_any), slicing(places_in(x.values), has_any)};
}

Masked softmax_of_slices(const Masked& x, const Slicing& slicing) {
  Array y = x.values;
  of_present(x, slicing, [&](const Indices& present) {
    const Array shares = softmax(Array::vector(values_at(x, present)), 0);
    for (std::size_t i = 0; i < present.size(); ++i) y.values[present[i]] = shares.values[i];
    return 0;
  });
  return {y, x.mask};
}

Slicing along_last(const Masked& x) { return along_axes({std::ssize(x.values.shape) - 1}); }

}  // namespace

Masked::Masked(const Array& all, const Array& given)
    : mask(given + Array::zeros(all.shape)), values(where(mask, all, 0)) {}

Slicing along_axes(const Indices& axes) {
  return [=](const Array& x, const Statistic& statistic) { return reduce(x, axes, statistic); };
}

Slicing along_items(const Sizes& lengths, const Indices& axes) {
  return [=](const Array& x, const Statistic& statistic) {
    return reduce_groups(x, items_of(lengths), statistic, axes);
  };
}

Masked reduce(const Masked& x, const Slicing& slicing, const Statistic& statistic) {
  return of_present(x, slicing,
                    [&](const Indices& present) { return statistic(values_at(x, present)); });
}

Masked place_of(const Masked& x, Reduction op) {
  return of_present(x, along_last(x), [&](const Indices& present) {
    const auto best = static_cast<std::size_t>(place_of(op)(values_at(x, present)));
    return static_cast<double>(present[best] % x.values.shape.back());
  });
}

Masked softmax(const Masked& x) { return softmax_of_slices(x, along_last(x)); }

Masked item_softmax(const Masked& x, const Sizes& lengths) {
  return softmax_of_slices(x, along_items(lengths));
}

}  // namespace oracle
