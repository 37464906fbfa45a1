// Sparse matrices.
#include "case/ops.hpp"

namespace conformance {
namespace {

Value from_coo(const Arguments& args) {
  return Matrix::coo(args[0].as<Dense>(), args[1].as<Dense>(), args.shape(2));
}

Value from_csr(const Arguments& args) {
  return Matrix::csr(args[0].as<Dense>(), args[1].as<Dense>(), args[2].as<Dense>(), args.shape(3));
}

Value to_layout(const Arguments& args) {
  using enum es::SparseLayout;
  static const std::map<std::string, es::SparseLayout> layouts{
      {"coo", coo}, {"csr", csr}, {"csc", csc}, {"bsr", bsr}, {"bsc", bsc}};
  const es::SparseLayout layout = layouts.at(args[1].literal<std::string>());
  const auto convert = [&](auto... block) {
    return args[0].holds<Matrix>() ? args[0].as<Matrix>().to(layout, block...)
                                   : es::to_sparse(args[0].as<Dense>(), layout, block...);
  };
  if (!args.has(2)) return convert();
  const es::Shape block = args.shape(2);
  return convert(es::BlockSize{block[0], block[1]});
}

Value transpose(const Arguments& args) { return args[0].as<Matrix>().t(); }

Value matmul(const Arguments& args) {
  return es::matmul(args[0].as<Matrix>(), args[1].as<Dense>());
}

Value sampled_matmul(const Arguments& args) {
  return es::sampled_matmul(args[0].as<Matrix>(), args[1].as<Dense>(), args[2].as<Dense>());
}

}  // namespace

OpTable matrix_ops() {
  return {{"coo", from_coo},        {"csr", from_csr},  {"to_layout", to_layout},
          {"transpose", transpose}, {"matmul", matmul}, {"sampled_matmul", sampled_matmul}};
}

}  // namespace conformance
