// espalier-deploy CHECKPOINT: runs the network that python/train.py saved, without Python.
#include <espalier/nn.hpp>
#include <iostream>

namespace es = espalier;
namespace nn = es::nn;
using Sparse = es::Lazy<es::SparseTensor>;

namespace {

constexpr auto mish = es::scalar_op("mish", [](auto x) { return x * es::tanh(es::softplus(x)); });

struct Network : nn::ModuleBase<Network> {
  BOOST_HANA_DEFINE_STRUCT(Network, (nn::SparseConv3d, stem), (nn::SparseConvNeXtBlock3d, block),
                           (nn::Linear, head));

  Network() : stem(3, 16, 3), block(16), head(16, 2) {}

  Sparse operator()(const Sparse& x) const { return head(block(mish(stem(x)))); }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: espalier-deploy CHECKPOINT");
  const es::Device device = es::default_device();
  Network model;
  model.to(device).eval().load(argv[1]);

  const es::Tensor points = es::normalize(es::randn({4000, 3}, device));  // on a sphere
  const es::SparseTensor x = es::voxelize(points, {.voxel_size = 0.1f}).voxels;
  const es::Tensor classes = es::argmax(model(x).feats());
  const std::vector<int> on_host = classes.to_vector<int>();

  const float accuracy = es::mean(classes == (es::select(x.feats(), 1, 2) > 0)).item();
  std::cout << on_host.size() << " voxels, accuracy " << accuracy << '\n';
  return accuracy > 0.95f ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
