// A user's whole kernel, with the maths of its target.
#pragma once

#include "kernels/cpu/math.hpp"
#include "kernels/custom.hpp"
