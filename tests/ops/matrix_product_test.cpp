#include "ops/matrices.hpp"
#include "support/gradients.hpp"

using oracle::Matrix;

TEST_CASE("a matrix's product fuses on both sides", "[matrix][portable]") {
  Samples samples(705);
  const Matrix plain = random_matrix(samples, 48, 36, 0.06);
  // Whole vectors, and then a part of one after several tiles' worth.
  for (const std::int64_t width : {32, 77}) {
    const auto x = samples.dense({36, width}), bias = samples.dense({width});
    const Array want = rectified(oracle::sparse_product(plain, x.plain + 1) * 3 + bias.plain);
    for (const Storage& storage : kStorages) {
      if (width == 32 && storage.by_columns()) continue;
      CAPTURE(storage.layout, width);
      const auto y = es::relu(es::matmul(storage.hold(plain) * 3, x.tensor + 1) + bias.tensor);
      CHECK(agrees(y, want));
      CHECK(warm_launches(y) == 1);
    }
  }
}

TEST_CASE("blocks may be deep, flat or narrow", "[matrix]") {
  Samples samples(709);
  const Matrix plain = random_matrix(samples, 48, 36, 0.03);
  const auto x = samples.dense({36, 16});
  for (const es::BlockSize block : {es::BlockSize{2, 18}, {1, 4}, {4, 1}}) {
    CAPTURE(block.rows, block.columns);
    const SparseMatrix m = Storage{SparseLayout::bsr, block}.hold(plain);
    CHECK(agrees(es::matmul(m, x.tensor), oracle::sparse_product(plain, x.plain)));
  }
}

TEST_CASE("matrices multiply vectors, and from either side", "[matrix]") {
  Samples samples(706);
  const Matrix plain = random_matrix(samples, 24, 18, 0.1);
  const auto vector = samples.dense({18}), rows = samples.dense({2, 3, 24});
  const auto p = samples.dense({24, 6}), q = samples.dense({6, 18});
  for (const Storage& storage : {kStorages[1], kStorages[3]}) {
    CAPTURE(storage.layout);
    const SparseMatrix m = storage.hold(plain);
    CHECK(agrees(es::matmul(m, vector.tensor),
                 oracle::sparse_product(plain, vector.plain.reshaped({18, 1})).reshaped({24})));
    CHECK(agrees(
        es::matmul(rows.tensor, m),
        oracle::dense_product(rows.plain.reshaped({6, 24}), plain.values).reshaped({2, 3, 18})));
    const Matrix scores = storage.widen(plain).with(oracle::dense_product(p.plain, q.plain));
    check_storage(es::sampled_matmul(m, p.tensor, q.tensor), scores, storage);
  }

  const SparseMatrix m = kStorages[1].hold(plain);
  const auto x = samples.dense({18, 6}, es::float16);
  const Matrix rounded = plain.with(twin(plain.values, es::float16).plain);
  CHECK(agrees(es::matmul(m.to(es::float16), x.tensor, Reduction::max),
               oracle::sparse_product(rounded, x.plain, oracle::largest), nearly(es::float16)));
  const Matrix weights = oracle::row_softmax(plain.with(oracle::dense_product(p.plain, q.plain)));
  const SparseMatrix scores = es::sampled_matmul(m, p.tensor, q.tensor);
  CHECK(
      agrees(es::matmul(es::softmax(scores), x.tensor), oracle::sparse_product(weights, x.plain)));
  CHECK(warm_launches(es::matmul(rows.tensor, m)) == 3);
}

TEST_CASE("a dense left factor's row count is not compiled in", "[matrix]") {
  Samples samples(710);
  const Matrix plain = random_matrix(samples, 24, 18, 0.2);
  for (const Storage& storage : {kStorages[1], kStorages[4]}) {
    const SparseMatrix m = storage.hold(plain);
    for (const std::int64_t rows : {5, 6, 7, 2, 16, 17, 64, 300, 2500}) {
      CAPTURE(storage.layout, rows);
      auto x = samples.dense({rows, 24});
      const auto seed = samples.dense({rows, 18});
      es::Tensor y, gradient;
      const es::Stats forward = work_of([&] { y = es::matmul(x.tensor.requires_grad_(), m); });
      const es::Stats backward = work_of([&] { gradient = es::grad(y, x.tensor, seed.tensor)[0]; });
      CHECK(agrees(y, oracle::dense_product(x.plain, plain.values)));
      CHECK(agrees(gradient, oracle::dense_product(seed.plain, flipped(plain.values))));
      if (rows != 5) CHECK(forward.compiles == 0);
      // The backward pass sorts a table, and a GPU's first long sort needs a kernel that merges.
      if (rows != 5) CHECK(backward.compiles <= int(rows == 300));
    }
    CHECK(es::eval(es::matmul(samples.dense({0, 24}).tensor, m)).shape() == es::Shape{0, 18});
  }
}

TEST_CASE("a few rows may hold most entries", "[matrix]") {
  Samples samples(707);
  const Matrix plain = random_matrix(samples, 36, 600, 0.004, 2);
  const auto x = samples.dense({600, 32});
  for (const Storage& storage : {kStorages[1], kStorages[4]}) {
    CAPTURE(storage.layout);
    const auto y = es::matmul(storage.hold(plain), x.tensor);
    CHECK(agrees(y, oracle::sparse_product(plain, x.plain)));
    CHECK(warm_launches(y) == 3);
  }
  const SparseMatrix m = kStorages[2].hold(plain);
  CHECK(agrees(es::eval(es::softmax(m)).to_dense(), oracle::row_softmax(plain).values));
}

TEST_CASE("a product has gradients in its values and its dense operand", "[matrix]") {
  Samples samples(710);
  const Matrix plain = random_matrix(samples, 36, 600, 0.004, 2);
  const auto x = samples.dense({600, 32}), above = samples.dense({36, 32});
  for (const Storage& storage : {kStorages[1], kStorages[4]}) {
    CAPTURE(storage.layout);
    const es::Tensor dense = upload(plain.values).requires_grad_(),
                     input = x.tensor.detach().requires_grad_();
    const es::Tensor y = es::matmul(es::to_sparse(dense, storage.layout, storage.block), input);
    const std::vector<es::Tensor> got = es::grad(y, {dense, input}, above.tensor);
    const Array everywhere = oracle::dense_product(above.plain, flipped(x.plain));
    CHECK(agrees(got[0], storage.widen(plain).with(everywhere).values));
    CHECK(agrees(got[1], oracle::sparse_product(plain.transposed(), above.plain)));
  }
}

TEST_CASE("a graph convolution is one kernel", "[matrix]") {
  Samples samples(708);
  const Matrix plain = random_matrix(samples, 150, 150, 0.05);
  const SparseMatrix m = kStorages[1].hold(plain);
  for (const es::DType dtype : {es::float32, es::float16}) {
    const auto x = samples.dense({150, 32}, dtype), weight = samples.weight({24, 32}, dtype);
    const Matrix rounded = plain.with(twin(plain.values, dtype).plain);
    const auto h = es::matmul(m.to(dtype), x.tensor);
    const auto y = es::relu(es::linear(h, weight.tensor));
    const Array gathered = oracle::sparse_product(rounded, x.plain);
    const Array want = rectified(oracle::dense_product(gathered, flipped(weight.plain)));
    CHECK(agrees(y, want, nearly(dtype, dtype == es::float32 ? 1e-5 : 4e-3)));
    CHECK(warm_launches(y) == 1);
    // What is wanted beside the layer is stored, not folded twice.
    if (dtype == es::float32) CHECK(warm_launches(y, h) == 2);
  }
}

TEST_CASE("a graph with no edges gives gradients of zero", "[matrix]") {
  const es::Tensor weights = upload(Array::zeros({0})).requires_grad_(),
                   x = upload(Array::zeros({2, 2}) + 1).requires_grad_();
  const SparseMatrix m =
      SparseMatrix::coo(upload(Array::zeros({2, 0}), es::int32), weights, {2, 2});
  const SparseMatrix fixed = m.replace(weights.detach());
  const auto gradient = [&](const LazyDense& y, const es::Tensor& input) {
    return es::grad(y, {input}, x.detach()).front();
  };
  const SparseMatrix attended = es::softmax(es::sampled_matmul(fixed, x, x));
  for (const LazyDense& y : {es::matmul(fixed, x), es::matmul(x, fixed), attended.to_dense()}) {
    CHECK(agrees(gradient(y, x), Array::zeros({2, 2}), exactly()));
  }
  CHECK(gradient(es::matmul(m.to(SparseLayout::csc) + m, x.detach()), weights).shape() ==
        es::Shape{0});
}

TEST_CASE("sparse times sparse", "[matrix]") {
  Samples samples(31);
  const oracle::Matrix a = random_matrix(samples, 24, 36, 0.1, 1),
                       b = random_matrix(samples, 36, 30, 0.1, 2);
  const oracle::Matrix want{oracle::dense_product(a.values, b.values),
                            oracle::dense_product(a.stored, b.stored) > 0};
  for (const Storage& storage : {kStorages[0], kStorages[1], kStorages[2]})
    check_storage(es::matmul(storage.hold(a), kStorages[2].hold(b)), want, storage);
  CHECK(agrees(es::matmul(kStorages[3].hold(a), kStorages[4].hold(b)).to_dense(), want.values));
  CHECK_REFUSED(es::matmul(kStorages[0].hold(a), kStorages[0].hold(a)), "matmul", "36", "24");

  CHECK(gradients_agree([&](Samples& drawing) -> std::vector<Outcome> {
    const auto x = drawing.dense({24, 36}), y = drawing.dense({36, 30});
    return {{es::matmul(es::sparse_mask(x.tensor, kStorages[1].hold(a)),
                        es::sparse_mask(y.tensor, kStorages[0].hold(b)))
                 .to_dense(),
             oracle::dense_product(a.with(x.plain).values, b.with(y.plain).values)}};
  }));
}

TEST_CASE("a sparse product's rows may be wide, and its columns come sorted", "[matrix]") {
  Samples samples(32);
  const oracle::Matrix a = random_matrix(samples, 20, 12, 0.3, 1),
                       b = random_matrix(samples, 12, 9000, 0.02);
  const oracle::Matrix want{oracle::dense_product(a.values, b.values),
                            oracle::dense_product(a.stored, b.stored) > 0};
  check_storage(es::matmul(kStorages[1].hold(a), kStorages[0].hold(b)), want, kStorages[1]);
}
