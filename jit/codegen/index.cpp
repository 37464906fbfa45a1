#include "codegen/index.hpp"

#include "core/text.hpp"

namespace espalier::detail::codegen {

std::string row_key(int step, const Index& index) {
  return str(step, '|', index.row, '|', index.width, '|', index.row_guard);
}

std::string index_key(int step, const Index& index) {
  return str(row_key(step, index), '|', index.column, '|', index.column_guard);
}

std::string for_header(const std::string& entry, const EntryRange& range, i64 stride) {
  const std::string next = stride == 1 ? str("++", entry) : str(entry, " += ", stride);
  return str("for (i64 ", entry, " = ", range.first, "; ", entry, " < ", range.last, "; ", next,
             ") {");
}

std::string Indexer::row_start(const Index& index) {
  if (index.row.text == "0" || index.width <= 1) return index.row.text;
  return str(index.row, " * ", arguments_.number(index.width, fusion_.is_open(index.width)));
}

Var Indexer::both(const Var& a, const Var& b) {
  if (!a || !b) return a ? a : b;
  return code_.let('p', str(a, " && ", b), {a, b});
}

Var Indexer::first_column(const Index& index) {
  return index.lanes > 0 ? code_.phrase(index.column.text + ".at", {index.column}) : index.column;
}

void Indexer::move_to(Index& index, const std::string& column, std::initializer_list<Var> uses) {
  const Var start = code_.phrase(column, uses);
  const std::string text = index.lanes > 0 ? str(index.column, ".moved_to(", column, ")") : column;
  index.column = code_.let('c', text, {index.column, start});
  index.loop = nullptr;
}

bool Indexer::may_start_at(const Index& index, i64 offset) const {
  return index.lanes == 0 || !aligned_vectors_ || offset % index.lanes == 0;
}

std::optional<Index> Indexer::reframe(const Index& index, i64 width) {
  if (index.width == width) return index;
  Index result = index;
  result.width = width;
  const Var at = first_column(index);
  // The text may not depend on whether an open width happens to be a multiple of a vector.
  const bool from_open = fusion_.is_open(index.width), to_open = fusion_.is_open(width);
  const auto ratio = [&](i64 wide, i64 narrow) {
    return arguments_.number(wide / narrow, from_open != to_open);
  };
  if (width % index.width == 0) {
    const std::string parts = ratio(width, index.width);
    result.row = code_.let('i', str(index.row, " / ", parts), {index.row});
    move_to(result,
            str("int(", index.row, " % ", parts, ") * ", arguments_.number(index.width, from_open),
                " + ", at),
            {index.row, at});
    result.aligned &= index.lanes == 0 || (!from_open && index.width % index.lanes == 0);
    return result;
  }
  const bool divides = index.width % width == 0;
  if (index.lanes > 0 && !(divides && index.aligned && !to_open && width % index.lanes == 0))
    return std::nullopt;
  // The row now depends on the column, and so does its guard.
  result.row_guard = both(index.row_guard, index.column_guard);
  result.column_guard = {};
  const std::string columns = arguments_.number(width, to_open);
  if (divides) {
    const std::string row =
        str("i64(", index.row, ") * ", ratio(index.width, width), " + ", at, " / ", columns);
    result.row = code_.let('i', row, {index.row, at});
    move_to(result, str(at, " % ", columns), {at});
  } else {
    const Var element = code_.let('i', str("i64(", row_start(index), ") + ", at), {index.row, at});
    result.row = code_.let('i', str(element, " / ", columns), {element});
    move_to(result, str("int(", element, " % ", columns, ")"), {element});
  }
  if (width == 1) result = result.at_element({"0"});
  return result;
}

Var Indexer::read_index(const std::string& table, const Var& slot, const Var& guard, int otherwise,
                        bool by_group) {
  const std::string thread_group = by_group ? code_.scope_of({slot, guard}).thread_group : "alone";
  const std::string read = str("index_at(", thread_group, ", ", table, ", ", slot, ")");
  return code_.let('i', guard ? str(guard, " ? ", read, " : ", otherwise) : read, {slot, guard});
}

Followed Indexer::through_table(int step, const Var& slot, const Index& index) {
  Followed result{index};
  // A shuffle in the loop over a matrix's entries would keep their loads from overlapping.
  const Relation& rows = *program_.node(step).relation();
  const Var row = read_index(arguments_.use(args::sources, step), slot, index.row_guard, -1,
                             !rows.short_rows && !rows.reuses);
  result.index.row = row;
  looked_up_[row.text] = {step, slot};
  if (rows.partial) {
    result.present = result.index.row_guard = code_.let('p', str(row, " >= 0"), {row});
  }
  return result;
}

Followed Indexer::through_affine(int step, const Var& slot, const Index& index, Var* fastest) {
  const std::vector<Dim>& dims = program_.node(step).relation()->affine.dims;
  Followed result{index};
  std::string sum = arguments_.use(args::offset, step);
  Var rest = slot;
  for (int d = static_cast<int>(dims.size()) - 1; d >= 0; --d) {
    const auto argument = [&](const ArgumentKind& kind) { return arguments_.use(kind, step, d); };
    Var dim = rest;
    if (d > 0) {
      const Var above = code_.let(
          'i',
          str("quotient(", rest, ", ", argument(args::size), ", ", argument(args::reciprocal), ")"),
          {rest});
      dim = code_.phrase(str("(", rest, " - ", above, " * ", argument(args::size), ")"), {rest});
      rest = above;
    }
    if (dims[d].stride != 0) sum += str(" + ", dim, " * ", argument(args::stride));
    if (fastest != nullptr && d + 1 == std::ssize(dims)) {
      *fastest = dim;
    } else if (dims[d].bounded()) {
      const std::string inside =
          str("within(", dim, ", ", argument(args::first), ", ", argument(args::last), ")");
      result.present = both(result.present, code_.let('p', inside, {slot}));
    }
  }
  result.index.row = code_.let('i', sum, {slot});
  result.index.row_guard = both(index.row_guard, result.present);
  return result;
}

Followed Indexer::follow_row(int step, const Index& index) {
  const Relation* rows = program_.node(step).relation();
  if (rows == nullptr) return {index};
  if (rows->kind == Relation::Kind::affine) return through_affine(step, index.row, index);
  const bool own_group = index.row.text == member_ && rows->has_groups(*members_groups_);
  if (rows->kind == Relation::Kind::table && !own_group)
    return through_table(step, index.row, index);
  Followed result{index};
  result.index.row = {own_group ? "r" : "0"};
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
  const Var slot = ahead_of(found->second.second, distance);
  if (!slot) return {};
  const std::string table = arguments_.use(args::sources, step);
  const std::string length = arguments_.use(args::length, step);
  return code_.let('i', str("index_within(", table, ", ", slot, ", ", length, ")"), {slot});
}

bool Indexer::has_open_extent(const Gather& node) const {
  bool open = false;
  node.each_extent([&](i64 extent) { open |= fusion_.is_open(extent); });
  return open;
}

// If any of the node's extents is open, then all its large ones are, and their products too.
bool Indexer::is_open_in(const Gather& node, i64 extent) const {
  return std::abs(extent) > kLargestFixedExtent && has_open_extent(node);
}

std::string Indexer::extent_in(const Gather& node, i64 extent) {
  return arguments_.number(extent, is_open_in(node, extent));
}

std::optional<Followed> Indexer::follow_columns(const Gather& node, const Index& index) {
  Followed result{index};
  Index& source = result.index;
  const std::vector<Dim>& dims = node.columns.dims;
  if (dims.empty()) {
    if (node.source_width == 1) source = source.at_element({"0"});
    return result;
  }

  const auto is_open = [&](i64 extent) { return is_open_in(node, extent); };
  const auto number = [&](i64 extent) { return extent_in(node, extent); };

  const Dim& fastest = dims.back();
  const bool run = index.lanes > 0 && fastest.stride == 1;
  if (index.lanes > 0) {
    // All lanes must share their other dims, and fall on the same side of each bound.
    const auto between_runs = [&](i64 column) {
      return index.aligned && !is_open(column) && column % index.lanes == 0;
    };
    const bool whole = (dims.size() == 1 || between_runs(fastest.size)) &&
                       (fastest.first == 0 || between_runs(fastest.first)) &&
                       (fastest.last == fastest.size || between_runs(fastest.last));
    if (!whole || (!run && fastest.stride != 0)) return std::nullopt;
  }

  const Var at = first_column(index);
  std::string sum = number(node.columns.offset);
  i64 place = 1, starts = node.columns.offset;
  for (auto dim = dims.rbegin(); dim != dims.rend(); place *= dim++->size) {
    std::string value = place == 1 ? at.text : str(at, " / ", number(place));
    if (&*dim != &dims.front()) value += " % " + number(dim->size);
    if (dim->stride != 0) sum += str(" + ", value, " * ", number(dim->stride));
    if (&*dim != &fastest) starts |= dim->stride;
    if (dim->bounded()) {
      const std::string first = number(dim->first), last = number(dim->last);
      const std::string inside = str("within(", value, ", ", first, ", ", last, ")");
      result.present = both(result.present, code_.let('p', inside, {at}));
    }
  }
  source.column_guard = both(index.column_guard, result.present);
  if (!run) {
    source = source.at_element(node.source_width == 1 ? Var{"0"} : code_.let('c', sum, {at}));
    return result;
  }
  if (!may_start_at(index, starts | node.source_width)) return std::nullopt;
  move_to(source, sum, {at});
  source.aligned &= !has_open_extent(node) && starts % index.lanes == 0;
  if (node.source_width == 1) source = source.at_element({"0"});
  return result;
}

std::optional<Followed> Indexer::follow(int step, const Index& index) {
  const Gather& node = *program_.node(step).as<Gather>();
  const std::optional<Followed> columns = follow_columns(node, index);
  if (!columns) return std::nullopt;
  Followed result = follow_row(step, columns->index);
  result.index.width = node.source_width;
  result.present = both(result.present, columns->present);
  return result;
}

std::pair<Followed, Var> Indexer::first_tap(int step, const Index& index) {
  const Var slot =
      code_.let('i', str(index.row, " * ", arguments_.use(args::taps, step)), {index.row});
  Var dim;
  const Followed tap = through_affine(step, slot, index, &dim);
  return {tap, dim};
}

EntryRange Indexer::entries(int step, const Index& index) {
  const Relation& rows = *program_.node(step).relation();
  if (rows.kind == Relation::Kind::csr) {
    const std::string offsets = arguments_.use(args::offsets, step);
    const Var below = code_.phrase(index.row.text + " + 1", {index.row});
    return {read_index(offsets, index.row, index.row_guard, 0).text,
            read_index(offsets, below, index.row_guard, 0).text};
  }
  std::string first = "0", last = arguments_.use(args::taps, step);
  if (!rows.regular) return {first, last};

  // The taps that exist are one range, so the loop needs no guard.
  const auto [tap, dim] = first_tap(step, index);
  if (const int d = int(rows.affine.dims.size()) - 1; rows.affine.dims[d].bounded()) {
    first = str("-smaller<i64>(", dim, " - ", arguments_.use(args::first, step, d), ", 0)");
    last = str("smaller(", last, ", ", arguments_.use(args::last, step, d), " - ", dim, ")");
  }
  if (tap.index.row_guard) last = str("(", tap.index.row_guard, " ? ", last, " : 0)");
  const auto bound = [&, &row = tap.index.row](const std::string& count) {
    return code_
        .let('i', rows.consecutive() ? str(row, " + ", count) : str("i64(", count, ")"),
             {index.row, index.row_guard})
        .text;
  };
  return {bound(first), bound(last)};
}

Followed Indexer::follow_entry(int step, const Index& index, const Var& entry) {
  const Relation& rows = *program_.node(step).relation();
  if (rows.kind == Relation::Kind::affine && !rows.regular) {
    const std::string slot = str(index.row, " * ", arguments_.use(args::taps, step), " + ", entry);
    return through_affine(step, code_.let('i', slot, {entry}), index);
  }
  // An absent row has no entries, so inside the loop it needs no guard.
  Followed result{index};
  result.index.row_guard = {};
  if (rows.regular && !rows.consecutive()) {
    const std::string stride = arguments_.use(args::stride, step, int(rows.affine.dims.size()) - 1);
    const Var start = first_tap(step, index).first.index.row;
    result.index.row = code_.let('i', str(start, " + ", entry, " * ", stride), {entry});
    return result;
  }
  entries_.insert(entry.text);
  result.index.row = entry;
  return rows.listed ? through_table(step, entry, result.index) : result;
}

}  // namespace espalier::detail::codegen
