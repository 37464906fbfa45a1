// The library's tape keeps a statement's program. The tensors that it saved are moved out to
// PyTorch's `save_for_backward`, and put back for each backward pass. So PyTorch checks their
// versions and frees them, and its checkpoints and offloading hooks see them.
//
// Some ops evaluate as they are built, and leave earlier tapes that other statements may share.
// Those keep their tensors, and all the statement's inputs are saved so that they are checked.
#include "bridge/statement.hpp"

#include <map>
#include <mutex>

#include "autograd/pass.hpp"
#include "autograd/tape/grad_fns.hpp"
#include "bridge/torch.hpp"
#include "bridge/unlocked.hpp"
#include "ir/builders.hpp"
#include "tensor/stored.hpp"

namespace espalier::detail::python {
namespace {

const ir::Edge& edge_of(const Value& value) { return value->as<ir::Input>()->edge; }

/// What a statement's autograd node holds. It has no memory that PyTorch can hold for it.
struct Node {
  struct Input {
    ir::Edge leaf;
    Type type;
  };

  std::vector<Value> outputs;
  std::vector<Input> inputs;
  std::shared_ptr<Tape> tape;
  /// The tape's entry for each saved tensor, or -1 for one that is only checked.
  std::vector<int> entries;
  /// The arrays that a tape reads where they lie. A detached tensor holds each one's storage, and
  /// its address tells whether the storage has been given other memory.
  std::vector<std::pair<nb::object, nb::object>> pinned;
  Device device;
  /// Whether it reaches earlier tapes, which may be on other devices.
  bool has_earlier = false;
  /// Backward passes take turns, since each lends the tape its saved tensors.
  std::mutex mutex;

  /// These pass from `attach` to `forward`.
  nb::object results, saved;
};

/// The array whose view has this buffer, if any.
const Origin* owner_of(const Buffer& buffer, const Sources& sources) {
  if (!buffer.may_change()) return nullptr;
  for (const Origin* origin : sources.arrays) {
    Value value = origin->term->value;
    if (value->as<ir::Input>() == nullptr) value = ir::operand_of(*value, 0);
    if (value->as<ir::Input>()->buffer.get() == &buffer) return origin;
  }
  return nullptr;
}

void pin(Node& node, const Origin& origin) {
  node.pinned.emplace_back(origin.array.attr("detach")(), origin.array.attr("data_ptr")());
}

/// Moves the tape's floating-point tensors to `saved`. Indices stay, with the tables built on them.
void move_saved(Node& node, const Sources& sources, nb::list& saved) {
  for (int step = 0; step < std::ssize(node.tape->entries); ++step) {
    Tape::Entry& entry = node.tape->entries[step];
    if (!entry.saved) continue;
    const Origin* owner = owner_of(*entry.saved, sources);
    if (owner != nullptr && !owner->is_torch) continue;
    const bool moves =
        is_floating(entry.dtype) && (owner == nullptr || owner->memory.is_contiguous());
    if (owner == nullptr && !moves) continue;
    saved.append(owner != nullptr ? owner->array
                                  : array_over(entry.version.contents(entry.saved), {entry.size},
                                               entry.dtype, Library::torch));
    node.entries.push_back(moves ? step : -1);
    if (!moves) {
      pin(node, *owner);
      continue;
    }
    entry.saved = nullptr;
    entry.version = {};
  }
}

/// Whether an op on an empty tensor left its operands out of the tape. They still get zeros.
bool has_dead_end(const Tape& tape) {
  const auto is_tracked = [&](int step) { return step >= 0 && tape.entries[step].tracked; };
  return std::ranges::any_of(tape.entries, [&](const Tape::Entry& entry) {
    return entry.tracked && !std::holds_alternative<ir::Input>(entry.payload) &&
           std::ranges::none_of(entry.operands, is_tracked);
  });
}

nb::object forward(nb::handle context, nb::handle held, const nb::args&) {
  Node& node = nb::cast<Node&>(held);
  const nb::object saved = std::move(node.saved);
  nb::setattr(context, ESPALIER_NAME(node), held);
  context.attr(ESPALIER_NAME(set_materialize_grads))(false);
  context.attr(ESPALIER_NAME(save_for_backward))(*saved);
  return std::move(node.results);
}

/// Lends a tape its saved tensors.
class Loan {
 public:
  Loan(Node& node, std::span<const OriginPtr> saved) : node_(node), lock_(node.mutex) {
    for (std::size_t i = 0; i < saved.size(); ++i) {
      if (saved[i]) node.tape->entries[node.entries[i]].saved = buffer_of(*saved[i]->term);
    }
  }
  Loan(const Loan&) = delete;
  ~Loan() {
    for (const int step : node_.entries) {
      if (step >= 0) node_.tape->entries[step].saved = nullptr;
    }
  }

 private:
  Node& node_;
  std::lock_guard<std::mutex> lock_;
};

/// Views the tensors that PyTorch gives back, which a hook may have moved or computed again.
std::vector<OriginPtr> unpacked(const Node& node, nb::handle tensors) {
  std::vector<OriginPtr> saved(node.entries.size());
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (node.entries[i] < 0) continue;
    saved[i] = origin_of_array(tensors[i].attr(ESPALIER_NAME(contiguous))(), false);
    const Tape::Entry& entry = node.tape->entries[node.entries[i]];
    const Type& type = saved[i]->term->type;
    if (type.dtype != entry.dtype || type.shape.numel() != entry.size ||
        type.device != node.device) {
      fail("backward", "a saved tensor had ", entry.size, " elements of ", entry.dtype, " on ",
           node.device, ", but came back as ", type.dtype, ' ', type.shape, " on ", type.device);
    }
  }
  return saved;
}

nb::tuple backward(nb::handle context, const nb::args& gradients) {
  if (Torch::grad_enabled())
    fail("backward", "create_graph=True is not supported: there are no gradients of gradients");
  const nb::object held = nb::getattr(context, ESPALIER_NAME(node));
  Node& node = nb::cast<Node&>(held);
  const std::vector<OriginPtr> saved =
      unpacked(node, nb::getattr(context, ESPALIER_NAME(saved_tensors)));
  for (const auto& [tensor, address] : node.pinned) {
    if (!tensor.attr("data_ptr")().equal(address))
      fail("backward", "a saved tensor was given other memory in place after the forward pass");
  }
  std::vector<OriginPtr> seeds;
  const nb::object strided = Torch::required().adapter.attr(ESPALIER_NAME(strided));
  for (const nb::handle gradient : gradients)
    seeds.push_back(gradient.is_none() ? nullptr : origin_of_array(strided(gradient), false));

  // A gradient that passes through unchanged, as that of a sum does, goes back as it came.
  std::map<const Buffer*, nb::handle> given;
  for (const OriginPtr& seed : seeds) {
    const ir::Input* stored = seed ? seed->term->value->as<ir::Input>() : nullptr;
    if (stored != nullptr && stored->buffer && seed->memory.is_contiguous())
      given[stored->buffer.get()] = seed->array;
  }

  std::vector<BackwardPass::Found> found;
  for (const auto& [leaf, type] : node.inputs) found.push_back({leaf, type.dtype});
  follow_thread_count();
  if (!found.empty()) {
    const Unlocked unlocked(node.has_earlier ? gpu::entered() : std::vector{node.device}, false);
    const Loan loan(node, saved);
    BackwardPass pass(std::move(found));
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      if (seeds[i]) pass.seed(node.outputs[i], seeds[i]->term->value);
    }
    for (const auto& [buffer, array] : given) pass.allow_sharing(*buffer);
    found = pass.run(true);
    // PyTorch gives zeros to the inputs of an op on empty tensors, and DDP waits for them.
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Type& type = node.inputs[i].type;
      if (!found[i].gradient && (pass.met_dead_end() || type.shape.numel() == 0))
        found[i].gradient =
            evaluate({type, ir::constant(0, type.dtype, type.shape.numel())})->value;
    }
  }

  nb::list results;
  results.append(nb::none());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Type& type = node.inputs[i].type;
    const Value& gradient = found[i].gradient;
    const BufferPtr buffer = gradient ? gradient->as<ir::Input>()->buffer : nullptr;
    const auto same = given.find(buffer.get());
    if (same == given.end()) {
      results.append(buffer ? array_over(buffer, type.shape, type.dtype, Library::torch)
                            : nb::none());
    } else if (const nb::tuple shape = tuple_of(type.shape);
               shape.equal(same->second.attr(ESPALIER_NAME(shape)))) {
      results.append(same->second);
    } else {
      // PyTorch would take a new view for memory that nothing shares, and make it a leaf's `.grad`.
      results.append(same->second.attr("view")(shape).attr("clone")());
    }
  }
  return nb::tuple(results);
}

}  // namespace

Statement::Statement(std::span<const TermPtr> terms, std::span<const OriginPtr> origins)
    : terms_(terms), origins_(origins), sources_(checked_sources(origins)), results_(terms.size()) {
  std::vector<Arg> operands;
  operands.reserve(terms.size());
  for (const TermPtr& term : terms) operands.emplace_back(term->type, term->value);
  follow_thread_count();
  // The gradient mode that counts is the one at building.
  const Unlocked unlocked(terms.front()->type.device, true);
  if (terms.size() == 1) {
    results_.front() = evaluate(operands.front());
  } else {
    evaluate(operands.data(), results_.data(), terms.size());
  }
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const ir::Node& given = *terms[i]->value;
    if (!given.tracked) continue;
    const ir::Edge& edge = edge_of(results_[i]->value);
    outputs_.push_back(ir::input(nullptr, given.dtype, given.size, edge));
    if (given.as<ir::Input>() != nullptr) continue;
    if (auto tape = std::dynamic_pointer_cast<Tape>(edge.grad_fn)) tape_ = std::move(tape);
  }
}

nb::object Statement::attach(const nb::tuple& outputs) {
  const Torch& torch = Torch::required();
  const nb::object held = nb::inst_alloc(nb::type<Node>());
  Node& node = *new (nb::inst_ptr<Node>(held)) Node{
      .outputs = std::move(outputs_), .tape = tape_, .device = terms_.front()->type.device};
  nb::inst_mark_ready(held);

  // The grad_fns that the statement's gradients go to next.
  std::vector<const ir::GradFn*> next;
  for (const Value& output : node.outputs) {
    if (edge_of(output).grad_fn != tape_) next.push_back(edge_of(output).grad_fn.get());
  }
  nb::list saved;
  if (tape_) {
    for (const Tape::Entry& entry : tape_->entries) {
      const auto* stored = std::get_if<ir::Input>(&entry.payload);
      if (stored != nullptr && stored->edge.grad_fn) next.push_back(stored->edge.grad_fn.get());
    }
    if (torch.top_hooks.is_none()) {
      // This PyTorch does not say whether a checkpoint is running. So a marker makes it refuse a
      // second call that fused another statement, even if its saved tensors look the same.
      saved.append(torch.adapter.attr(ESPALIER_NAME(marker))(tape_->form >> 34));
      node.entries.push_back(-1);
    }
    move_saved(node, sources_, saved);
  }
  node.has_earlier = std::ranges::any_of(
      next, [](const ir::GradFn* each) { return dynamic_cast<const Leaf*>(each) == nullptr; });
  for (const Origin* source : sources_.arrays) {
    if (!node.has_earlier || !source->is_torch) continue;
    saved.append(source->array);
    pin(node, *source);
  }

  nb::list arguments;
  arguments.append(held);
  std::ranges::sort(next);
  const bool takes_all = node.has_earlier || (tape_ && has_dead_end(*tape_));
  for (const Origin* leaf : sources_.leaves) {
    const ir::Edge& edge = edge_of(leaf->term->value);
    const bool is_empty = leaf->term->type.shape.numel() == 0;
    if (!takes_all && !is_empty && !std::ranges::binary_search(next, edge.grad_fn.get())) continue;
    node.inputs.push_back({edge, leaf->term->type});
    arguments.append(leaf->array);
  }
  node.results = outputs;
  node.saved = nb::tuple(saved);

  const nb::object hook = Torch::saving_hook();
  const bool same_hook = hook.is_none() || std::ranges::all_of(origins_, [&](const OriginPtr& own) {
                           return !own || !own->hook || own->hook.is(hook);
                         });
  if (same_hook && Torch::grad_enabled()) return torch.apply(*arguments);
  return torch.adapter.attr("apply_as_built")(same_hook, *arguments);
}

void bind_statement(nb::module_& module) {
  nb::class_<Node>(module, "_Node");  // NOLINT(bugprone-unused-raii)
  module.def("_forward", &forward);
  module.def("_backward", &backward);
  module.def("_note_write", &note_write);
}

}  // namespace espalier::detail::python
