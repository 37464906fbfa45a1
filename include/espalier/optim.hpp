// Everything in nn.hpp, and the optimisers and other tools for training. See docs/training.md.
#pragma once

#include "espalier/nn.hpp"
#include "espalier/optim/clip.hpp"
#include "espalier/optim/grad_scaler.hpp"
#include "espalier/optim/lr_scheduler.hpp"
#include "espalier/optim/optimizers.hpp"
#include "espalier/optim/training_state.hpp"
#include "espalier/optim/weight_average.hpp"
