// What a test of the library includes.
#pragma once

#include "espalier/espalier.hpp"
#include "oracle/formats.hpp"
#include "oracle/layers.hpp"
#include "oracle/scalars.hpp"
#include "oracle/scales.hpp"
#include "support/catch.hpp"
#include "support/compare.hpp"
#include "support/refusal.hpp"
#include "support/samples.hpp"
#include "support/scene.hpp"
#include "support/together.hpp"
#include "support/work.hpp"

using es::Reduction;
using oracle::Array;
