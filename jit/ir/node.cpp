#include "ir/node.hpp"

#include <algorithm>
#include <bit>

#include "core/recycler.hpp"
#include "core/release.hpp"
#include "core/text.hpp"
#include "espalier/core/config.hpp"

namespace espalier::detail::ir {
namespace {

/// A loop that extends an expression without ever evaluating it hits this limit before it exhausts
/// memory. Only user-facing ops count, and not their internal nodes.
constexpr int kDeepestExpression = 1 << 20;

u64 bits_of(const Scalar& number, DType compute) {
  if (is_floating(compute)) return std::bit_cast<std::uint32_t>(static_cast<float>(number.real));
  return static_cast<u64>(number.integer);
}

template <class Kind, class... Parts>
std::shared_ptr<Node> make(DType dtype, i64 size, std::string_view label,
                           std::span<Value* const> operands, Parts&&... parts) {
  return std::allocate_shared<Node>(Recycler<Node>(), std::in_place_type<Kind>, dtype, size, label,
                                    operands, std::forward<Parts>(parts)...);
}

/// A copy of `x` that requires a gradient exactly if `tracked`.
Value retracked(const Value& x, bool tracked) {
  Source source(x);
  const auto node = make<Map>(x->dtype, x->size, "", std::array{&source.value}, scalar_ops::copy,
                              Mapped{x->dtype}, std::array{&source});
  node->tracked = tracked;
  return node;
}

}  // namespace

Map::Map(const ScalarOp& its_op, const Mapped& result, std::span<Source* const> operands)
    : op(&its_op),
      compute(register_type(result.compute)),
      rounds(result.rounds),
      stored(result.stored),
      scalars{} {
  for (int i = 0; i < op->arity; ++i) scalars[i] = bits_of(operands[i]->scalar, compute);
}

bool Gather::swaps_pairs() const {
  const auto& dims = columns.dims;
  return !rows && width == source_width && columns.offset == 1 && !columns.bounded() &&
         !dims.empty() && dims.back().size == 2 && dims.back().stride == -1 &&
         (dims.size() == 1 || (dims.size() == 2 && dims.front().stride == 2));
}

template <class Kind, class... Parts>
Node::Node(std::in_place_type_t<Kind> kind, DType type, i64 elements, std::string_view name,
           std::span<Value* const> its_operands, Parts&&... parts)
    : payload(kind, std::forward<Parts>(parts)...), label(name), size(elements), dtype(type) {
  for (Value* operand : its_operands) operands.push_back(std::move(*operand));
  if constexpr (std::is_same_v<Kind, Input>) {
    tracked = as<Input>()->edge.grad_fn != nullptr;
  } else {
    tracked = is_floating(dtype) && std::ranges::any_of(operands, is_tracked);
  }
  if constexpr (std::is_same_v<Kind, Call>) tracked &= bool(as<Call>()->function->derivative);
  for (const Value& operand : operands) {
    if (operand && operand->holding() != Holding::released) depth = std::max(depth, operand->depth);
  }
  if (!label.empty() && ++depth > kDeepestExpression) {
    fail(label, "the expression is deeper than the limit of ", kDeepestExpression,
         " ops: assign a part of it to a tensor");
  }
}

// Freeing operands recursively would overflow the stack on a long chain, and `release` is too slow
// to use for every node. So only every 32nd level of nesting goes through `release`.
Node::~Node() {
  constexpr int kMaxNesting = 32;
  thread_local int nesting = 0;
  const bool defer = ++nesting % kMaxNesting == 0;
  for (Value& operand : operands) defer ? release(std::move(operand)) : operand.reset();
  --nesting;
}

Value input(BufferPtr buffer, DType dtype, i64 size, Edge edge) {
  return make<Input>(dtype, size, "", {}, Input{std::move(buffer), std::move(edge)});
}

Value input(Input stored, DType dtype, i64 size) {
  return make<Input>(dtype, size, "", {}, std::move(stored));
}

Value positions(i64 size) { return input(nullptr, int64, size); }

Value map(const ScalarOp& op, const Mapped& result, Source&& x, Source&& y, Source&& z) {
  return map(op, result, std::array{&x, &y, &z});
}

Value map(const ScalarOp& op, const Mapped& result, std::span<Source* const> operands) {
  std::array<Value*, kMaxScalarOperands> values{};
  for (int i = 0; i < op.arity; ++i) values[i] = &operands[i]->value;
  return make<Map>(result.dtype, result.size, result.label, std::span(values).first(op.arity), op,
                   result, operands);
}

Value gather(Value source, i64 rows, Gather how, std::string_view label) {
  // With no columns there is nothing to read, and no row width for later stages to divide by.
  if (how.width == 0) return input(nullptr, source->dtype, 0);
  if (!how.columns.dims.empty()) {
    how.columns = how.columns.simplified();
    const Dim& first = how.columns.dims.front();
    const bool plain = how.columns.dims.size() == 1 && !first.bounded() && how.columns.offset == 0;
    const bool whole = first.stride == 1 && how.width == how.source_width;
    if (plain && (whole || how.source_width == 1)) how.columns = {};
  }
  const bool same_columns = how.columns.dims.empty();
  if (!how.rows && same_columns && how.width == how.source_width) return source;
  how.uniform =
      how.rows && how.rows->kind == Relation::Kind::single && same_columns && how.source_width == 1;
  const DType dtype = source->dtype;
  const i64 size = rows * how.width;
  return make<Gather>(dtype, size, label, std::array{&source}, std::move(how));
}

Value reduce(Value source, i64 rows, Reduce how, std::string_view label) {
  const DType dtype = register_type(source->dtype);
  const i64 size = how.rows ? rows * how.source_width : rows;
  return make<Reduce>(dtype, size, label, std::array{&source}, std::move(how));
}

Value gather_gemm(Value source, Value weight, i64 rows, DType dtype, GatherGemm how,
                  std::string_view label) {
  const i64 size = rows * how.width;
  how.tf32 = config::allow_tf32();
  return make<GatherGemm>(dtype, size, label, std::array{&source, &weight}, std::move(how));
}

Value attend(Value q, Value k, Value v, DType dtype, Attend how, std::string_view label, Value bias,
             Value dropout) {
  const i64 size = q->size / how.operand_widths()[0] * how.result_width();
  const std::array operands{&q, &k, &v, &bias, &dropout};
  const auto given = std::span(operands).first(how.has_terms() ? 5 : 3);
  return make<Attend>(dtype, size, label, given, std::move(how));
}

Value weight_grad(Value source, Value gradient, i64 k_splits, WeightGrad how,
                  std::string_view label) {
  const i64 size = k_splits * how.width();
  how.gemm.tf32 = config::allow_tf32();
  return make<WeightGrad>(float32, size, label, std::array{&source, &gradient}, std::move(how));
}

Value call(std::vector<Value> operands, DType dtype, i64 size, Call::Function function,
           std::string_view label) {
  return rebuilt(Call{std::make_shared<const Call::Function>(std::move(function))}, dtype, size,
                 label, operands);
}

Value rebuilt(const Node::Payload& payload, DType dtype, i64 size, std::string_view label,
              std::span<Value> operands) {
  PerOperand<Value*> taken;
  for (Value& operand : operands) taken.push_back(&operand);
  const auto copy = [&]<class Kind>(const Kind& how) -> Value {
    return make<Kind>(dtype, size, label, {taken.data(), taken.size()}, how);
  };
  return std::visit(copy, payload);
}

Value untracked(const Value& x) {
  if (!x->tracked) return x;
  const Input* stored = x->as<Input>();
  return stored != nullptr ? input(stored->buffer, x->dtype, x->size) : retracked(x, false);
}

Value tracked_as(Value result, std::span<const Value> operands) {
  if (result->tracked || !is_floating(result->dtype)) return result;
  const auto is_empty = [](const Value& x) { return x && x->size == 0; };
  const bool has_empty = is_empty(result) || std::ranges::any_of(operands, is_empty);
  return has_empty && std::ranges::any_of(operands, is_tracked) ? retracked(result, true) : result;
}

}  // namespace espalier::detail::ir
