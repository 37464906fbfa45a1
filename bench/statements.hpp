// The statements that are both timed and counted.
#pragma once

#include <espalier/espalier.hpp>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace bench {

namespace es = espalier;

/// Random operands of one dtype, on the device of one set of voxels.
class Operands {
 public:
  Operands(const es::Tensor& coords, es::DType dtype)
      : coords_(coords), set_(coords), dtype_(dtype) {}

  const es::Tensor& coords() const { return coords_; }
  std::int64_t items() const { return set_.items(); }

  es::DType dtype() const { return dtype_; }

  /// Whether workloads shrink to what the stand-in driver can run in seconds.
  bool small = false;
  int size(int usual, int if_small) const { return small ? if_small : usual; }
  /// A KITTI scan for the backbone; if empty, a made-up one.
  std::string scan;

  /// Uniform in [-bound, bound].
  es::Tensor dense(const es::Shape& shape, float bound = 1);
  es::SparseTensor sparse(int channels) { return {dense({set_.rows(), channels}), set_}; }

  /// Notes a tensor that a peer needs in order to run the same work, and returns it.
  es::Tensor name(const std::string& key, const es::Tensor& tensor) {
    return named_.tensors[key] = tensor;
  }
  es::Safetensors take_named() { return std::exchange(named_, {}); }
  /// The size of all the operands so far. `dense` counts its own, and the others are counted by
  /// whoever makes them.
  void count(const es::Tensor& operand) { *bytes_drawn_ += operand.nbytes(); }
  std::size_t bytes_drawn() const { return *bytes_drawn_; }

  /// From now on, operands are leaves that require gradients, and are listed.
  void require_gradients() { leaves_.emplace(); }
  const std::vector<es::Tensor>& leaves() const { return leaves_.value(); }

 private:
  std::optional<std::vector<es::Tensor>> leaves_;
  es::Tensor coords_;
  es::CoordinateSet set_;
  es::DType dtype_;
  std::mt19937 engine_{1};
  es::Safetensors named_;
  /// Copies share it.
  std::shared_ptr<std::size_t> bytes_drawn_ = std::make_shared<std::size_t>(0);
};

struct Statement {
  /// Builds the tree anew, as a user's code does each time that it runs.
  std::function<es::Lazy<es::SparseTensor>()> build;
  /// The one operand with a row for each voxel. The result has its size.
  es::SparseTensor input;
  /// The per-item and per-channel operands, which stay in a GPU's caches.
  std::vector<es::Tensor> cached;
  /// The weight, if there is one.
  es::Tensor weight;
};

Statement adaln(Operands& random, int channels);
Statement norm_silu(Operands& random, int channels);
Statement down_up(Operands& random, int channels);
Statement conv(Operands& random, int channels);
Statement convnext(Operands& random, int channels);

}  // namespace bench
