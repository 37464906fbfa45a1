// The list of ops, for a binding or a reference page. Each op's entry adds itself to it.
#pragma once

#include <string_view>
#include <vector>

namespace espalier::detail {

struct ScalarOp;

struct OpArgument {
  std::string_view name;
  /// For a tensor, the kinds that it may be, such as "sparse". Otherwise the C++ type.
  std::string_view type;
  /// As C++ text. It is empty if the argument is required.
  std::string_view default_value = {};
};

struct OpEntry {
  std::string_view name, doc;
  /// "dense", "varlen" or "sparse", or "like(x)" for the kind of that argument. Several results are
  /// in brackets.
  std::string_view result;
  std::vector<OpArgument> arguments;
  /// The header that has the entry.
  std::string_view file;
  /// Null unless the op is elementwise.
  const ScalarOp* scalar_op = nullptr;
};

/// In the order of the headers. An op with several signatures has an entry for each.
std::vector<OpEntry> op_list();

}  // namespace espalier::detail

// src/catalog/op_list.cpp defines these two before it includes the ops' headers. In every other
// file they expand to nothing, so the list costs users no compilation time.
#ifndef ESPALIER_DETAIL_LIST_OP
#define ESPALIER_DETAIL_LIST_OP(...)
#define ESPALIER_DETAIL_COMPILE_FORMULA(name, typing)
#endif

// Likewise, python/listed defines these three, to make each entry a Python function.
#ifndef ESPALIER_DETAIL_BIND_RULE
#define ESPALIER_DETAIL_BIND_RULE(name, result, doc, ...)
#define ESPALIER_DETAIL_BIND_COMPOSITE(name, result, doc, ...)
#define ESPALIER_DETAIL_BIND_FORMULA(name)
#endif
