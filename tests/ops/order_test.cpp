// Sorting, scanning, searching and counting.
#include "oracle/order.hpp"

#include <cmath>
#include <map>

#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace {

constexpr Precision kPlaces = exactly(es::int64);

/// Few distinct values, so that there are many ties.
Array with_ties(Samples& samples, const oracle::Sizes& shape) {
  return oracle::map([](double v) { return std::floor(v) + 0.; }, samples.array(shape, -6, 6));
}

}  // namespace

TEST_CASE("sort is stable along each axis, in each dtype", "[order][portable]") {
  Samples samples(1);
  const es::DType dtype = GENERATE(es::float32, es::bfloat16, es::int32, es::int64);
  const auto x = twin(with_ties(samples, {5, 70, 3}), dtype);
  for (const int axis : {0, 1, 2}) {
    for (const bool descending : {false, true}) {
      CAPTURE(dtype, axis, descending);
      const auto [values, indices] = es::sort(x.tensor, axis, descending);
      CHECK(agrees(values, along(x.plain, axis, oracle::sorting(descending)), exactly(dtype)));
      CHECK(agrees(indices, along(x.plain, axis, oracle::sorting_places(descending)), kPlaces));
    }
  }
}

TEST_CASE("sort puts NaN last, and counts both zeros as equal", "[order]") {
  const auto x = twin(Array::vector({0., NAN, -0., INFINITY, -NAN, -1e-40, -INFINITY, 0., 3}));
  CHECK(agrees(es::argsort(x.tensor), Array::vector({6, 5, 0, 2, 7, 8, 3, 1, 4}), kPlaces));
  CHECK(
      agrees(es::argsort(x.tensor, 0, true), Array::vector({1, 4, 3, 8, 0, 2, 7, 5, 6}), kPlaces));
  const es::Tensor wide = es::Tensor({INT64_MAX, INT64_MIN, INT64_MAX - 1, std::int64_t{0}}, {4})
                              .to(es::default_device());
  CHECK(agrees(es::argsort(wide), Array::vector({1, 3, 2, 0}), kPlaces));
}

TEST_CASE("long lines are sorted and summed", "[order]") {
  Samples samples(2);
  const auto x = twin(with_ties(samples, {9001}));
  CHECK(agrees(es::argsort(x.tensor), along(x.plain, 0, oracle::sorting_places()), kPlaces));
  CHECK(agrees(es::cumsum(x.tensor, 0), along(x.plain, 0, oracle::running_sum), Precision{}));
}

TEST_CASE("topk keeps the first of a sort", "[order]") {
  Samples samples(3);
  const auto x = twin(with_ties(samples, {GENERATE(6, 2100), 50}));
  for (const std::int64_t k : {0, 3, 50}) {
    for (const bool largest : {true, false}) {
      CAPTURE(k, largest);
      const auto [values, indices] = es::topk(x.tensor, k, -1, largest);
      CHECK(agrees(values, along(x.plain, 1, oracle::sorting(largest), k), exactly()));
      CHECK(agrees(indices, along(x.plain, 1, oracle::sorting_places(largest), k), kPlaces));
    }
  }
}

TEST_CASE("items are sorted and summed apart", "[order][portable]") {
  Samples samples(4);
  const oracle::Sizes lengths{0, 1300, 1, 0, 40};
  const auto x = twin(with_ties(samples, {1341, 2}));
  const es::VarLenTensor items(x.tensor, lengths);
  CHECK(agrees(es::item_sort(items, true).values,
               along_items(x.plain, lengths, oracle::sorting(true)), exactly()));
  CHECK(agrees(es::item_argsort(items), along_items(x.plain, lengths, oracle::sorting_places()),
               kPlaces));
  CHECK(agrees(es::item_cumsum(items), along_items(x.plain, lengths, oracle::running_sum),
               Precision{}));
  CHECK(agrees(es::sort(items).values, along(x.plain, 1, oracle::sorting()), exactly()));
}

TEST_CASE("cumsum widens integers, and rounds half types once", "[order]") {
  Samples samples(5);
  const int axis = GENERATE(0, 1);
  for (const es::DType dtype : {es::boolean, es::int32, es::float16}) {
    const auto x = samples.whole({1500, 3}, dtype);
    CHECK(agrees(es::cumsum(x.tensor, axis), along(x.plain, axis, oracle::running_sum),
                 exactly(dtype == es::float16 ? dtype : es::int64)));
  }
}

TEST_CASE("unique, bincount and nonzero", "[order][portable]") {
  Samples samples(6);
  const auto x = twin(with_ties(samples, {GENERATE(0, 40), 7}) + 6., es::int32);
  std::map<double, double> counts;
  for (const double value : x.plain.values) ++counts[value];
  oracle::Values values, times, bins(14), weights(14), places;
  for (const auto& [value, count] : counts) {
    values.push_back(value);
    times.push_back(bins[std::size_t(value)] = count);
    weights[std::size_t(value)] = value * count;
  }
  const auto place = [&](double v) {
    return double(std::ranges::find(values, v) - values.begin());
  };
  const es::Unique found = es::unique(x.tensor);
  CHECK(agrees(found.values, Array::vector(values), exactly(es::int32)));
  CHECK(agrees(found.counts, Array::vector(times), kPlaces));
  CHECK(agrees(found.inverse, oracle::map(place, x.plain), kPlaces));

  const es::Tensor flat = x.tensor.reshape({x.tensor.numel()});
  CHECK(agrees(es::bincount(flat, {}, 14), Array::vector(bins), kPlaces));
  CHECK(agrees(es::bincount(flat, flat.float32(), 14), Array::vector(weights)));

  for (const std::int64_t at : oracle::nonzero(x.plain > 5.))
    places.insert(places.end(), {std::floor(double(at) / 7), double(at % 7)});
  CHECK(agrees(es::nonzero(x.tensor > 5), {{std::ssize(places) / 2, 2}, places}, kPlaces));
}

TEST_CASE("searchsorted", "[order]") {
  Samples samples(7);
  const auto sorted = twin(along(with_ties(samples, {2, 20}), 1, oracle::sorting()));
  const auto values = twin(with_ties(samples, {2, 30}) * 1.5);
  const bool right = GENERATE(false, true);
  const auto places = [&](bool each_row) {
    Array want = values.plain;
    for (std::int64_t at = 0; at < 60; ++at) {
      const double value = want.values[at];
      want.values[at] =
          double(std::ranges::count_if(sorted.plain.take({each_row ? at / 30 : 0}).values,
                                       [&](double v) { return right ? v <= value : v < value; }));
    }
    return want;
  };
  CHECK(agrees(es::searchsorted(sorted.tensor, values.tensor, right), places(true), kPlaces));
  CHECK(agrees(es::searchsorted(sorted.tensor[0], values.tensor, right), places(false), kPlaces));
}

TEST_CASE("one_hot", "[order]") {
  const es::Tensor labels = upload(Array::vector({2, 0}), es::int64);
  CHECK(agrees(es::one_hot(labels), {{2, 3}, {0, 0, 1, 1, 0, 0}}, kPlaces));
  CHECK(agrees(es::one_hot(labels, 4), {{2, 4}, {0, 0, 1, 0, 1, 0, 0, 0}}, kPlaces));
}

TEST_CASE("the order ops that move values have gradients", "[order]") {
  const oracle::Sizes lengths{4, 0, 2};
  const Array places{{2, 3}, {4, 4, 0, 1, 3, 1}};
  const es::Tensor index = upload(places, es::int64);
  const auto program = [&](Samples& samples) -> std::vector<Outcome> {
    const auto x = samples.dense({6, 5});
    const auto items = es::regroup(x.tensor, lengths);
    Array down = places, across = places;
    for (std::size_t at = 0; at < 6; ++at) {
      down.values[at] = x.plain.values[5 * std::size_t(places.values[at]) + at % 3];
      across.values[at] = x.plain.values[at / 3 * 5 + std::size_t(places.values[at])];
    }
    return {{es::sort(x.tensor, 0).values, along(x.plain, 0, oracle::sorting())},
            {es::topk(x.tensor, 2).values, along(x.plain, 1, oracle::sorting(true), 2)},
            {es::cumsum(x.tensor, 1), along(x.plain, 1, oracle::running_sum)},
            {es::item_sort(items).values, along_items(x.plain, lengths, oracle::sorting())},
            {es::item_cumsum(items), along_items(x.plain, lengths, oracle::running_sum)},
            {es::gather(x.tensor, 0, index), down},
            {es::gather(x.tensor, 1, index), across},
            {es::flip(x.tensor, {0, 1}),
             take(x.plain.take(oracle::steps(5, -1, -1)), 1, oracle::steps(4, -1, -1))}};
  };
  CHECK(values_agree(program));
  CHECK(gradients_agree(program));
}

TEST_CASE("the order ops are lazy, and refuse what has no meaning", "[order]") {
  const es::Tensor x = upload(Array::zeros({3, 4})),
                   labels = upload(Array::vector({1, -2}), es::int64);
  CHECK(work_of([&] { static_cast<void>(es::cumsum(es::sort(x).values, 0)); }).launches == 0);
  CHECK_REFUSED(es::sort(x, 2), "sort", "2");
  CHECK_REFUSED(es::topk(x, 5), "topk", "5");
  CHECK_REFUSED(es::bincount(labels), "bincount", "-2");
  CHECK_REFUSED(es::one_hot(labels, 3), "one_hot", "-2");
  CHECK_REFUSED(es::gather(x[0], 0, labels), "gather", "-2");
  CHECK_REFUSED(es::searchsorted(x, labels), "searchsorted", "[3, 4]");
}
