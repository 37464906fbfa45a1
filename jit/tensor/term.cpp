#include "espalier/expr/term.hpp"

#include "core/recycler.hpp"
#include "core/text.hpp"
#include "espalier/expr/eval.hpp"
#include "runtime/devices.hpp"
#include "runtime/execute.hpp"
#include "space/space.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

Request request_for(const Arg& operand) {
  const i64 width = row_width(operand.type);
  return {operand.value.get(), operand.value->size / width, width};
}

bool needs_kernel(const Arg& operand) {
  const Input* stored = operand.value->as<Input>();
  return operand.value->size > 0 && (stored == nullptr || !stored->buffer);
}

/// A tensor keeps no mark: `per_row` and `per_batch` speak of one use.
TermPtr result_of(const Arg& operand, BufferPtr buffer) {
  Type type = operand.type;
  type.role = Role::plain;
  if (buffer) return stored_term(type, std::move(buffer));
  if (operand.value->size > 0) return make_term(type, operand.value);
  return stored_term(type, backend(type.device).allocate(0));
}

std::vector<Request> requests_for(std::string_view op, std::span<const Arg> operands) {
  std::vector<Request> requests;
  for (const Arg& operand : operands) {
    if (operand.type.device != operands.front().type.device) {
      fail(op, "expressions must be on one device, but are on ", operands.front().type.device,
           " and ", operand.type.device);
    }
    if (needs_kernel(operand)) requests.push_back(request_for(operand));
  }
  return requests;
}

}  // namespace

TermPtr make_term(const Type& type, Value value) {
  return std::allocate_shared<Term>(
      Recycler<Term>(), Term{type, std::move(value),
                             type.space != nullptr ? type.space->shared_from_this() : nullptr});
}

TermPtr make_term(const Arg& operand) { return make_term(operand.type, operand.value); }

TermPtr stored_term(const Type& type, BufferPtr buffer) {
  return make_term(type, input(std::move(buffer), type.dtype, type.shape.numel()));
}

i64 row_width(const Type& type) {
  if (type.shape.rank() < 2) return 1;
  const bool dense = type.space == nullptr && type.role == Role::plain;
  if (dense || type.shape.rank() == 2) return type.shape[-1];
  return type.shape.slice(1).numel();
}

Arg::~Arg() = default;

Handle::Handle(const Handle&) = default;

Handle& Handle::operator=(const Handle&) = default;

Handle& Handle::operator=(Handle&&) noexcept = default;

Handle::~Handle() = default;

Arg Handle::lower() const { return {type(), term().value}; }

void refuse_undefined() {
  throw Error("the tensor is undefined: it was default-constructed or moved from");
}

TermPtr evaluate(const Arg& operand) {
  BufferPtr buffer;
  if (needs_kernel(operand)) {
    const Request request = request_for(operand);
    execute({&request, 1}, operand.type.device, {&buffer, 1});
  }
  return result_of(operand, std::move(buffer));
}

void evaluate(const Arg* operands, TermPtr* results, std::size_t count) {
  const std::vector<Request> requests = requests_for("eval", {operands, count});
  std::vector<BufferPtr> buffers(requests.size());
  if (!requests.empty()) execute(requests, operands->type.device, buffers);
  auto next = buffers.begin();
  for (std::size_t i = 0; i < count; ++i) {
    results[i] = result_of(operands[i], needs_kernel(operands[i]) ? *next++ : nullptr);
  }
}

std::string explain(const std::vector<Arg>& operands) {
  return explain(requests_for("explain", operands), operands.front().type.device);
}

std::string source(const std::vector<Arg>& operands, Device target) {
  return source(std::span<const Request>(requests_for("source", operands)), target);
}

}  // namespace espalier::detail
