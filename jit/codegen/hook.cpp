#include "codegen/hook.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail::codegen {

Hook::Hook(KernelContext& kernel, Extent extent)
    : kernel_(kernel),
      extent_(extent),
      code_(extent == Extent::run ? "alone" : "row"),
      indexer_(kernel, code_) {}

bool Hook::is_loaded(int step) const {
  return kernel_.held.contains(step) || kernel_.fusion.loads(step);
}

std::string Hook::registers(int step) const {
  return type_name(register_type(kernel_.program.node(step).dtype));
}

void Hook::store_results(std::string before_stores) {
  before_stores_ = std::move(before_stores);
  Scope* members = kernel_.fusion.pooled.empty() ? nullptr : &open_members();
  std::map<i64, std::vector<Store>> by_width;
  for (const auto& result : kernel_.fusion.results) {
    by_width[result.width].push_back({result.step, store_call(result)});
  }
  for (const auto& [width, stores] : by_width) store(stores, width);
  if (members != nullptr) Code::close(*members);
}

std::string Hook::store_call(const Fusion::Result& result) {
  const std::string place = str(kernel_.arguments.use(args::output, result.step), " + ",
                                indexer_.row_start({.row = row_, .width = result.width}));
  // If several thread groups share a row, each of them has the whole result.
  if (kernel_.groups_per_row > 1) return "if (thread_group_index(row) == 0) store(" + place;
  if (!kernel_.may_bypass_cache(result)) return "store(" + place;
  return str("store_stream(", kernel_.arguments.use(args::bypass, result.step), ", ", place);
}

Scope& Hook::open_members() {
  for (const auto& pooled : kernel_.fusion.pooled) {
    const Index group{.row = row_, .width = pooled.width};
    reduce_first(pooled.step, group);
    const Index index = open_pass(code_.root(), group);
    value(pooled.step, pooled.width == 1 ? group : index);  // The pass carries it to the rows.
    Code::close(*index.loop);
  }
  const EntryLoop members = open_entries(kernel_.fusion.anchor, code_.root(), {.row = row_});
  row_ = members.source.row;
  indexer_.place_in_group(row_, kernel_.fusion.anchor);
  return members.body;
}

void Hook::return_element(int step) {
  Code::say(code_.root(), str("return ", value(step, {.row = row_}), ";"));
}

void Hook::stage(int step, i64 width) { store({{step, "stage(staged"}}, width); }

void Hook::store(const std::vector<Store>& stores, i64 width) {
  Index index{.row = row_, .width = width};
  if (extent_ == Extent::run) {
    index.column = {"c"};
    index.lanes = kernel_.lanes(0);
  } else {
    for (const Store& each : stores) reduce_first(each.step, index);
    index =
        open_pass(code_.scope_of({row_}), index, extent_ == Extent::window ? "window" : "columns");
  }
  Scope& loop = code_.scope_of({index.column});
  std::vector<std::string> calls;
  for (const Store& each : stores) {
    Var result = value(each.step, width == 1 ? index.whole_row() : index);
    // The lambda below copies what it names, so an element of an array needs a name of its own.
    if (kernel_.style.interleaves_vectors && result.text.ends_with(']'))
      result = code_.let('v', result.text, {result, index.column});
    calls.push_back(str(each.call, ", ", index.column, ", ", result, ");"));
  }
  if (!before_stores_.empty()) Code::say(loop, before_stores_);
  if (kernel_.style.interleaves_vectors && extent_ == Extent::row &&
      repays_interleaving(costs_[&loop]))
    return Code::close(loop, str("[=, &a]() ES_INLINE { ", join(calls, " "), " }"));
  for (std::string& call : calls) Code::say(loop, std::move(call));
  if (extent_ != Extent::run) Code::close(loop);
}

Index Hook::open_pass(Scope& scope, const Index& row, std::string_view loop) {
  Index index = row.whole_row();
  index.lanes = kernel_.lanes(row.width);
  const bool open = kernel_.fusion.is_open(row.width);
  index.even = !open && index.lanes % 2 == 0 && row.width % 2 == 0;
  const std::string column = code_.name('c');
  const std::string call =
      open ? str("open_", loop, "<", index.lanes, ">(", scope.thread_group, ", ",
                 kernel_.extent(row.width))
           : str(loop, "<", row.width, ", ", index.lanes, ">(", scope.thread_group);
  const std::string header = str(call, ", ES_EACH(Run<", index.lanes, ">, ", column, ") {");
  Scope& pass = code_.open(scope, header, "});", "alone");
  index.column = {column, &pass};
  index.loop = loop == "window" ? nullptr : &pass;
  return index;
}

bool Hook::can_carry(const Index& index) const {
  return index.loop != nullptr && !index.column_guard && index.width <= kWidestCarried &&
         !kernel_.fusion.is_open(index.width) && index.row.scope != index.loop &&
         index.row_guard.scope != index.loop;
}

Var Hook::carried(int step, const Index& index) {
  const auto found = carried_.find(row_key(step, index));
  if (found == carried_.end()) return {};
  auto& [earlier, there, array] = found->second;
  Scope& pass = *there.loop;
  const Scope* here = index.loop->parent;
  const bool from_group = pass.parent == &code_.root() && here == row_.scope;
  if (!pass.closed || (pass.parent != here && !from_group)) return {};
  if (array.empty()) {
    array = code_.name('k');
    pass.preamble.push_back(str("auto ", array, " = keep<", registers(step), ", ", index.width,
                                ", ", index.lanes, ">(", pass.parent->thread_group, ");"));
    Code::say(pass, str(array, ".put(", there.column, ", ", earlier, ");"));
  }
  return code_.phrase(str(array, "[", index.column, "]"), {index.column});
}

Var Hook::value(int step, const Index& index) {
  if (Var statistic = measured(step, index)) return statistic;
  if (Var kept = kept_by_statistic(step, index)) return kept;
  const std::string key = index_key(step, index);
  if (const auto known = values_.find(key); known != values_.end()) {
    if (!known->second.scope->closed) return known->second;
  }
  Var result = can_carry(index) ? carried(step, index) : Var{};
  if (!result) {
    const auto dispatch = [&](const auto& node) { return compute(step, node, index); };
    result = is_loaded(step) ? load(step, index)
                             : std::visit(dispatch, kernel_.program.node(step).payload);
    if (can_carry(index) && result.scope == index.loop) {
      carried_.try_emplace(row_key(step, index), Carried{result, index, {}});
    }
  }
  return values_[key] = result;
}

Var Hook::load(int step, const Index& index) {
  const auto held = kernel_.held.find(step);
  const bool is_held = held != kernel_.held.end();
  std::string place =
      is_held ? str("held + ", held->second) : kernel_.arguments.use(args::input, step);
  if (!is_held && index.row.text != "0") place += " + " + indexer_.row_start(index);
  if (kernel_.style.manages_cache && !is_held) prefetch(step, index);
  const Var guard = indexer_.both(index.row_guard, index.column_guard);
  const bool own_row = kernel_.style.manages_cache && index.row.text == "r" && index.lanes > 0;
  if (own_row && !is_held) kernel_.streams.emplace(step, index.width);
  const bool streams = own_row && kernel_.fusion.anchor < 0;
  const std::string call = guard     ? str("load_if(", guard, ", ")
                           : streams ? "load_stream("
                                     : "load(";
  return code_.let('v', str(call, place, ", ", index.column, ")"),
                   {index.row, index.column, guard});
}

void Hook::prefetch(int step, const Index& index) {
  // Short rows need no prefetch, and the hardware prefetches the rest of a long row. The lines in
  // flight fill at most half of L1.
  constexpr i64 kLeastBytes = 32, kMostBytes = 512, kBytesAhead = 16384, kMostAhead = 64;
  const i64 width = kernel_.fusion.is_open(index.width) ? kLargestFixedExtent : index.width;
  const i64 bytes = std::min(width * i64(size_of(kernel_.program.node(step).dtype)), kMostBytes);
  if (index.loop == nullptr || index.loop->parent != index.row.scope || bytes < kLeastBytes ||
      prefetched_.contains(step)) {
    return;
  }
  const Var later = indexer_.ahead_of(index.row, std::min(kBytesAhead / bytes, kMostAhead));
  if (!later) return;
  prefetched_.insert(step);
  Code::say(*index.row.scope,
            str("prefetch<", bytes, ">(", kernel_.arguments.use(args::input, step), " + ", later,
                " * ", kernel_.extent(index.width), ");"));
}

Var Hook::load_shifted(int step, const Gather& node, const Index& index) {
  const std::vector<Dim>& dims = node.columns.dims;
  if (!kernel_.style.manages_cache || !kernel_.fusion.loads(source_of(step)) ||
      kernel_.held.contains(source_of(step)) || dims.size() != 1 || dims[0].stride != 1 ||
      index.lanes == 0)
    return {};
  const auto number = [&](i64 extent) { return indexer_.extent_in(node, extent); };
  Index row = indexer_.follow_row(step, index).index;
  row.width = node.source_width;
  const Var guard = indexer_.both(row.row_guard, row.column_guard);
  std::string last = str(number(dims[0].last), " - ", index.column, ".at");
  if (guard) last = str(guard, " ? ", last, " : 0");
  return code_.let(
      'v',
      str("load_between(", kernel_.arguments.use(args::input, source_of(step)), " + ",
          indexer_.row_start(row), " + ", number(node.columns.offset), ", ", index.column, ", ",
          number(dims[0].first), " - ", index.column, ".at, ", last, ")"),
      {row.row, index.column, guard});
}

Var Hook::lane_by_lane(int step, const Index& index) {
  Scope& scope = code_.scope_of({index.row, index.column, index.row_guard, index.column_guard});
  Var result{code_.name('v'), &scope};
  const std::string column = code_.name('c');
  const std::string header = str("const auto ", result, " = lane_by_lane<", registers(step), ">(",
                                 index.row_guard ? index.row_guard.text : "true", ", ",
                                 index.column, ", ES_EACH(int, ", column, ") {");
  Scope& lane = code_.open(scope, header, "});", "alone");
  Code::close(lane, value(step, index.at_element({column, &lane})).text);
  return result;
}

Var Hook::compute(int, const Input&, const Index& index) {
  return code_.let('v', str("position(", indexer_.row_start(index), ", ", index.column, ")"),
                   {index.row, index.column});
}

Var Hook::compute(int step, const Map& node, const Index& index) {
  const DType dtype = kernel_.program.node(step).dtype;
  // The operand that is declared in the innermost scope decides where the result goes.
  Var innermost;
  std::vector<std::string> operands;
  for (int i = 0; i < node.op->arity; ++i) {
    const int operand = kernel_.program.steps[step].operands[i];
    if (operand < 0) {
      operands.push_back(kernel_.arguments.use(args::scalar, step, i));
      continue;
    }
    const Var use = value(operand, index);
    innermost = code_.phrase(use.text, {innermost, use});
    const bool converts = register_type(kernel_.program.node(operand).dtype) != node.compute;
    operands.push_back(converts ? str("to<", type_name(node.compute), ">(", use, ")") : use.text);
  }
  std::string text =
      str("map<", kernel_.op_name(*node.op, node.compute, dtype), ">(", join(operands), ")");
  const bool exact = dtype == node.compute || (is_floating(dtype) && !node.rounds);
  if (!exact || register_type(dtype) != node.compute) {
    text = str("to<", type_name(exact ? register_type(dtype) : dtype), ">(", text, ")");
  }
  costs_[&code_.scope_of({innermost})] += node.op->cost;
  return code_.let('v', text, {innermost});
}

Var Hook::compute(int step, const Gather& node, const Index& index) {
  if (node.uniform) return value(source_of(step), {.row = {"0"}, .row_guard = index.row_guard});
  if (node.swaps_pairs() && index.width % 2 == 0) return swap_pairs(step, index);
  const std::optional<Index> here = indexer_.reframe(index, node.width);
  const std::optional<Followed> source = here ? indexer_.follow(step, *here) : std::nullopt;
  if (!source) {
    const Var shifted = here ? load_shifted(step, node, *here) : Var{};
    return shifted ? shifted : lane_by_lane(step, index);
  }
  Var result = value(source_of(step), source->index);
  if (!source->present) return result;
  return code_.let('v', str("or_zero(", source->present, ", ", result, ")"),
                   {source->present, result});
}

// The two elements of a pair are usually in one register. The source keeps the index's width either
// way.
Var Hook::swap_pairs(int step, const Index& index) {
  if (index.lanes == 0) {
    Index other = index;
    other.column = code_.let('c', str(index.column, " ^ 1"), {index.column});
    return value(source_of(step), other);
  }
  if (!index.aligned || !index.even) return lane_by_lane(step, index);
  const Var source = value(source_of(step), index);
  return code_.let('v', str("swap_pairs(", source, ")"), {source});
}

Var Hook::compute(int step, const GatherGemm&, const Index& index) {
  Var acc = read_accumulators(index);
  if (is_floating(kernel_.program.node(step).dtype)) return acc;
  // Kernel templates pass all accumulators as floats, so an integer one is cast back by its bits.
  return code_.let('v', str("view<int>(", acc, ")"), {acc});
}

Var Hook::compute(int, const Attend&, const Index& index) { return read_accumulators(index); }

Var Hook::compute(int, const WeightGrad&, const Index& index) { return read_accumulators(index); }

Var Hook::compute(int, const Call&, const Index&) {
  fail("emit", "the result of a Call must be stored");
}

Var Hook::read_accumulators(const Index& index) {
  const std::string call = index.column_guard ? str("load_if(", index.column_guard, ", ") : "load(";
  return code_.let('v', str(call, "acc, ", index.column, ")"), {index.column, index.column_guard});
}

}  // namespace espalier::detail::codegen
