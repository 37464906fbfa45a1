#include <algorithm>

#include "core/text.hpp"
#include "espalier/tensor/borrow.hpp"
#include "runtime/copies.hpp"
#include "runtime/execute.hpp"
#include "runtime/versions.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail {
namespace {

constexpr std::string_view kEvalInto = "eval_into";

void check_destination(const std::vector<Tensor>& all, std::size_t index, const Type& result) {
  const Tensor& destination = all[index];
  if (destination.shape() != result.shape || destination.dtype() != result.dtype ||
      destination.device() != result.device) {
    fail(kEvalInto, "the result is ", result.dtype, " ", result.shape, " on ", result.device,
         ", but the destination is ", destination.dtype(), " ", destination.shape(), " on ",
         destination.device());
  }
  if (destination.numel() > 0 && buffer_of(destination)->exposure != Exposure::writable) {
    fail(kEvalInto,
         "the destination must be row-major memory that is borrowed or exported, and "
         "neither const nor frozen");
  }
  for (std::size_t other = 0; other < index; ++other) {
    if (all[other].device() != result.device) {
      fail(kEvalInto, "expressions must be on one device, but are on ", all[other].device(),
           " and ", result.device);
    }
    if (runtime::overlap(*buffer_of(all[other]), *buffer_of(destination)))
      fail(kEvalInto, "the destinations ", other, " and ", index, " overlap");
  }
}

}  // namespace

void evaluate_into(const std::vector<Tensor>& destinations, const std::vector<Arg>& operands) {
  if (destinations.size() != operands.size()) {
    fail(kEvalInto, "there are ", operands.size(), " expressions, but ", destinations.size(),
         " destinations");
  }
  std::vector<ir::Request> requests;
  std::vector<BufferPtr> targets;
  // An operand that is already materialised only needs copying. If it overlaps a destination, it is
  // first copied aside, so that no result overwrites it.
  std::vector<std::pair<BufferPtr, const Tensor*>> copies;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Type& type = operands[i].type;
    check_destination(destinations, i, type);
    if (ir::is_tracked(operands[i].value)) {
      fail(
          kEvalInto,
          "it has no derivative, but the expression requires a gradient: detach it, or use NoGrad");
    }
    if (type.shape.numel() == 0) continue;
    const ir::Input* stored = operands[i].value->as<ir::Input>();
    if (stored != nullptr && stored->buffer) {
      const bool in_the_way = std::ranges::any_of(destinations, [&](const Tensor& destination) {
        return runtime::overlap(*stored->buffer, *buffer_of(destination));
      });
      copies.emplace_back(
          in_the_way ? runtime::copy_of(*stored->buffer, type.dtype) : stored->buffer,
          &destinations[i]);
    } else {
      const i64 width = row_width(type);
      requests.push_back({operands[i].value.get(), type.shape.numel() / width, width});
      targets.push_back(buffer_of(destinations[i]));
    }
  }
  const Device device = destinations.front().device();
  if (!requests.empty()) runtime::execute_into(requests, device, targets);
  for (const auto& [from, to] : copies) {
    runtime::copy_bytes(device, buffer_of(*to)->data, from->data, to->nbytes());
  }
  for (const Tensor& destination : destinations) {
    runtime::HostVersion::count_write(*buffer_of(destination));
  }
}

}  // namespace espalier::detail
