// Everything in espalier.hpp, and the neural network modules.
#pragma once

#include "espalier/espalier.hpp"
#include "espalier/nn/attention.hpp"
#include "espalier/nn/containers.hpp"
#include "espalier/nn/conv.hpp"
#include "espalier/nn/dropout.hpp"
#include "espalier/nn/linear.hpp"
#include "espalier/nn/module_base.hpp"
#include "espalier/nn/norm.hpp"
#include "espalier/nn/parameter.hpp"
#include "espalier/nn/pretrained.hpp"
#include "espalier/nn/residual.hpp"
#include "espalier/nn/transformer.hpp"
