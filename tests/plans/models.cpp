#include "models.hpp"

#include <algorithm>
#include <espalier/optim.hpp>

#include "demo/network.hpp"
#include "espalier/models/trellis/flow.hpp"
#include "espalier/models/trellis/vae.hpp"
#include "matrices.hpp"
#include "networks.hpp"
#include "segment/minkunet.hpp"
#include "vae/model.hpp"

namespace plans {
namespace {

namespace trellis = espalier::models::trellis;

using bench::Job;
using bench::Operands;
using bench::Results;

Job demo_network(Operands& random) {
  const demo::Network network(demo::random_parameters(), es::Device::cpu());
  const es::SparseTensor x = random.sparse(demo::kInputs)[0];
  return [=]() -> Results { return {network.fused(x).feats()}; };
}

Job graph_conv(Operands& random) {
  const es::SparseMatrix graph = bench::neighbor_graph(random);
  return [graph, x = random.sparse(32).feats(), weight = random.dense({64, 32}),
          bias = random.dense({64})]() -> Results {
    return {es::relu(es::linear(es::matmul(graph, x), weight, bias))};
  };
}

template <class Model, class Loss>
Job training(Model model, es::DType dtype, Loss loss) {
  model.to(dtype).requires_grad_();
  return [=]() -> Results {
    es::eval(loss(model)).backward();
    return {};
  };
}

Job minkunet(Operands& random) {
  return training(segment::MinkUNet(3, 16, 4), random.dtype(),
                  [x = random.sparse(3)](const auto& model) { return es::mean(model(x).feats()); });
}

Job small_vae(Operands& random) {
  const es::SparseTensor masks = es::spatial2channel(es::ones_like(random.sparse(1)));
  return training(vae::Autoencoder(), random.dtype(),
                  [masks](const auto& model) { return model.loss(masks); });
}

trellis::Config published(const std::string& name) {
  return trellis::Config::read(CONFIGS "/" + name + ".json")["args"];
}

Job trellis_encoder(Operands& random) {
  trellis::FlexiDualGridVaeEncoder model(published("shape_encoder"));
  model.convert_to(random.dtype());
  const es::SparseTensor x = random.sparse(6).float32();
  return [=]() -> Results { return {model.posterior(x).mean.feats()}; };
}

/// With its ends, and two blocks in place of thirty.
Job trellis_flow(Operands& random) {
  trellis::SLatFlowModel model(published("shape_flow"));
  model.blocks.erase(model.blocks.begin() + 2, model.blocks.end());
  model.convert_to(random.dtype());
  const es::SparseTensor x = random.sparse(model.in_channels).float32();
  const es::Tensor t = random.dense({random.items()}).float32();
  const es::Tensor cond = random.dense({random.items(), 9, model.cond_channels}).float32();
  return [=]() -> Results { return {model(x, t, cond).feats()}; };
}

Job flow_training(Operands& random) {
  const es::SparseTensor x = random.sparse(256);
  const es::Tensor mod = random.dense({random.items(), 6 * 256});
  const es::Tensor context = random.dense({random.items(), 9, 1024});
  return training(bench::flow_block(2), random.dtype(),
                  [=](const auto& block) { return es::mean(block(x, mod, context).feats()); });
}

}  // namespace

std::vector<bench::Workload> models() {
  std::vector<bench::Workload> all = bench::workloads();
  std::ranges::copy(bench::large_workloads(), std::back_inserter(all));
  // These have the kernels of a namesake.
  std::erase_if(all, [](const bench::Workload& each) { return each.name == "flow16384"; });
  all.insert(all.end(),
             {{"demo", "the demo's network", demo_network},
              {"graph_conv", "relu(linear(matmul(graph, x)))", graph_conv},
              {"minkunet", "the segmentation example, with its gradients", minkunet},
              {"vae", "the VAE example, with its gradients", small_vae},
              {"trellis_encoder", "TRELLIS.2's shape encoder", trellis_encoder},
              {"trellis_flow", "TRELLIS.2's shape flow, with two blocks", trellis_flow},
              {"flow_train", "a flow block of 2 heads, with its gradients", flow_training}});
  return all;
}

}  // namespace plans
