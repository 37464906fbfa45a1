#include "espalier/expr/term.hpp"

#include <algorithm>

#include "autograd/tape/grad_fns.hpp"
#include "autograd/tape/replay.hpp"
#include "autograd/tape/tape.hpp"
#include "coords/coord_set.hpp"
#include "core/recycler.hpp"
#include "core/text.hpp"
#include "espalier/expr/fused.hpp"
#include "runtime/copies.hpp"
#include "runtime/devices.hpp"
#include "runtime/execute.hpp"
#include "runtime/plan.hpp"
#include "runtime/remember.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

constinit thread_local int one_kernel_scopes = 0;

ir::Request request_for(const Arg& operand) {
  const i64 width = row_width(operand.type);
  return {operand.value.get(), operand.value->size / width, width};
}

bool needs_kernel(const Arg& operand) {
  const ir::Input* stored = operand.value->as<ir::Input>();
  return operand.value->size > 0 && (stored == nullptr || !stored->buffer);
}

/// Returns the result for an operand that needs no kernel, because it is materialised or empty.
Value as_stored(const Arg& operand) {
  const Value& value = operand.value;
  const ir::Input* stored = value->as<ir::Input>();
  if (stored != nullptr && stored->buffer)
    return ir::is_tracked(value) ? value : ir::untracked(value);
  const Value empty =
      ir::input(runtime::backend(operand.type.device).allocate(0), operand.type.dtype, 0);
  const auto nothing = [](const Value&) { return std::vector<Opaque::Flow>(); };
  return ir::is_tracked(value) ? with_derivative(empty, nothing) : empty;
}

/// The result drops any `per_row` or `per_batch` mark, because a mark applies to one use only.
TermPtr result_of(const Arg& operand, Value stored) {
  Type type = operand.type;
  type.role = Role::plain;
  return make_term(type, std::move(stored));
}

std::vector<Value> results_of(std::span<const ir::Request> requests, Device device) {
  const auto tracked = [](const ir::Request& request) { return request.node->tracked; };
  if (std::ranges::any_of(requests, tracked) && ir::grad_enabled())
    return execute_and_record(requests, device);
  if (Replay::is_active() && !requests.empty())
    Replay::statement(ir::Program(requests, std::pmr::new_delete_resource()), false);
  std::vector<BufferPtr> buffers(requests.size());
  if (!requests.empty()) runtime::execute(requests, device, buffers);
  runtime::copy_repeats(buffers);
  for (std::size_t i = 0; i < requests.size(); ++i) runtime::unshare(buffers[i], *requests[i].node);
  return ir::inputs_for(requests, buffers);
}

std::vector<ir::Request> requests_for(std::string_view op, std::span<const Arg> operands) {
  std::vector<ir::Request> requests;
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
  if (const ir::Input* stored = value ? value->as<ir::Input>() : nullptr) {
    if (type.coord_set != nullptr && stored->buffer)
      stored->buffer->fixed_size.store(row_width(type), std::memory_order_relaxed);
  } else if (value) {
    ir::hold(*value);
  }
  return std::allocate_shared<Term>(
      Recycler<Term>(),
      Term{type, std::move(value),
           type.coord_set != nullptr ? type.coord_set->shared_from_this() : nullptr});
}

TermPtr make_term(const Arg& operand) { return make_term(operand.type, operand.value); }

TermPtr stored_term(const Type& type, BufferPtr buffer) {
  return make_term(type, ir::input(std::move(buffer), type.dtype, type.shape.numel()));
}

i64 row_width(const Type& type) {
  if (type.shape.rank() < 2) return 1;
  const bool dense = type.coord_set == nullptr && type.role == Role::plain;
  if (dense || type.shape.rank() == 2) return type.shape[-1];
  return type.shape.slice(1).numel();
}

Arg::~Arg() = default;

Handle::Handle(const Handle&) = default;

Handle& Handle::operator=(const Handle&) = default;

Handle& Handle::operator=(Handle&&) noexcept = default;

Handle::~Handle() = default;

Arg Handle::lower() const { return {type(), term().value}; }

void refuse_undefined(std::string_view op) {
  constexpr const char* kReason = "a tensor is undefined: it was default-constructed or moved from";
  if (op.empty() || op.starts_with("operator")) throw Error(kReason);
  fail(op.substr(0, op.find('<')), kReason);
}

TermPtr evaluate(const Arg& operand) {
  if (!needs_kernel(operand)) return result_of(operand, as_stored(operand));
  const ir::Request request = request_for(operand);
  const Device device = operand.type.device;
  if (operand.value->tracked || Replay::is_active())
    return result_of(operand, results_of({&request, 1}, device).front());
  BufferPtr buffer;
  runtime::execute({&request, 1}, device, {&buffer, 1});
  runtime::unshare(buffer, *request.node);
  return result_of(operand, ir::input(std::move(buffer), operand.type.dtype, operand.value->size));
}

void evaluate(const Arg* operands, TermPtr* results, std::size_t count) {
  if (count == 0) return;
  const std::vector<Value> stored =
      results_of(requests_for("eval", {operands, count}), operands->type.device);
  auto next = stored.begin();
  for (std::size_t i = 0; i < count; ++i) {
    results[i] =
        result_of(operands[i], needs_kernel(operands[i]) ? *next++ : as_stored(operands[i]));
  }
}

std::vector<std::vector<TermPtr>> evaluate_each(std::span<const std::vector<Arg>> statements) {
  std::vector<std::vector<TermPtr>> results(statements.size());
  std::vector<std::vector<ir::Request>> requests(statements.size());
  std::vector<std::vector<BufferPtr>> buffers(statements.size());
  std::vector<runtime::Statement> plain;
  const Device device = statements.front().front().type.device;
  const auto is_plain = [&](const Arg& operand) {
    return needs_kernel(operand) && !operand.value->tracked && operand.type.device == device;
  };
  for (std::size_t i = 0; i < statements.size(); ++i) {
    results[i].resize(statements[i].size());
    if (Replay::is_active() || !std::ranges::all_of(statements[i], is_plain)) {
      evaluate(statements[i].data(), results[i].data(), results[i].size());
      continue;
    }
    requests[i] = requests_for("eval", statements[i]);
    buffers[i].resize(requests[i].size());
    plain.push_back({requests[i], buffers[i]});
  }
  runtime::execute_each(plain, device);
  for (std::size_t i = 0; i < statements.size(); ++i) {
    runtime::copy_repeats(buffers[i]);
    const std::vector<Value> stored = ir::inputs_for(requests[i], buffers[i]);
    for (std::size_t j = 0; j < stored.size(); ++j)
      results[i][j] = result_of(statements[i][j], stored[j]);
  }
  return results;
}

OneKernelWanted::OneKernelWanted() { ++one_kernel_scopes; }

OneKernelWanted::~OneKernelWanted() { --one_kernel_scopes; }

bool OneKernelWanted::is_active() { return one_kernel_scopes > 0; }

void check_fused(const Arg& operand) {
  if (!needs_kernel(operand)) return;
  const ir::Request request = request_for(operand);
  if (runtime::count_kernels({&request, 1}, operand.type.device) > 1)
    fail("fused", "the statement needs ", runtime::explain({&request, 1}, operand.type.device));
}

std::string explain(const std::vector<Arg>& operands) {
  return runtime::explain(requests_for("explain", operands), operands.front().type.device);
}

std::string source(const std::vector<Arg>& operands, Device target) {
  return runtime::source(std::span<const ir::Request>(requests_for("source", operands)), target);
}

}  // namespace espalier::detail
