// What ptxas makes of the sm_90 templates.
#pragma once

#include "statements.hpp"

namespace bench {

/// Prints a table, and returns whether no kernel spills or has its wgmma serialised.
bool report_wgmma(const es::Tensor& coords);

}  // namespace bench
