#include "emit/hook.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

using Part = Binding::Part;

}  // namespace

Hook::Hook(KernelContext& kernel, Extent extent)
    : kernel_(kernel),
      extent_(extent),
      code_(extent == Extent::run ? "alone" : "row"),
      indexer_(kernel.program, kernel.target, code_, kernel.arguments) {}

bool Hook::is_loaded(int step) const {
  return kernel_.held.contains(step) || std::ranges::binary_search(kernel_.fusion.loaded, step);
}

std::string Hook::registers(int step) const {
  return type_name(register_type(kernel_.program.node(step).dtype));
}

void Hook::store_results() {
  Scope* members = kernel_.fusion.pooled.empty() ? nullptr : &open_members();
  std::map<i64, std::vector<Store>> by_width;
  for (const auto& result : kernel_.fusion.results) {
    by_width[result.width].push_back({result.step, store_call(result)});
  }
  for (const auto& [width, stores] : by_width) store(stores, width);
  if (members != nullptr) Code::close(*members);
}

std::string Hook::store_call(const Fusion::Result& result) {
  const std::string place = str(kernel_.arguments.use({result.step, Part::output}), " + ",
                                indexer_.row_start({.row = row_, .width = result.width}));
  const int heavy = kernel_.fusion.heavy;
  const bool waits_for_memory = heavy < 0 || kernel_.program.node(heavy).as<Reduce>() != nullptr;
  const bool whole_lines =
      result.width * size_of(kernel_.program.node(result.step).dtype) % 64 == 0;
  // Every team of a crew has the whole result.
  if (kernel_.crew > 1) return "if (rank_in_crew(row) == 0) store(" + place;
  if (kernel_.target.cuda || !waits_for_memory || !whole_lines) return "store(" + place;
  return str("store_stream(", kernel_.arguments.use({result.step, Part::bypass}), ", ", place);
}

Scope& Hook::open_members() {
  for (const auto& pooled : kernel_.fusion.pooled) {
    const Site group{.row = row_, .width = pooled.width};
    reduce_first(pooled.step, group);
    const Site site = open_pass(code_.root(), group);
    value(pooled.step, pooled.width == 1 ? group : site);  // The pass carries it to the rows.
    Code::close(*site.loop);
  }
  const EntryLoop members = open_entries(kernel_.fusion.heavy, code_.root(), {.row = row_});
  row_ = members.source.row;
  indexer_.place_in_group(row_, kernel_.fusion.heavy);
  return members.body;
}

void Hook::stage(int step, i64 width) { store({{step, "stage(staged"}}, width); }

void Hook::store(const std::vector<Store>& stores, i64 width) {
  Site site{.row = row_, .width = width};
  if (extent_ == Extent::run) {
    site.column = {"c"};
    site.lanes = kernel_.lanes(0);
  } else {
    for (const Store& each : stores) reduce_first(each.step, site);
    site =
        open_pass(code_.scope_of({row_}), site, extent_ == Extent::window ? "window" : "columns");
  }
  Scope& loop = code_.scope_of({site.column});
  std::vector<std::string> calls;
  for (const Store& each : stores) {
    const Var result = value(each.step, width == 1 ? site.whole_row() : site);
    calls.push_back(str(each.call, ", ", site.column, ", ", result, ");"));
  }
  // A short chain needs no help to overlap the next, and a long one would compile slowly.
  constexpr int kLeastCost = 16, kMostCost = 128;
  const int cost = costs_[&loop];
  if (!kernel_.target.cuda && extent_ == Extent::row && cost >= kLeastCost && cost <= kMostCost)
    return Code::close(loop, str("[=, &a]() ES_INLINE { ", join(calls, " "), " }"));
  for (std::string& call : calls) Code::say(loop, std::move(call));
  if (extent_ != Extent::run) Code::close(loop);
}

Site Hook::open_pass(Scope& scope, const Site& row, std::string_view loop) {
  Site site = row.whole_row();
  site.lanes = kernel_.lanes(row.width);
  site.even = site.lanes % 2 == 0 && row.width % 2 == 0;
  const std::string column = code_.name('c');
  const std::string header = str(loop, "<", row.width, ", ", site.lanes, ">(", scope.team,
                                 ", ES_EACH(Run<", site.lanes, ">, ", column, ") {");
  Scope& pass = code_.open(scope, header, "});", "alone");
  site.column = {column, &pass};
  site.loop = loop == "window" ? nullptr : &pass;
  return site;
}

bool Hook::can_carry(const Site& site) const {
  return site.loop != nullptr && !site.column_guard && site.width <= kWidestCarried &&
         site.row.scope != site.loop && site.row_guard.scope != site.loop;
}

Var Hook::carried(int step, const Site& site) {
  const auto found = carried_.find(row_key(step, site));
  if (found == carried_.end()) return {};
  auto& [earlier, there, array] = found->second;
  Scope& pass = *there.loop;
  const Scope* here = site.loop->parent;
  const bool from_group = pass.parent == &code_.root() && here == row_.scope;
  if (!pass.closed || (pass.parent != here && !from_group)) return {};
  if (array.empty()) {
    array = code_.name('k');
    pass.preamble.push_back(str("auto ", array, " = keep<", registers(step), ", ", site.width, ", ",
                                site.lanes, ">(", pass.parent->team, ");"));
    Code::say(pass, str(array, ".put(", there.column, ", ", earlier, ");"));
  }
  return code_.phrase(str(array, "[", site.column, "]"), {site.column});
}

Var Hook::value(int step, const Site& site) {
  const std::string key = site_key(step, site);
  if (const auto known = values_.find(key); known != values_.end()) {
    if (!known->second.scope->closed) return known->second;
  }
  Var result = can_carry(site) ? carried(step, site) : Var{};
  if (!result) {
    const auto dispatch = [&](const auto& node) { return compute(step, node, site); };
    result = is_loaded(step) ? load(step, site)
                             : std::visit(dispatch, kernel_.program.node(step).payload);
    if (can_carry(site) && result.scope == site.loop) {
      carried_.try_emplace(row_key(step, site), Carried{result, site, {}});
    }
  }
  return values_[key] = result;
}

Var Hook::load(int step, const Site& site) {
  const auto held = kernel_.held.find(step);
  const bool is_held = held != kernel_.held.end();
  std::string place =
      is_held ? str("held + ", held->second) : kernel_.arguments.use({step, Part::input});
  if (!is_held && site.row.text != "0") place += " + " + indexer_.row_start(site);
  if (!kernel_.target.cuda && !is_held) prefetch(step, site);
  const Var guard = indexer_.both(site.row_guard, site.column_guard);
  const bool streams =
      !kernel_.target.cuda && kernel_.fusion.heavy < 0 && site.row.text == "r" && site.lanes > 0;
  const std::string call = guard     ? str("load_if(", guard, ", ")
                           : streams ? "load_stream("
                                     : "load(";
  return code_.let('v', str(call, place, ", ", site.column, ")"), {site.row, site.column, guard});
}

void Hook::prefetch(int step, const Site& site) {
  // The core overlaps the reads of short rows by itself, and finds the rest of a long one.
  // What is on its way fills half of L1 at most.
  constexpr i64 kLeastBytes = 32, kMostBytes = 512, kBytesAhead = 16384, kMostAhead = 64;
  const i64 bytes =
      std::min(site.width * i64(size_of(kernel_.program.node(step).dtype)), kMostBytes);
  if (site.loop == nullptr || site.loop->parent != site.row.scope || bytes < kLeastBytes ||
      prefetched_.contains(step)) {
    return;
  }
  const Var later = indexer_.ahead_of(site.row, std::min(kBytesAhead / bytes, kMostAhead));
  if (!later) return;
  prefetched_.insert(step);
  Code::say(*site.row.scope,
            str("prefetch<", bytes, ">(", kernel_.arguments.use({step, Part::input}), " + ", later,
                " * ", site.width, ");"));
}

Var Hook::lane_by_lane(int step, const Site& site) {
  Scope& scope = code_.scope_of({site.row, site.column, site.row_guard, site.column_guard});
  Var result{code_.name('v'), &scope};
  const std::string column = code_.name('c');
  const std::string header = str("const auto ", result, " = lane_by_lane<", registers(step), ">(",
                                 site.row_guard ? site.row_guard.text : "true", ", ", site.column,
                                 ", ES_EACH(int, ", column, ") {");
  Scope& lane = code_.open(scope, header, "});", "alone");
  Code::close(lane, value(step, site.at_element({column, &lane})).text);
  return result;
}

Var Hook::compute(int, const Input&, const Site& site) {
  return code_.let('v', str("position(", indexer_.row_start(site), ", ", site.column, ")"),
                   {site.row, site.column});
}

Var Hook::compute(int step, const Map& node, const Site& site) {
  const DType dtype = kernel_.program.node(step).dtype;
  std::array<Var, kMaxOperands> uses;
  std::vector<std::string> operands;
  for (int i = 0; i < node.op->arity; ++i) {
    const int operand = kernel_.program.steps[step].operands[i];
    if (operand < 0) {
      operands.push_back(kernel_.arguments.use({step, Part::scalar, i}));
      continue;
    }
    uses[i] = value(operand, site);
    const bool converts = register_type(kernel_.program.node(operand).dtype) != node.compute;
    operands.push_back(converts ? str("to<", type_name(node.compute), ">(", uses[i], ")")
                                : uses[i].text);
  }
  std::string text =
      str("map<", kernel_.op_name(*node.op, node.compute, dtype), ">(", join(operands), ")");
  const bool exact = dtype == node.compute || (is_floating(dtype) && !node.rounds);
  if (!exact || register_type(dtype) != node.compute) {
    text = str("to<", type_name(exact ? register_type(dtype) : dtype), ">(", text, ")");
  }
  costs_[&code_.scope_of({uses[0], uses[1], uses[2]})] += node.op->cost;
  return code_.let('v', text, {uses[0], uses[1], uses[2]});
}

Var Hook::compute(int step, const Gather& node, const Site& site) {
  if (node.uniform) return value(source_of(step), {.row = {"0"}, .row_guard = site.row_guard});
  if (node.swaps_pairs() && site.width % 2 == 0) return swap_pairs(step, site);
  if (is_measured(step, site)) {
    const auto slot = std::ranges::find(*measured_, source_of(step)) - measured_->begin();
    if (slot == std::ssize(*measured_)) measured_->push_back(source_of(step));
    return code_.phrase(str("measured[", slot, "]"), {});
  }
  const std::optional<Site> here = indexer_.reframe(site, node.width);
  const std::optional<Followed> source = here ? indexer_.follow(step, *here) : std::nullopt;
  if (!source) return lane_by_lane(step, site);
  Var result = value(source_of(step), source->site);
  if (!source->present) return result;
  return code_.let('v', str("or_zero(", source->present, ", ", result, ")"),
                   {source->present, result});
}

// Both of a pair are usually in one register. The source keeps the site's width either way.
Var Hook::swap_pairs(int step, const Site& site) {
  if (site.lanes == 0) {
    Site other = site;
    other.column = code_.let('c', str(site.column, " ^ 1"), {site.column});
    return value(source_of(step), other);
  }
  if (!site.aligned || !site.even) return lane_by_lane(step, site);
  const Var source = value(source_of(step), site);
  return code_.let('v', str("swap_pairs(", source, ")"), {source});
}

Var Hook::compute(int step, const Contract&, const Site& site) {
  Var sums = read_sums(site);
  if (is_floating(kernel_.program.node(step).dtype)) return sums;
  // Skeletons pass all sums along as the bits of floats.
  return code_.let('v', str("view<int>(", sums, ")"), {sums});
}

Var Hook::compute(int, const Attend&, const Site& site) { return read_sums(site); }

Var Hook::compute(int, const Outer&, const Site& site) { return read_sums(site); }

Var Hook::read_sums(const Site& site) {
  const std::string call = site.column_guard ? str("load_if(", site.column_guard, ", ") : "load(";
  return code_.let('v', str(call, "sums, ", site.column, ")"), {site.column, site.column_guard});
}

}  // namespace espalier::detail
