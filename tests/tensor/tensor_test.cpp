// Dense tensors, shapes and devices.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <sstream>

#include "support/testing.hpp"

TEST_CASE("a shape knows its axes", "[tensor]") {
  const es::Shape shape{2, 3, 5};
  CHECK(shape.rank() == 3);
  CHECK(shape.numel() == 30);
  CHECK(shape[-1] == 5);
  CHECK(shape.slice(1) == es::Shape{3, 5});
  CHECK(shape.slice(0, 1) == es::Shape{2});
  CHECK(shape.with(1, 0).numel() == 0);
  CHECK(shape.join({7}) == es::Shape{2, 3, 5, 7});
  CHECK(es::Shape().numel() == 1);
  CHECK(es::Shape{1 << 20, 1 << 20}.numel() == std::int64_t{1} << 40);
}

TEST_CASE("host values give a tensor its dtype", "[tensor]") {
  const auto check = []<class T>(const std::vector<T>& values, es::DType dtype) {
    CAPTURE(dtype);
    const es::Tensor host(values, {3, 1});
    CHECK(host.device() == es::Device::cpu());
    const es::Tensor moved = host.to(es::default_device());
    CHECK(moved.device() == es::default_device());
    CHECK(moved.dtype() == dtype);
    CHECK(moved.shape() == es::Shape{3, 1});
    CHECK(moved.nbytes() == 3 * size_of(dtype));
    CHECK(moved.to_vector<T>() == values);
    CHECK(moved.cpu().device().is_cpu());
    CHECK(moved.cpu().to_vector<T>() == values);
  };
  check(std::vector<float>{1.5f, -2, 1e-40f}, es::float32);
  check(std::vector<std::int32_t>{INT32_MIN, 0, INT32_MAX}, es::int32);
  check(std::vector<std::int64_t>{INT64_MIN, 0, INT64_MAX}, es::int64);
  check(std::vector<std::int8_t>{-128, 7, 127}, es::int8);
  check(std::vector<std::uint8_t>{0, 7, 255}, es::uint8);
  check(std::vector<bool>{true, false, true}, es::boolean);
}

TEST_CASE("to_vector converts", "[tensor]") {
  const Array values = Array::vector({-2.5, 0, 0.25, 96});
  for (const es::DType dtype : {es::float32, es::float16, es::bfloat16}) {
    CAPTURE(dtype);
    const es::Tensor x = upload(values, dtype);
    CHECK(x.to_vector<double>() == values.values);
    CHECK(x.to_vector<int>() == std::vector{-2, 0, 0, 96});
    CHECK(x.to_vector<bool>() == std::vector{true, false, true, true});
  }
  CHECK(upload(values, es::int32).to_vector<float>() == std::vector<float>{-2, 0, 0, 96});
  CHECK((upload(values) + 1).to_vector<float>() == std::vector<float>{-1.5, 1, 1.25, 97});
}

TEST_CASE("from_bytes copies, from any address", "[tensor]") {
  const std::vector<float> values{1, 2, 3};
  std::vector<std::byte> bytes(1 + sizeof(float) * values.size());
  std::memcpy(&bytes[1], values.data(), bytes.size() - 1);
  const es::Tensor x = es::Tensor::from_bytes(&bytes[1], {3}, es::float32, es::default_device());
  bytes.assign(bytes.size(), std::byte{0});
  CHECK(x.to_vector<float>() == values);
}

TEST_CASE("devices have names", "[tensor]") {
  CHECK(es::Device("cpu") == es::Device::cpu());
  CHECK(es::Device("cuda") == es::Device::cuda(0));
  CHECK(es::Device("cuda:1").index() == 1);
  CHECK(es::Device(to_string(es::Device::cuda(3))) == es::Device::cuda(3));
  CHECK_THAT(es::device_name(es::Device::cpu()), says("CPU"));
}

TEST_CASE("cuda() works, or says why it cannot", "[tensor]") {
  const es::Tensor x(std::vector<float>{1, 2}, {2});
  CHECK(es::cuda_is_available() == es::cuda_unavailable_reason().empty());
  if (es::cuda_is_available()) {
    CHECK(x.cuda().device() == es::Device::cuda());
    CHECK(x.cuda().to_vector<float>() == x.to_vector<float>());
    CHECK_REFUSED(x.cuda(es::cuda_device_count()), std::to_string(es::cuda_device_count()));
    CHECK_REFUSED(x + x.cuda(), "add", "cpu", "cuda");
  } else {
    CHECK_REFUSED(x.cuda(), es::cuda_unavailable_reason());
  }
}

TEST_CASE("printing shows the shape, dtype, device and values", "[tensor]") {
  const es::Tensor x = upload(Array({2, 3}, {1.5, -2, 3, 4, 5, 6.25}), es::float16);
  const std::string device = to_string(es::default_device());
  CHECK(mentions(to_string(x), {to_string(x.shape()), "float16", device, "1.5", "-2", "6.25"}));

  std::ostringstream streamed;
  streamed << x;
  CHECK(streamed.str() == to_string(x));

  CHECK(mentions(to_string(upload(Array::vector({1.5})) + 1), {"2.5"}));
  CHECK(mentions(to_string(upload(7.25)), {"7.25"}));
  CHECK(mentions(to_string(upload(2147483647.0, es::int32)), {"2147483647"}));
  CHECK(mentions(to_string(upload(Array::zeros({0, 3}))), {to_string(es::Shape{0, 3})}));

  const es::SparseTensor sparse(x, upload(oracle::Voxels{{0, 0, 0, 0}, {1, 71, 82, 93}}));
  CHECK(mentions(to_string(sparse), {to_string(sparse.shape()), "float16", device, "6.25"}));
}

TEST_CASE("a large tensor prints only its ends", "[tensor]") {
  Array values = Array::zeros({1000, 100});
  values.values.front() = 11.5;
  values.values[50050] = 22.5;
  values.values.back() = 33.5;
  const std::string text = to_string(upload(values));
  CHECK(mentions(text, {"11.5", "33.5"}));
  CHECK_THAT(text, !says("22.5"));
  CHECK(text.size() < 2000);
}
