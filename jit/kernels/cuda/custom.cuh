// The header of a user's custom kernel on a GPU.
#pragma once

#include "kernels/cuda/math.cuh"
#include "kernels/custom.hpp"
