// Python's pickle format, read as data. Nothing is imported or called: a call that the pickle asks
// for is only recorded, with its arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "io/file.hpp"

namespace espalier::detail {

struct PickleValue {
  enum class Kind : std::uint8_t {
    other,       ///< A float, bytes or a set, for example. Its content is not kept.
    none,        ///< Python's `None`.
    integer,     ///< `number`, also for a bool.
    string,      ///< `text`.
    tuple,       ///< `items`.
    list,        ///< `items`.
    dict,        ///< `items` holds keys and values in turn.
    global,      ///< The class or function `text` of `module`.
    call,        ///< `callee` called with `arguments`. Any dict entries set on it are in `items`.
    persistent,  ///< Something outside the pickle, which `arguments` identifies.
  };

  Kind kind = Kind::other;
  std::int64_t number = 0;
  std::string_view text = {}, module = {};
  const PickleValue *callee = nullptr, *arguments = nullptr;
  /// Values are shared, so a list or a dict may contain itself.
  std::vector<const PickleValue*> items = {};
};

/// One pickle of protocol 2 to 5. Reading does not recurse, and sizes and nesting are bounded.
class Pickle {
 public:
  /// Parses one pickle and removes it from the front of `bytes`, whose memory must outlive this.
  Pickle(const NamedFile& file, std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace espalier::detail
