// Here each entry (include/espalier/expr/op_entry.hpp) also expands to a function template that
// defines the op in Python. The templates are instantiated after all the headers, with `Binder` as
// `Later`. It must be a translation unit of its own, since it defines the macros before any entry
// is read.

// clang-format off
#define ESPALIER_DETAIL_BIND_RULE(name, result, doc, ...)                                        \
  template <class Later>                                                                         \
  void bind_entry(Entry<__COUNTER__>, Later) {                                                   \
    const auto function = [](ESPALIER_DETAIL_COMMAS(TAKEN, name, __VA_ARGS__)) {                 \
      return Later::apply(detail::rules::name(ESPALIER_DETAIL_COMMAS(PASSED, name, __VA_ARGS__)) \
                          ESPALIER_DETAIL_EACH(OPERAND, name, __VA_ARGS__));                     \
    };                                                                                           \
    Later::define(#name, doc, #result, function, {ESPALIER_DETAIL_COMMAS(NAMED, name, __VA_ARGS__)}); \
  }

#define ESPALIER_DETAIL_BIND_COMPOSITE(name, result, doc, ...)                                   \
  template <class Later>                                                                         \
  void bind_entry(Entry<__COUNTER__>, Later) {                                                   \
    const auto function = [](ESPALIER_DETAIL_COMMAS(TAKEN, name, __VA_ARGS__)) {                 \
      return Later::typed([](auto&&... each) { return Later::erase(name(each...)); },            \
                          ESPALIER_DETAIL_COMMAS(NAME, name, __VA_ARGS__));                      \
    };                                                                                           \
    Later::define(#name, doc, #result, function, {ESPALIER_DETAIL_COMMAS(NAMED, name, __VA_ARGS__)}); \
  }

#define ESPALIER_DETAIL_BIND_FORMULA(name)       \
  template <class Later>                         \
  void bind_entry(Entry<__COUNTER__>, Later) {   \
    Later::template add_formula<op::name>();     \
  }

// The parameter that takes an argument, by its role.
#define ESPALIER_DETAIL_TAKEN(op, role, x, Type, RuleType, passed, check, ...) \
  ESPALIER_TAKEN_##role(Type, check) x
#define ESPALIER_TAKEN_held(Type, check) const typename Later::template Operand<Later::Kinds::check>&
#define ESPALIER_TAKEN_unread(Type, check) const typename Later::template Rows<Later::Kinds::check>&
#define ESPALIER_TAKEN_omissible(Type, check) const typename Later::Omitted&
#define ESPALIER_TAKEN_snapshot(Type, check) const typename Later::Snapshot&
#define ESPALIER_TAKEN_arithmetic(Type, check) const typename Later::Numeric&
#define ESPALIER_TAKEN_plain(Type, check) typename Later::template Same<Type>

#define ESPALIER_DETAIL_PASSED(op, role, x, ...) Later::passed(x)

// Its name and its default. A tensor that may be absent is None by default.
#define ESPALIER_DETAIL_NAMED(op, role, x, Type, RuleType, passed, check, text, ...) \
  Later::template named<ESPALIER_TAKEN_##role(Type, check)>(#x __VA_OPT__(, __VA_ARGS__))
// clang-format on

namespace espalier {

template <int Number>
struct Entry {};

constexpr int kFirstEntry = __COUNTER__ + 1;

}  // namespace espalier

#include "espalier/espalier.hpp"

namespace espalier {
constexpr int kEntries = __COUNTER__ - kFirstEntry;
}

#include <map>

#include "calls/options.hpp"
#include "core/memo.hpp"
#include "espalier/core/formula_listing.hpp"
#include "listed/entries.hpp"

namespace espalier::detail::python {
namespace {

using Tracer = Formula (*)(const Formula*);

std::map<std::string_view, Tracer>& tracers() {
  return never_destroyed([] { return new std::map<std::string_view, Tracer>; });
}

struct Binder {
  using Kinds = Takes;
  template <Takes Taken>
  using Operand = OperandOf<Taken>;
  template <Takes Taken>
  using Rows = RowsOf<Taken>;
  using Omitted = Optional;
  using Snapshot = Evaluated;
  using Numeric = AnyNumber;
  template <class T>
  using Same = T;

  template <class T>
  static Named named(const char* name) {
    return std::is_same_v<Bare<T>, Optional> ? Named(name, nb::none()) : Named(name);
  }
  template <class T>
  static Named named(const char* name, [[maybe_unused]] T value) {
    if constexpr (requires { Convert<Bare<T>>::kFields; }) {
      return name;
    } else {
      return {name, Convert<Bare<T>>::constant(value)};
    }
  }

  template <class Lambda>
  static void define(const char* name, const char* doc, std::string_view result, Lambda lambda,
                     std::initializer_list<Named> names) {
    // PyTorch's `unique` has another signature, which classes/torch_forms.cpp gives.
    if (std::string_view(name) == "unique") return;
    python::define(name, doc, lambda, names,
                   result == "dense"    ? "Tensor"
                   : result == "varlen" ? "VarLenTensor"
                   : result == "sparse" ? "SparseTensor"
                                        : nullptr);
  }

  static const Type& passed(const Optional& operand) { return Access::type(operand); }
  template <class T>
  static const T& passed(const T& argument) {
    return argument;
  }

  template <class... Operands>
  static TermPtr apply(const RulePtr& rule, const Operands&... operands) {
    return applied(rule, operands...);
  }

  /// Calls `function` with a `Lazy` for each operand, and a C++ number for each number.
  template <class Function>
  static auto typed(const Function& function) {
    return function();
  }
  template <class Function, class First, class... Rest>
  static auto typed(const Function& function, First& first, Rest&... rest) {
    const auto with = [&](auto&& head) {
      return typed([&](auto&&... tail) { return function(head, tail...); }, rest...);
    };
    if constexpr (requires { first.arg(); }) {
      return first.visit(with);
    } else if constexpr (std::is_same_v<Bare<First>, AnyNumber>) {
      const auto whole = [](auto number) { return i64(number); };
      return std::holds_alternative<double>(first) ? with(std::get<double>(first))
                                                   : with(std::visit(whole, first));
    } else {
      return with(first);
    }
  }

  template <class... Parts>
  static Results record(const char* name, const char* fields, const Parts&... parts) {
    return {{AnyTerm(parts).term...}, name, fields};
  }

  static TermPtr erase(const Expression auto& result) { return collapse(result); }
  template <class Kind>
  static Results erase(const std::vector<Lazy<Kind>>& results) {
    Results all;
    for (const Lazy<Kind>& result : results) all.terms.push_back(collapse(result));
    return all;
  }
  static Results erase(const SparsePair& pair) {
    return record(nullptr, nullptr, pair.first, pair.second);
  }
  template <class Kind>
  static Results erase(const Sorted<Kind>& sorted) {
    return record("Sorted", "values indices", sorted.values, sorted.indices);
  }
  template <class Kind>
  static Results erase(const Neighbors<Kind>& found) {
    return record("Neighbors", "indices squared_distances", found.indices, found.squared_distances);
  }
  static Results erase(const Unique& found) {
    return record("Unique", "values inverse counts", found.values, found.inverse, found.counts);
  }
  static Results erase(const CoalescedRows& rows) {
    return record("CoalescedRows", "voxels inverse", rows.voxels, rows.inverse);
  }
  static Results erase(const Voxelized& made) {
    return record("Voxelized", "voxels point_to_voxel counts labels", made.voxels,
                  made.point_to_voxel, made.counts, made.labels);
  }

  template <class Op>
  static void add_formula() {
    tracers()[Op::kName] = [](const Formula* operands) {
      return [&]<int... Index>(std::integer_sequence<int, Index...>) {
        return make_formula<typename Op::Definition>(operands[Index]...);
      }
      (std::make_integer_sequence<int, Op::Definition::kArity>());
    };
  }
};

}  // namespace

void define_entries() {
  []<int... Number>(std::integer_sequence<int, Number...>) {
    const int each[] = {(bind_entry(espalier::Entry<kFirstEntry + Number>(), Binder()), 0)...};
    static_cast<void>(each);
  }
  (std::make_integer_sequence<int, kEntries>());
}

Formula apply_to_formulas(const ScalarOp& op, const Formula* operands) {
  return tracers().at(op.name)(operands);
}

}  // namespace espalier::detail::python
