// A user's whole kernel, with the maths of its target.
#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/custom.hpp"
