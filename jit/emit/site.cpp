#include "emit/site.hpp"

#include "core/text.hpp"

namespace espalier::detail {

using Part = Binding::Part;

std::string row_key(int step, const Site& site) {
  return str(step, '|', site.row, '|', site.width, '|', site.row_guard);
}

std::string site_key(int step, const Site& site) {
  return str(row_key(step, site), '|', site.column, '|', site.column_guard);
}

std::string for_header(const std::string& entry, const EntryRange& range, i64 stride) {
  const std::string next = stride == 1 ? str("++", entry) : str(entry, " += ", stride);
  return str("for (i64 ", entry, " = ", range.first, "; ", entry, " < ", range.last, "; ", next,
             ") {");
}

std::string Indexer::row_start(const Site& site) const {
  if (site.row.text == "0" || site.width <= 1) return site.row.text;
  return str(site.row, " * ", site.width);
}

Var Indexer::both(const Var& a, const Var& b) {
  if (!a || !b) return a ? a : b;
  return code_.let('p', str(a, " && ", b), {a, b});
}

Var Indexer::first_column(const Site& site) {
  return site.lanes > 0 ? code_.phrase(site.column.text + ".at", {site.column}) : site.column;
}

void Indexer::move_to(Site& site, const std::string& column, std::initializer_list<Var> uses) {
  const Var start = code_.phrase(column, uses);
  const std::string text = site.lanes > 0 ? str(site.column, ".moved_to(", column, ")") : column;
  site.column = code_.let('c', text, {site.column, start});
  site.loop = nullptr;
}

// A GPU's vector accesses must be aligned; a CPU's need not be.
bool Indexer::may_start_at(const Site& site, i64 offset) const {
  return site.lanes == 0 || !target_.cuda || offset % site.lanes == 0;
}

std::optional<Site> Indexer::reframe(const Site& site, i64 width) {
  if (site.width == width) return site;
  Site result = site;
  result.width = width;
  const Var at = first_column(site);
  if (width % site.width == 0) {
    const i64 parts = width / site.width;
    result.row = code_.let('i', str(site.row, " / ", parts), {site.row});
    move_to(result, str("int(", site.row, " % ", parts, ") * ", site.width, " + ", at),
            {site.row, at});
    result.aligned &= site.lanes == 0 || site.width % site.lanes == 0;
    return result;
  }
  const bool divides = site.width % width == 0;
  if (site.lanes > 0 && !(divides && site.aligned && width % site.lanes == 0)) return std::nullopt;
  // The row now depends on the column, and so does its guard.
  result.row_guard = both(site.row_guard, site.column_guard);
  result.column_guard = {};
  if (divides) {
    const std::string row =
        str("i64(", site.row, ") * ", site.width / width, " + ", at, " / ", width);
    result.row = code_.let('i', row, {site.row, at});
    move_to(result, str(at, " % ", width), {at});
  } else {
    const Var element = code_.let('i', str("i64(", row_start(site), ") + ", at), {site.row, at});
    result.row = code_.let('i', str(element, " / ", width), {element});
    move_to(result, str("int(", element, " % ", width, ")"), {element});
  }
  if (width == 1) result = result.at_element({"0"});
  return result;
}

Var Indexer::read_index(const std::string& table, const Var& index, const Var& guard, int otherwise,
                        bool shares) {
  const std::string team = shares ? code_.scope_of({index, guard}).team : "alone";
  const std::string read = str("index_at(", team, ", ", table, ", ", index, ")");
  return code_.let('i', guard ? str(guard, " ? ", read, " : ", otherwise) : read, {index, guard});
}

Followed Indexer::through_table(int step, const Var& index, const Site& site) {
  Followed result{site};
  // A shuffle in the loop over a matrix's entries would keep their loads from overlapping.
  const Relation& rows = *program_.node(step).relation();
  const Var row = read_index(arguments_.use({step, Part::sources}), index, site.row_guard, -1,
                             !rows.brief && !rows.reuses);
  result.site.row = row;
  looked_up_[row.text] = {step, index};
  if (rows.partial) {
    result.present = result.site.row_guard = code_.let('p', str(row, " >= 0"), {row});
  }
  return result;
}

Followed Indexer::through_affine(int step, const Var& index, const Site& site, Var* fastest) {
  const std::vector<Digit>& digits = program_.node(step).relation()->strided.digits;
  Followed result{site};
  std::string sum = arguments_.use({step, Part::offset});
  Var rest = index;
  for (int d = static_cast<int>(digits.size()) - 1; d >= 0; --d) {
    const auto argument = [&](Part part) { return arguments_.use({step, part, d}); };
    Var digit = rest;
    if (d > 0) {
      const Var above = code_.let(
          'i',
          str("quotient(", rest, ", ", argument(Part::size), ", ", argument(Part::reciprocal), ")"),
          {rest});
      digit = code_.phrase(str("(", rest, " - ", above, " * ", argument(Part::size), ")"), {rest});
      rest = above;
    }
    if (digits[d].stride != 0) sum += str(" + ", digit, " * ", argument(Part::stride));
    if (fastest != nullptr && d + 1 == std::ssize(digits)) {
      *fastest = digit;
    } else if (digits[d].bounded()) {
      const std::string inside =
          str("within(", digit, ", ", argument(Part::first), ", ", argument(Part::last), ")");
      result.present = both(result.present, code_.let('p', inside, {index}));
    }
  }
  result.site.row = code_.let('i', sum, {index});
  result.site.row_guard = both(site.row_guard, result.present);
  return result;
}

Followed Indexer::follow_row(int step, const Site& site) {
  const Relation* rows = program_.node(step).relation();
  if (rows == nullptr) return {site};
  if (rows->kind == Relation::Kind::affine) return through_affine(step, site.row, site);
  const bool own_group = site.row.text == member_ && rows->has_groups(*members_groups_);
  if (rows->kind == Relation::Kind::table && !own_group) return through_table(step, site.row, site);
  Followed result{site};
  result.site.row = {own_group ? "r" : "0"};
  return result;
}

void Indexer::place_in_group(const Var& member, int step) {
  member_ = member.text;
  members_groups_ = program_.node(step).relation();
}

Var Indexer::ahead_of(const Var& row, i64 distance) {
  if (entries_.contains(row.text)) return code_.phrase(str("(", row, " + ", distance, ")"), {row});
  const auto found = looked_up_.find(row.text);
  if (found == looked_up_.end()) return {};
  const int step = found->second.first;
  const Var index = ahead_of(found->second.second, distance);
  if (!index) return {};
  const std::string table = arguments_.use({step, Part::sources});
  const std::string length = arguments_.use({step, Part::length});
  return code_.let('i', str("index_within(", table, ", ", index, ", ", length, ")"), {index});
}

std::optional<Followed> Indexer::follow_columns(const Gather& node, const Site& site) {
  Followed result{site};
  Site& source = result.site;
  const std::vector<Digit>& digits = node.columns.digits;
  if (digits.empty()) {
    if (node.source_width == 1) source = source.at_element({"0"});
    return result;
  }

  const Digit& fastest = digits.back();
  const bool run = site.lanes > 0 && fastest.stride == 1;
  if (site.lanes > 0) {
    // All lanes must share their other digits, and fall on the same side of each bound.
    const auto between_runs = [&](i64 column) { return site.aligned && column % site.lanes == 0; };
    const bool whole = (digits.size() == 1 || between_runs(fastest.size)) &&
                       (fastest.first == 0 || between_runs(fastest.first)) &&
                       (fastest.last == fastest.size || between_runs(fastest.last));
    if (!whole || (!run && fastest.stride != 0)) return std::nullopt;
  }

  const Var at = first_column(site);
  std::string sum = str(node.columns.offset);
  i64 place = 1, starts = node.columns.offset;
  for (auto digit = digits.rbegin(); digit != digits.rend(); place *= digit++->size) {
    std::string value = place == 1 ? at.text : str(at, " / ", place);
    if (&*digit != &digits.front()) value += str(" % ", digit->size);
    if (digit->stride != 0) sum += str(" + ", value, " * ", digit->stride);
    if (&*digit != &fastest) starts |= digit->stride;
    if (digit->bounded()) {
      const std::string inside = str("within(", value, ", ", digit->first, ", ", digit->last, ")");
      result.present = both(result.present, code_.let('p', inside, {at}));
    }
  }
  source.column_guard = both(site.column_guard, result.present);
  if (!run) {
    source = source.at_element(node.source_width == 1 ? Var{"0"} : code_.let('c', sum, {at}));
    return result;
  }
  if (!may_start_at(site, starts | node.source_width)) return std::nullopt;
  move_to(source, sum, {at});
  source.aligned &= starts % site.lanes == 0;
  if (node.source_width == 1) source = source.at_element({"0"});
  return result;
}

std::optional<Followed> Indexer::follow(int step, const Site& site) {
  const Gather& node = *program_.node(step).as<Gather>();
  const std::optional<Followed> columns = follow_columns(node, site);
  if (!columns) return std::nullopt;
  Followed result = follow_row(step, columns->site);
  result.site.width = node.source_width;
  result.present = both(result.present, columns->present);
  return result;
}

std::pair<Followed, Var> Indexer::first_tap(int step, const Site& site) {
  const Var index =
      code_.let('i', str(site.row, " * ", arguments_.use({step, Part::taps})), {site.row});
  Var digit;
  const Followed tap = through_affine(step, index, site, &digit);
  return {tap, digit};
}

EntryRange Indexer::entries(int step, const Site& site) {
  const Relation& rows = *program_.node(step).relation();
  if (rows.kind == Relation::Kind::csr) {
    const std::string offsets = arguments_.use({step, Part::offsets});
    const Var below = code_.phrase(site.row.text + " + 1", {site.row});
    return {read_index(offsets, site.row, site.row_guard, 0).text,
            read_index(offsets, below, site.row_guard, 0).text};
  }
  std::string first = "0", last = arguments_.use({step, Part::taps});
  if (!rows.regular) return {first, last};

  // The taps that exist are one range, so the loop needs no guard.
  const auto [tap, digit] = first_tap(step, site);
  if (const int d = int(rows.strided.digits.size()) - 1; rows.strided.digits[d].bounded()) {
    first = str("-smaller<i64>(", digit, " - ", arguments_.use({step, Part::first, d}), ", 0)");
    last = str("smaller(", last, ", ", arguments_.use({step, Part::last, d}), " - ", digit, ")");
  }
  if (tap.site.row_guard) last = str("(", tap.site.row_guard, " ? ", last, " : 0)");
  const auto bound = [&, &row = tap.site.row](const std::string& count) {
    return code_
        .let('i', rows.consecutive() ? str(row, " + ", count) : str("i64(", count, ")"),
             {site.row, site.row_guard})
        .text;
  };
  return {bound(first), bound(last)};
}

Followed Indexer::follow_entry(int step, const Site& site, const Var& entry) {
  const Relation& rows = *program_.node(step).relation();
  if (rows.kind == Relation::Kind::affine && !rows.regular) {
    const std::string index =
        str(site.row, " * ", arguments_.use({step, Part::taps}), " + ", entry);
    return through_affine(step, code_.let('i', index, {entry}), site);
  }
  // An absent row has no entries, so inside the loop it needs no guard.
  Followed result{site};
  result.site.row_guard = {};
  if (rows.regular && !rows.consecutive()) {
    const std::string stride =
        arguments_.use({step, Part::stride, int(rows.strided.digits.size()) - 1});
    const Var start = first_tap(step, site).first.site.row;
    result.site.row = code_.let('i', str(start, " + ", entry, " * ", stride), {entry});
    return result;
  }
  entries_.insert(entry.text);
  result.site.row = entry;
  return rows.listed ? through_table(step, entry, result.site) : result;
}

}  // namespace espalier::detail
