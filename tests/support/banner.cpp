// Says which device and driver the tests run on, and refuses to run them on one that is missing.
#include <cstdlib>
#include <iostream>

#include "espalier/core/device.hpp"
#include "espalier/core/error.hpp"
#include "runtime/execute.hpp"
#include "support/prepare.hpp"

bool prepare_tests() {
  // Many tests evaluate one expression twice, to count its kernels or to compare two settings.
  espalier::detail::runtime::remembering_allowed = std::getenv("ESPALIER_TEST_REMEMBER") != nullptr;
  try {
    const espalier::Device device = espalier::default_device();
    std::cout << "Testing on " << device << ": " << espalier::device_name(device) << std::endl;
    return true;
  } catch (const espalier::Error& error) {
    std::cerr << "The tests have no device: " << error.what() << '\n';
    return false;
  }
}
