// The oracle and the comparison, against answers worked out without them.
#include <cmath>
#include <cstdint>
#include <cstring>

#include "support/testing.hpp"

namespace {

using Values = std::vector<double>;

std::uint16_t bits(double value, es::DType dtype) {
  std::uint16_t stored = 0;
  std::memcpy(&stored, oracle::encode(value, dtype).data(), sizeof stored);
  return stored;
}

}  // namespace

TEST_CASE("the oracle stores half types as IEEE 754 does", "[oracle]") {
  CHECK(bits(1, es::float16) == 0x3c00);
  CHECK(bits(-0.0, es::float16) == 0x8000);
  CHECK(bits(1. / 3, es::float16) == 0x3555);
  CHECK(bits(65519, es::float16) == 0x7bff);
  CHECK(bits(65520, es::float16) == 0x7c00);
  CHECK(bits(0x1p-24, es::float16) == 0x0001);
  CHECK(bits(0x1p-25, es::float16) == 0x0000);
  CHECK(bits(2049, es::float16) == 0x6800);
  CHECK(bits(2051, es::float16) == 0x6802);
  CHECK(bits(-2, es::bfloat16) == 0xc000);
  CHECK(bits(3.14159265, es::bfloat16) == 0x4049);

  const Array stored = Array::vector({0x1p-24, 0x1p-14, -1.5, 65504});
  CHECK(oracle::decode(oracle::encode(stored, es::float16), {4}, es::float16).values ==
        stored.values);
}

TEST_CASE("the oracle broadcasts, normalises and multiplies", "[oracle]") {
  CHECK((Array({2, 1}, {10, 20}) + Array::vector({1, 2, 3})).values ==
        Values{11, 12, 13, 21, 22, 23});
  CHECK(oracle::layer_norm(Array({2, 2}, {1, 5, 9, 3}), 0).values == Values{-1, 1, 1, -1});
  CHECK(oracle::linear(Array({1, 2}, {1, 10}), Array({2, 2}, {1, 2, 3, 4})).values ==
        Values{21, 43});
}

TEST_CASE("the oracle's convolution is unflipped and stays within an item", "[oracle]") {
  const oracle::Voxels voxels{{0, 0, 0, 0}, {0, 0, 0, 1}, {1, 0, 0, 2}};
  const Array x({3, 1}, {1, 10, 100});
  CHECK(oracle::subm_conv(voxels, x, Array({1, 1, 1, 3, 1}, {1, 2, 3})).values ==
        Values{32, 21, 200});
  CHECK(oracle::subm_conv(voxels, x, Array({1, 1, 1, 2, 1}, {1, 2})).values == Values{2, 21, 200});
}

TEST_CASE("a comparison notices each way of being wrong", "[oracle]") {
  const es::Tensor one = upload(1.0);
  CHECK(agrees(one, 1.00001));
  CHECK_FALSE(agrees(one, 1.0001));
  CHECK_FALSE(agrees(one, 1.0000002, exactly()));
  CHECK_FALSE(agrees(one, 1.0, nearly(es::float16)));
  CHECK_FALSE(agrees(one, Array::vector({1})));
  CHECK_FALSE(agrees(one, NAN));
  CHECK_FALSE(agrees(one, INFINITY));
  CHECK_FALSE(agrees(upload(NAN), 1.0));
  CHECK_FALSE(agrees(upload(0.0), -0.0, exactly()));
  CHECK_FALSE(agrees(upload(1.0, es::float16), 1.0006, nearly(es::float16)));
}
