// A graph convolution layer (Kipf and Welling) that is one kernel.
#include <cstdint>
#include <espalier/espalier.hpp>
#include <iostream>
#include <vector>

namespace es = espalier;

namespace {

/// A ring, in which each node is joined to itself and to the nodes on either side.
es::SparseMatrix ring(std::int64_t nodes, es::Device device) {
  std::vector<std::int64_t> indices(6 * nodes);
  for (std::int64_t edge = 0; edge < 3 * nodes; ++edge) {
    indices[edge] = edge / 3;
    indices[3 * nodes + edge] = (edge / 3 + edge % 3 + nodes - 1) % nodes;
  }
  return es::SparseMatrix::coo({indices, {2, 3 * nodes}}, es::ones({3 * nodes}, device),
                               {nodes, nodes});
}

}  // namespace

int main() try {
  constexpr std::int64_t kNodes = 1000;
  const es::Device device = es::default_device();

  // Once for each graph: D^-1/2 A D^-1/2.
  const es::SparseMatrix edges = ring(kNodes, device).to(es::SparseLayout::csr);
  const es::Tensor scale = es::rsqrt(es::sum(edges, 1));
  const es::SparseMatrix graph = es::eval(es::unsqueeze(scale, 1) * edges * scale);

  const es::Tensor x = es::ones({kNodes, 32}, device);
  const es::Tensor weight = es::full({64, 32}, 0.25f, device), bias = es::ones({64}, device);

  // The neighbours' sum is the product's prologue, so it never reaches memory.
  const auto layer = es::relu(es::linear(es::matmul(graph, x), weight, bias));
  std::cout << es::explain(layer) << "mean " << es::eval(layer).mean().item() << "\n";
} catch (const es::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
