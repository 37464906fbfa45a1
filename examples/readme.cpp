// The README's example, and with --source the CUDA kernel that it becomes.
#include <espalier/espalier.hpp>
#include <iostream>
#include <string_view>

namespace es = espalier;

int main(int argc, char** argv) {
  const es::Device device = es::default_device();  // CUDA if it is usable, else the CPU
  es::Tensor points = es::rand({1000, 4}, device);
  es::SparseTensor x = es::voxelize(points, {.voxel_size = 0.1f}).voxels;
  es::Tensor weight = es::randn({4, 3, 3, 3, 4}, device), gate = es::ones({4}, device);

  auto h = es::subm_conv(x, weight);            // a tree; nothing has run
  es::SparseTensor y = x + gate * es::silu(h);  // one kernel

  const auto statement = x + gate * es::silu(h);
  if (argc > 1 && std::string_view(argv[1]) == "--source") {
    std::cout << es::source(statement, es::Device::cuda());
  } else {
    std::cout << es::explain(statement) << y << '\n';
  }
}
