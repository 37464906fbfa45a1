// The few classes of row counts that may have different tilings.
//
// A kernel serves any number of rows, but a small launch may need shorter tiles to fill a GPU. Each
// class has one tiling, so a statement compiles at most one kernel for each.
#pragma once

#include <array>

#include "codegen/fusion.hpp"

namespace espalier::detail::templates {

inline constexpr int kRowClasses = 3;
template <class T>
using PerRowClass = std::array<T, kRowClasses>;

/// Each class but the last has fewer rows than this.
inline constexpr PerRowClass<i64> kRowClassEnds{4'096, 65'536, 1'048'576};

constexpr int row_class(i64 rows) {
  return (rows >= kRowClassEnds[0]) + (rows >= kRowClassEnds[1]);
}

/// The class of a kernel's launch. For attention it counts the queries, and not their heads.
inline int row_class(const ir::Program& program, const codegen::Fusion& fusion) {
  const auto* attend = fusion.anchor >= 0 ? program.node(fusion.anchor).as<ir::Attend>() : nullptr;
  const codegen::Fusion::Result& leader = fusion.leader();
  return row_class(program.node(leader.step).size / std::max<i64>(leader.width, 1) /
                   (attend != nullptr ? attend->heads : 1));
}

/// The mean of `cost(rows)` for each row, over row counts that are spread through the class. So it
/// includes the idle part of the last wave that a launch of this class can expect.
template <class Cost>
double mean_cost(int row_class, const Cost& cost) {
  constexpr int kSamples = 8;
  constexpr double kStep = 0.76;
  double total = 0, rows = double(kRowClassEnds[row_class]);
  for (int i = 0; i < kSamples; ++i) {
    rows *= kStep;
    total += cost(i64(rows)) / rows;
  }
  return total / kSamples;
}

template <class Cost>
PerRowClass<double> mean_costs(const Cost& cost) {
  return {mean_cost(0, cost), mean_cost(1, cost), mean_cost(2, cost)};
}

/// An estimate is rough, and another choice costs a compilation. So a class departs from the usual
/// choice only for one that is estimated to take less than this share of its time.
inline constexpr double kWorthChanging = 0.8;

}  // namespace espalier::detail::templates
