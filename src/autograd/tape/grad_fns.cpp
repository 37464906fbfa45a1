#include "autograd/tape/grad_fns.hpp"

#include "core/release.hpp"
#include "core/text.hpp"

namespace espalier::detail {

// Each tape owns the grad_fns of its inputs, so a loop can build a chain of any length. `forget`
// frees it through `release`, which does not recurse.

Tape::~Tape() { Tape::forget(); }

void Tape::forget() {
  forgotten = true;
  for (Entry& entry : entries) {
    if (auto* stored = std::get_if<ir::Input>(&entry.payload))
      release(std::move(stored->edge.grad_fn));
  }
  entries = {};
}

Opaque::~Opaque() { Opaque::forget(); }

void Opaque::forget() {
  forgotten = true;
  release(std::move(backward));
}

Value with_derivative(const Value& result, Opaque::Backward function) {
  const BufferPtr& buffer = result->as<ir::Input>()->buffer;
  return ir::input(buffer, result->dtype, result->size,
                   {std::make_shared<Opaque>(buffer->device, result->dtype, std::move(function))});
}

Value without_derivative(const Value& result, std::string reason) {
  const auto refuse = [reason = std::move(reason)](const Value&) -> std::vector<Opaque::Flow> {
    fail("backward", reason);
  };
  return with_derivative(result, refuse);
}

}  // namespace espalier::detail
