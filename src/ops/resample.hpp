// Resampling a dense tensor one axis at a time, which is how it is pooled, resized and padded.
#pragma once

#include <vector>

#include "ops/rule.hpp"

namespace espalier::detail {

/// How each entry of a new axis follows from those of the old one.
struct AxisFilter {
  enum class Kind : std::uint8_t { copy, sum, largest };

  void add(i64 source, double weight = 1) {
    sources.push_back(int(source));
    weights.push_back(float(weight));
  }
  /// Ends an entry, which has the terms that were added since the last.
  void end_entry() { offsets.push_back(int(sources.size())); }
  i64 size() const { return std::ssize(offsets) - 1; }

  int axis;
  Kind kind;
  std::vector<int> offsets{0}, sources = {};
  std::vector<float> weights = {};
};

/// Applies the filters, from the last to the first. Only copies take integers.
RulePtr resampled(std::string_view op, const Type& x, std::vector<AxisFilter> filters);

}  // namespace espalier::detail
