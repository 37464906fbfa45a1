// The scheduler and the emitter on every form of relation and of column map, in any nesting.
#include "jit/graphs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "espalier/ops/arithmetic.hpp"
#include "espalier/ops/cast.hpp"
#include "runtime/devices.hpp"
#include "runtime/execute.hpp"
#include "support/catch.hpp"

namespace ir_test {

namespace detail = espalier::detail;
namespace ir = detail::ir;
namespace ops = detail::scalar_ops;
using espalier::float32;
using ir::AffineMap;

namespace {

/// The source of each index, or -1.
std::vector<i64> expand(const AffineMap& strided) {
  std::vector<i64> sources{strided.offset};
  std::vector<bool> present{true};
  for (const ir::Dim& dim : strided.dims) {
    std::vector<i64> next;
    std::vector<bool> next_present;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (i64 value = 0; value < dim.size; ++value) {
        next.push_back(sources[i] + value * dim.stride);
        next_present.push_back(present[i] && value >= dim.first && value < dim.last);
      }
    }
    sources = next;
    present = next_present;
  }
  for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = present[i] ? sources[i] : -1;
  return sources;
}

ir::RelationPtr listed(ir::Relation::Kind kind, const ir::Tables& tables) {
  const ir::RelationForm form{.kind = kind, .partial = !tables.offsets, .listed = true};
  return std::make_shared<ir::Relation>(form, [=] { return tables; });
}

detail::Value combine(const detail::ScalarOp& op, const detail::Value& x, detail::Source y) {
  return ir::map(op, {float32, float32, x->size}, x, std::move(y));
}

}  // namespace

Known Graphs::leaf(i64 rows, i64 width) {
  std::vector<float> elements(rows * width);
  if (between(0, 5) == 0 && elements.size() < 512) {
    std::iota(elements.begin(), elements.end(), 0.f);
    const i64 size = rows * width;
    return {ir::map(ops::copy, {float32, float32, size}, ir::positions(size)), elements, width};
  }
  for (float& element : elements) element = static_cast<float>(between(-4, 4));
  return {ir::input(detail::runtime::upload(device_, elements), float32, rows * width), elements,
          width};
}

Known Graphs::reshaped(Known x) {
  const i64 size = std::ssize(x.elements);
  for (x.width = std::min<i64>(size, i64{1} << between(0, 7)); size % x.width != 0;) --x.width;
  return x;
}

Known Graphs::mixed(const Known& x) {
  Known other = leaf(x.rows(), x.width);
  for (std::size_t i = 0; i < x.elements.size(); ++i) other.elements[i] += x.elements[i] + 1;
  other.value = combine(ops::add, combine(ops::add, other.value, x.value), 1.0);
  return other;
}

AffineMap Graphs::strided(i64 size) {
  const i64 unit = std::gcd(size, i64{1} << between(0, 4)), groups = size / unit;
  const i64 skipped = between(0, groups - 1), before = between(0, 2), after = between(0, 2);
  if (size % 2 == 0 && between(0, 6) == 0) return {{{size / 2, 2}, {2, -1}}, 1};
  switch (between(0, 5)) {
    case 0: return {{{size - skipped * unit, 1}}, skipped * unit};
    case 1:
      return {{{before + groups + after, unit, before, before + groups}, {unit, 1}},
              -before * unit};
    case 2: return {{{groups, unit}, {unit + after, 1, 0, unit}}};
    case 3: return {{{groups, unit}, {size > 64 ? 2 : 16, 0}}};
    case 4: return {{{unit, 1}, {groups, unit}}};
    default: return {{{groups, -unit}, {unit, 1}}, size - unit};
  }
}

Graphs::Rows Graphs::one_each(i64 sources) {
  std::vector<i64> picks(between(1, 12));
  Rows rows{ir::single_relation()};
  if (const i64 kind = between(0, 3); kind == 1) {
    for (i64& pick : picks) pick = between(-1, sources - 1);
    rows.relation =
        listed(ir::Relation::Kind::table,
               {detail::runtime::upload(device_, std::vector<int>(picks.begin(), picks.end()))});
  } else if (kind > 1) {
    const AffineMap map = strided(sources);
    picks = expand(map);
    rows.relation = ir::affine_relation(map);
  }
  for (const i64 pick : picks) rows.sources.push_back({pick});
  return rows;
}

Graphs::Rows Graphs::several_each(i64 sources) {
  Rows rows;
  if (between(0, 1) == 0) {
    const AffineMap map = strided(sources);
    const std::vector<i64> picks = expand(map);
    const i64 taps = std::gcd(std::ssize(picks), between(2, 12));
    for (auto first = picks.begin(); first != picks.end(); first += taps) {
      rows.sources.emplace_back(first, first + taps);
    }
    rows.relation = ir::affine_relation(map, taps);
    return rows;
  }
  std::vector<int> offsets{0}, picks{};
  rows.sources.resize(between(1, 12));
  for (std::vector<i64>& row : rows.sources) {
    row.resize(between(0, 4));
    for (i64& pick : row) picks.push_back(static_cast<int>(pick = between(0, sources - 1)));
    offsets.push_back(static_cast<int>(picks.size()));
  }
  picks.push_back(0);
  rows.relation = listed(ir::Relation::Kind::csr, {detail::runtime::upload(device_, picks),
                                                   detail::runtime::upload(device_, offsets)});
  return rows;
}

Known Graphs::gathered(const Known& x, const Rows& rows, const AffineMap& map) {
  const std::vector<i64> columns = expand(map);
  const i64 width = std::ssize(columns),
            count = rows.relation ? std::ssize(rows.sources) : x.rows();
  Known y{ir::gather(x.value, count, {rows.relation, width, x.width, map}), {}, width};
  for (i64 r = 0; r < count; ++r) {
    const i64 row = rows.relation ? rows.sources[r][0] : r;
    for (const i64 column : columns) {
      y.elements.push_back(row < 0 || column < 0 ? 0 : x.elements[row * x.width + column]);
    }
  }
  return y;
}

/// Each row's maximum, or the row less that.
Known Graphs::centred(const Known& x) {
  Known top{ir::reduce(x.value, x.rows(), {nullptr, x.width, &ops::maximum, -INFINITY}), {}, 1};
  for (auto row = x.elements.begin(); row != x.elements.end(); row += x.width) {
    top.elements.push_back(*std::max_element(row, row + x.width));
  }
  if (between(0, 2) == 0) return top;
  Known y = gathered(top, {}, {{{x.width, 0}}});
  for (std::size_t i = 0; i < x.elements.size(); ++i) y.elements[i] = x.elements[i] - y.elements[i];
  y.value = combine(ops::sub, x.value, y.value);
  return y;
}

Known Graphs::pooled(const Known& x) {
  const Rows rows = several_each(x.rows());
  const i64 count = std::ssize(rows.sources);
  Known y{ir::reduce(x.value, count, {rows.relation, x.width, &ops::add, 0}),
          std::vector<float>(count * x.width), x.width};
  for (i64 r = 0; r < count; ++r) {
    for (const i64 row : rows.sources[r]) {
      for (i64 c = 0; row >= 0 && c < x.width; ++c)
        y.elements[r * x.width + c] += x.elements[row * x.width + c];
    }
  }
  return y;
}

Known Graphs::multiplied(const Known& x) {
  const i64 width = between(0, 1) == 0 ? 16 * between(1, 3) : between(1, 20);
  std::vector<float> weight(width * x.width);
  Known y{nullptr, std::vector<float>(x.rows() * width), width};
  for (i64 out = 0; out < width; ++out) {
    const i64 in = between(0, x.width - 1);
    weight[out * x.width + in] = -1;
    for (i64 r = 0; r < x.rows(); ++r) y.elements[r * width + out] = -x.elements[r * x.width + in];
  }
  y.value = ir::gather_gemm(
      x.value, ir::input(detail::runtime::upload(device_, weight), float32, std::ssize(weight)),
      x.rows(), float32, {nullptr, width, x.width}, "linear");
  return y;
}

Known Graphs::grow(int depth) {
  if (depth == 0)
    return leaf(between(1, 12), between(0, 2) > 0 ? 16 * between(1, 4) : between(1, 20));
  const Known x = grow(depth - 1);
  switch (between(x.elements.size() > 8192 ? 6 : 0, 11)) {
    case 0:
    case 1: return gathered(x, {}, strided(x.width));
    case 2: return gathered(x, one_each(x.rows()), strided(x.width));
    case 3:
    case 4: return gathered(x, one_each(x.rows()), {{{x.width, 1}}});
    case 5: return pooled(x);
    case 6: return multiplied(x);
    case 7:
    case 8: return centred(x);
    case 9: return mixed(x);
    default: return reshaped(mixed(x));
  }
}

TEST_CASE("random graphs of all the nodes agree with plain loops", "[ir]") {
  const espalier::Device device = espalier::default_device();
  const char* more = std::getenv("ESPALIER_TEST_GRAPHS");
  for (int seed = 0; seed < (more != nullptr ? std::atoi(more) : 12); ++seed) {
    const Known y = Graphs(seed, device).grow(7);
    const ir::Request request{y.value.get(), y.rows(), y.width};
    INFO("seed " << seed << ": " << detail::runtime::explain({&request, 1}, device));
    const detail::BufferPtr result = detail::runtime::execute(y.value, device);
    CHECK(detail::runtime::download<float>(*result, y.value->size) == y.elements);
  }
}

}  // namespace ir_test
