// The version of these headers. These are macros, so that `#if` can test for a later feature.
#pragma once

#define ESPALIER_VERSION_MAJOR 0
#define ESPALIER_VERSION_MINOR 1
#define ESPALIER_VERSION_PATCH 0

/// One number that grows with each release: 1.2.3 is 10203.
#define ESPALIER_VERSION \
  (ESPALIER_VERSION_MAJOR * 10000 + ESPALIER_VERSION_MINOR * 100 + ESPALIER_VERSION_PATCH)
