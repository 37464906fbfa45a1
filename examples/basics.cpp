// The basics, on eight voxels in three items.
#include <espalier/espalier.hpp>
#include <iostream>
#include <vector>

namespace es = espalier;

int main() {
  // Construct. Each voxel is (item, x, y, z), and has a row of features.
  const es::Tensor coords(std::vector<int>{0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0,   // item 0
                                           1, 2, 2, 2, 1, 0, 1, 2,               // item 1
                                           2, 0, 0, 1, 2, 1, 1, 1, 2, 2, 0, 0},  // item 2
                          {8, 4});
  const es::Tensor feats = es::arange(16).reshape({8, 2}).float32();
  const es::SparseTensor x(feats, coords);

  // Print.
  std::cout << x << "\n\n";

  // Densify: [items, X, Y, Z, channels], with zeros where there is no voxel.
  const es::Tensor dense = x.to_dense();
  std::cout << "dense: " << dense.shape() << ", of which " << (dense != 0).sum().item<int>()
            << " are not zero\n";

  // Concatenate items, or channels. Neither copies anything until it is assigned.
  const es::SparseTensor longer = es::sparse_cat({x, x * 2});
  const es::SparseTensor wider = es::sparse_cat({x, -x}, 1);
  std::cout << "longer: " << longer.shape() << "\nwider: " << wider.shape() << "\n\n";

  // Index. What is picked is numbered from item 0 again.
  std::cout << "item 4 of the longer: " << longer[4] << '\n';
  std::cout << "items 2 and 0: " << x[{2, 0}].shape() << '\n';
  std::cout << "all but the first: " << x[es::Slice{1}].shape() << "\n\n";

  // Move to the GPU, if there is one. There, all of this statement is one kernel.
  const es::SparseTensor there = x.to(es::default_device());
  const es::SparseTensor y = es::sparse_cat({there + 1, there * there}, 1)[-1];
  std::cout << "on " << es::device_name(y.device()) << ": " << y << '\n';
}
