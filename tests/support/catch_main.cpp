#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "support/prepare.hpp"

int main(int argc, char** argv) {
  if (prepare_tests != nullptr && !prepare_tests()) return 1;
  return Catch::Session().run(argc, argv);
}
