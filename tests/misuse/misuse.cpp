// Misuse of kinds must not compile. Each branch names a test, and the sentence that its error must
// have. With none selected, this file is the control: the right way to say each, which compiles.
#include <cmath>

#include "espalier/espalier.hpp"
#include "espalier/nn/module_base.hpp"

namespace es = espalier;

void use(const es::Tensor& dense, const es::VarLenTensor& ragged, const es::SparseTensor& sparse) {
#if defined(TENSOR_FROM_SPARSE)  // a Tensor cannot hold a sparse expression
  const es::Tensor y = sparse + 1;
#elif defined(SPARSE_FROM_DENSE)        // a SparseTensor needs coordinates
  const es::SparseTensor y = dense + 1;
#elif defined(LAZY_SPARSE_FROM_VARLEN)  // a SparseTensor needs coordinates
  const es::Lazy<es::SparseTensor> y = ragged + 1;
#elif defined(VARLEN_FROM_DENSE)        // a VarLenTensor needs items
  const es::VarLenTensor y = dense + 1;
#elif defined(LAZY_OF_NUMBER)           // Lazy takes Tensor, VarLenTensor or SparseTensor
  const es::Lazy<float> y;
#elif defined(CONV_OF_DENSE)            // subm_conv was given .* `x` must be sparse
  es::eval(es::subm_conv(dense, dense));
#elif defined(SPARSE_CONV_WEIGHT)       // subm_conv was given .* `weight` must be dense
  es::eval(es::subm_conv(sparse, sparse));
#elif defined(SPARSE_LINEAR_WEIGHT)     // linear was given .* `weight` must be dense
  es::eval(es::linear(sparse, sparse));
#elif defined(SPARSE_BIAS)              // a bias or a gain is a dense tensor
  es::eval(es::linear(sparse, dense, sparse));
#elif defined(PER_ROW_OF_SPARSE)        // per_row was given .* must be dense
  es::eval(sparse * es::per_row(sparse));
#elif defined(PER_BATCH_OF_SPARSE)      // per_batch was given .* must be dense
  es::eval(sparse * es::per_batch(sparse));
#elif defined(VECTOR_OF_SPARSE)         // reads a dense tensor: call it on feats
  sparse.to_vector<float>();
#elif defined(VECTOR_OF_POINTERS)       // converts to a number type
  dense.to_vector<float*>();
#elif defined(FEATS_OF_DENSE)           // needs a sparse or variable-length operand
  dense.feats();
#elif defined(ITEMS_OF_DENSE)           // a dense tensor has no items or rows of its own
  dense.items();
#elif defined(COORDS_OF_VARLEN)         // only a sparse tensor has coordinates
  ragged.coords();
#elif defined(DOWNSAMPLE_OF_VARLEN)     // downsample was given .* `x` must be sparse
  es::eval(es::downsample(ragged));
#elif defined(SPARSE_CAT_OF_VARLEN)     // a SparseTensor needs coordinates
  es::eval(es::sparse_cat(std::tuple{sparse, ragged}));
#elif defined(CAT_OF_NUMBER)            // only tensors and expressions can be joined
  es::eval(es::cat(std::tuple{dense, 1}));
#elif defined(POOL_OF_DENSE)            // global_pool was given .* sparse or variable-length
  es::eval(es::global_pool(dense));
#elif defined(PRUNE_OF_DENSE)           // prune was given .* sparse or variable-length
  es::eval(es::prune(dense, dense));
#elif defined(DENSE_TO_DENSE)           // to_dense was given .* sparse or variable-length
  es::eval(dense.to_dense());
#elif defined(FROM_DENSE_OF_SPARSE)     // from_dense was given .* must be dense
  es::eval(es::from_dense(sparse));
#elif defined(SPARSE_STRIDED_WEIGHT)    // conv was given .* `weight` must be dense
  es::eval(es::conv(sparse, sparse));
#elif defined(MATMUL_BY_SPARSE)         // matmul takes a dense second operand
  es::eval(es::matmul(dense, sparse));
#elif defined(BOOLEAN_SUBSCRIPT)        // a mask is a list of booleans, not one
  es::eval(sparse[true]);
#elif defined(CUSTOM_OP_ARITY)          // takes N operands
  es::eval(es::CustomOp<2>("first", "x")(dense));
#elif defined(ASSIGNED_FEATS)           // tensors are immutable
  sparse.feats() = dense;
#elif defined(TENSOR_AS_CONDITION)      // a tensor is no condition
  if (dense > 0) return;
#elif defined(NORM_OF_SHAPE)            // a norm takes no shape
  es::eval(es::layer_norm(sparse, {32}));
#elif defined(UNLISTED_PARTS)           // lists its parts, if any, in BOOST_HANA_DEFINE_STRUCT
  struct Unlisted : es::nn::ModuleBase<Unlisted> {
    es::nn::Parameter gain;
  };
  Unlisted().parameters();
#elif defined(REASSIGNED_AUTO)          // declare it as es::Lazy
  auto h = es::relu(sparse);
  h = h + sparse;
#elif defined(FUSED_CONV_OF_CONV)       // can never be one kernel
  es::fused(es::subm_conv(es::relu(es::subm_conv(sparse, dense)), dense) + 1);
#elif defined(SCALAR_OP_BRANCH)         // cannot branch on its operands
  es::eval(es::scalar_op("f", [](auto x) {
    if (x > 0) return x;
    return x * 0.1f;
  })(dense));
#elif defined(SCALAR_OP_STD_FUNCTION)   // es::exp in place of std::exp
  es::eval(es::scalar_op("f", [](auto x) { return std::exp(x); })(dense));
#elif defined(SCALAR_OP_CAPTURE)        // captures nothing
  const float slope = dense.item();
  es::scalar_op("f", [slope](auto x) { return x * slope; });
#elif defined(SCALAR_OP_FIVE_OPERANDS)  // one to four auto operands
  es::scalar_op("f", [](auto a, auto, auto, auto, auto) { return a; });
#elif defined(SCALAR_OP_FLOAT_OPERAND)  // hold them as auto
  es::eval(es::scalar_op("f", [](float x) { return x * 2; })(dense));
#elif defined(SCALAR_OP_NO_RETURN)      // must return one value
  es::scalar_op("f", [](auto x) { x = x * 2; });
#elif defined(SCALAR_OP_VARIABLE)       // must be constexpr
  static float slope = 2;
  es::scalar_op("f", [](auto x) { return x * slope; });
#elif defined(SCALAR_OP_DERIVATIVES)    // one derivative for each
  es::scalar_op(
      "f", [](auto x, auto y) { return x * y; }, [](auto, auto y) { return y; });
#elif defined(SCALAR_OP_TOO_LONG)       // about 500 steps
  es::eval(es::scalar_op("f", [](auto x) {
    for (int i = 0; i < 600; ++i) x = es::sin(x);
    return x;
  })(dense));
#elif defined(SCALAR_OP_ARITY)          // as many operands as its lambda
  es::scalar_op("f", [](auto x, auto y) { return x * y; })(dense);
#else
  es::Lazy h = es::relu(sparse);
  h = h + sparse;
  es::fused(es::linear(es::relu(es::subm_conv(sparse, dense)), dense) + 1);
  es::eval(
      es::scalar_op("f", [](auto x, auto y) { return es::where(x > 0, es::exp(x), y); })(dense, 1));
  const es::Tensor feats = (sparse + 1).feats();
  const es::VarLenTensor rows = sparse + 1;
  const es::Lazy<es::SparseTensor> lazy = sparse + dense;
  es::eval(es::subm_conv(lazy, dense), es::linear(rows, dense, dense));
  es::eval(sparse * es::per_row(feats) * es::per_batch(dense));
  sparse.coords().to_vector<float>();
  ragged.items();
  if (es::any(dense > 0).item<bool>()) es::eval(es::layer_norm(sparse.replace(dense), 1e-6));
  es::eval(es::downsample(sparse), es::sparse_cat(std::tuple{sparse, lazy}), sparse[1]);
  es::eval(es::global_pool(ragged), es::prune(ragged, dense), es::from_dense(sparse.to_dense()));
  es::eval(es::conv(sparse, dense), es::matmul(sparse, dense));
  es::eval(es::CustomOp<2>("first", "x")(dense, 1));
#endif
}
