#include "emit/hook.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace espalier::detail {
namespace {

using Part = Binding::Part;

/// A wider row would not fit on the stack, so later passes compute its values again.
constexpr i64 kWidestCarried = 8192;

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
  std::map<i64, std::vector<Store>> by_width;
  for (const auto& result : kernel_.fusion.results) {
    const std::string start = indexer_.row_start({.row = {"r"}, .width = result.width});
    const std::string out = kernel_.arguments.use({result.step, Part::output});
    by_width[result.width].push_back({result.step, str("store(", out, " + ", start)});
  }
  for (const auto& [width, stores] : by_width) store(stores, width);
}

void Hook::stage(int step, i64 width) { store({{step, "stage(staged"}}, width); }

void Hook::store(const std::vector<Store>& stores, i64 width) {
  Site site{.row = {"r"}, .width = width};
  if (extent_ == Extent::run) {
    site.column = {"c"};
    site.lanes = kernel_.lanes(0);
  } else {
    for (const Store& each : stores) reduce_first(each.step, site);
    site = open_pass(code_.root(), site, extent_ == Extent::window ? "window" : "columns");
  }
  Scope& loop = code_.scope_of({site.column});
  for (const Store& each : stores) {
    const Var result = value(each.step, width == 1 ? site.whole_row() : site);
    Code::say(loop, str(each.call, ", ", site.column, ", ", result, ");"));
  }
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
  if (!pass.closed || pass.parent != site.loop->parent) return {};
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
  const Var guard = indexer_.both(site.row_guard, site.column_guard);
  const bool streams =
      !kernel_.target.cuda && kernel_.fusion.heavy < 0 && site.row.text == "r" && site.lanes > 0;
  const std::string call = guard     ? str("load_if(", guard, ", ")
                           : streams ? "load_stream("
                                     : "load(";
  return code_.let('v', str(call, place, ", ", site.column, ")"), {site.row, site.column, guard});
}

Var Hook::lane_by_lane(int step, const Site& site) {
  Scope& scope = code_.scope_of({site.row, site.column, site.row_guard, site.column_guard});
  Var result{code_.name('v'), &scope};
  const std::string column = code_.name('c');
  const std::string header = str("const auto ", result, " = lane_by_lane<", registers(step), ">(",
                                 site.row_guard ? site.row_guard.text : "true", ", ", site.column,
                                 ", ES_EACH(int, ", column, ") {");
  Scope& lane = code_.open(scope, header, "});", "alone");
  Site one = site;
  one.column = {column, &lane};
  one.lanes = 0;
  one.loop = nullptr;
  Code::say(lane, str("return ", value(step, one), ";"));
  Code::close(lane);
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
      str("map<", kernel_.op_name(*node.op, node.compute), ">(", join(operands), ")");
  const bool exact = dtype == node.compute || (is_floating(dtype) && !node.rounds);
  if (!exact || register_type(dtype) != node.compute) {
    text = str("to<", type_name(exact ? register_type(dtype) : dtype), ">(", text, ")");
  }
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
