// The macros `ESPALIER_VERSION_MAJOR`, `ESPALIER_VERSION_MINOR` and `ESPALIER_VERSION_PATCH` give
// the version of these headers, so that `#if` can test for a feature. `ESPALIER_VERSION` combines
// them in one number: version 1.2.3 is 10203.
#pragma once

#define ESPALIER_VERSION_MAJOR 0
#define ESPALIER_VERSION_MINOR 2
#define ESPALIER_VERSION_PATCH 0

/// One number that grows with each release: 1.2.3 is 10203.
#define ESPALIER_VERSION \
  (ESPALIER_VERSION_MAJOR * 10000 + ESPALIER_VERSION_MINOR * 100 + ESPALIER_VERSION_PATCH)
