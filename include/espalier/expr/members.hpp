// The ops that are also members. A member hides its namesake from argument-dependent lookup, so
// these are declared ahead of `Methods`. They are defined, and described, in ops/.
#pragma once

#include "espalier/core/dims.hpp"
#include "espalier/core/options.hpp"
#include "espalier/expr/kinds.hpp"
#include "espalier/expr/subscript.hpp"

namespace espalier {

// clang-format off
template <Expression X> auto reshape(X&& x, const Dims& shape);
template <Expression X> auto permute(X&& x, const Dims& order);
template <Expression X> auto index(X&& x, const detail::Subscript& which);
template <Expression X> auto unbind(const X& x, int dim = 0);
template <Expression X> auto to_dense(X&& x, Channels channels = Channels::last);
template <Expression X> auto to_tensor_list(const X& x);
template <Expression X, Expression Feats> auto replace(const X& x, Feats&& feats);
template <Expression X, Expression Feats, Expression Coords>
auto replace(const X& x, Feats&& feats, const Coords& coords);
template <Expression X> auto spatial_coords(const X& x);
template <Expression X> auto drop_finer_scales(X&& x);
template <Expression X> auto reduce(X&& x, Reduction op, const Dims& dims = {}, bool keepdim = false);
template <Expression X> auto std(X&& x, const Dims& dims = {}, bool keepdim = false, int correction = 0);
// clang-format on

}  // namespace espalier
