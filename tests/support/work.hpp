// Counting the library's work.
#pragma once

#include <cstdint>

#include "espalier/core/stats.hpp"
#include "espalier/expr/eval.hpp"

/// What `action` adds to the counters.
template <class Action>
espalier::Stats work_of(const Action& action) {
  const espalier::Stats before = espalier::stats();
  action();
  const espalier::Stats after = espalier::stats();
  return {after.launches - before.launches, after.compiles - before.compiles,
          after.map_builds - before.map_builds};
}

/// The kernels that evaluation runs once its maps are built and its weights packed.
template <class... Expressions>
std::int64_t warm_launches(const Expressions&... expressions) {
  const auto evaluate = [&] { espalier::eval(expressions...); };
  evaluate();
  return work_of(evaluate).launches;
}
