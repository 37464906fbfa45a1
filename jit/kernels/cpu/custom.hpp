// The header of a user's custom kernel on the CPU.
#pragma once

#include "kernels/cpu/math.hpp"
#include "kernels/custom.hpp"
