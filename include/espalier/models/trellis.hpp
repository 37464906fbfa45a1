// TRELLIS.2: from a picture to a textured mesh. Link espalier::models to use it.
#pragma once

#include "espalier/models/trellis/flow.hpp"
#include "espalier/models/trellis/image_encoder.hpp"
#include "espalier/models/trellis/mesh.hpp"
#include "espalier/models/trellis/picture.hpp"
#include "espalier/models/trellis/pipeline.hpp"
#include "espalier/models/trellis/sampler.hpp"
#include "espalier/models/trellis/structure.hpp"
#include "espalier/models/trellis/vae.hpp"
#include "espalier/models/trellis/voxels.hpp"
