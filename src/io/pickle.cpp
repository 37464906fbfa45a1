// A pickle is a program for a stack machine. The opcodes have the names of Python's pickletools.
#include "io/pickle.hpp"

#include "io/binary.hpp"

namespace espalier::detail {
namespace {

/// A tensor takes about a dozen values.
constexpr std::size_t kMaxPickleValues = 5'000'000;
/// Python's own recursion limit keeps a pickler below this.
constexpr std::size_t kMaxPickleNesting = 1000;

enum class Opcode : unsigned char {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  obj = 'o',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  long4 = 0x8b,
  short_binunicode = 0x8c,
  binunicode8 = 0x8d,
  binbytes8 = 0x8e,
  empty_set = 0x8f,
  additems = 0x90,
  frozenset = 0x91,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

class PickleMachine {
 public:
  PickleMachine(const NamedFile& file, std::string_view& bytes, std::deque<PickleValue>& values)
      : file_(file), rest_(bytes), size_(bytes.size()), values_(values) {}

  const PickleValue* run() {
    while (true) {
      const auto opcode = static_cast<Opcode>(take_unsigned(1));
      if (opcode == Opcode::stop) return pop();
      step(opcode);
    }
  }

 private:
  using Kind = PickleValue::Kind;
  using Items = std::vector<const PickleValue*>;

  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto: take(1); return;
      case frame: take(8); return;
      case mark: return open_mark();
      case Opcode::pop: this->pop(); return;
      case pop_mark: pop_to_mark(); return;

      case none: return make({Kind::none});
      case newfalse: return make({Kind::integer, 0});
      case newtrue: return make({Kind::integer, 1});
      case binint: return make_signed(take(4));
      case binint1: return make({Kind::integer, std::int64_t(take_unsigned(1))});
      case binint2: return make({Kind::integer, std::int64_t(take_unsigned(2))});
      case long1: return make_signed(take_counted(1));
      case long4: return make_signed(take_counted(4));

      case short_binstring:
      case short_binunicode: return make({.kind = Kind::string, .text = take_counted(1)});
      case binstring:
      case binunicode: return make({.kind = Kind::string, .text = take_counted(4)});
      case binunicode8: return make({.kind = Kind::string, .text = take_counted(8)});

      case binfloat: take(8); return push_other();
      case short_binbytes: take_counted(1); return push_other();
      case binbytes: take_counted(4); return push_other();
      case binbytes8:
      case bytearray8: take_counted(8); return push_other();
      case empty_set: return push_other();
      case additems: pop_to_mark(); return;
      case obj:
      case frozenset: pop_to_mark(); return push_other();

      case empty_tuple: return make({Kind::tuple});
      case tuple1: return make({.kind = Kind::tuple, .items = pop_last(1)});
      case tuple2: return make({.kind = Kind::tuple, .items = pop_last(2)});
      case tuple3: return make({.kind = Kind::tuple, .items = pop_last(3)});
      case tuple: return make({.kind = Kind::tuple, .items = pop_to_mark()});
      case empty_list: return make({Kind::list});
      case append: return append_items(pop_last(1));
      case appends: return append_items(pop_to_mark());
      case empty_dict: return make({Kind::dict});
      case setitem: return set_items(pop_last(2));
      case setitems: return set_items(pop_to_mark());

      case global: return make_global_from_lines();
      case stack_global: return make_global(pop_last(2));
      case reduce:
      case newobj: return make_call(pop_last(2));
      case newobj_ex: return make_call(pop_last(3));
      // An object's attributes are dropped. A state dict keeps only versions there.
      case build: this->pop(); return;
      case binpersid: return make({.kind = Kind::persistent, .arguments = this->pop()});

      case binput: return remember(take_unsigned(1));
      case long_binput: return remember(take_unsigned(4));
      case memoize: return remember(memo_.size());
      case binget: return recall(take_unsigned(1));
      case long_binget: return recall(take_unsigned(4));
      default:
        refuse("the opcode ", static_cast<int>(opcode), " is none that torch.save writes with ",
               "pickle protocols 2 to 5");
    }
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    file_.refuse("has a pickle that cannot be read at byte ", size_ - rest_.size(), ": ", parts...);
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) refuse("it is truncated");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t take_unsigned(std::size_t size) {
    return Encoding{'u', size}.read<std::uint64_t>(take(size).data());
  }

  /// Takes a length of `count_size` bytes, and then that many bytes.
  std::string_view take_counted(std::size_t count_size) { return take(take_unsigned(count_size)); }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  void push(PickleValue* value) {
    if (std::max(stack_.size(), values_.size()) >= kMaxPickleValues) {
      refuse("it has more than ", kMaxPickleValues, " values; save the state dict alone");
    }
    stack_.push_back(value);
  }

  void make(PickleValue value) { push(&values_.emplace_back(std::move(value))); }

  /// All ignored values are one object, so that a long history of losses does not hit the limit.
  void push_other() { push(other_); }

  /// Pushes an integer from little-endian two's complement of any length.
  void make_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) return push_other();
    std::int64_t number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&number, bytes.data(), bytes.size());
    make({Kind::integer, number});
  }

  void make_global_from_lines() {
    const std::string_view module = take_line(), name = take_line();
    make({.kind = Kind::global, .text = name, .module = module});
  }

  void make_global(const Items& module_and_name) {
    make({.kind = Kind::global,
          .text = module_and_name[1]->text,
          .module = module_and_name[0]->text});
  }

  void make_call(const Items& parts) {
    make({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]});
  }

  /// Throws unless the stack has `count` values above the innermost mark.
  void expect_values(std::size_t count) const {
    const std::size_t floor = marks_.empty() ? 0 : marks_.back();
    if (stack_.size() - floor < count) refuse("an opcode lacks its operands");
  }

  PickleValue& top() const {
    expect_values(1);
    return *stack_.back();
  }

  Items pop_last(std::size_t count) {
    expect_values(count);
    Items items(stack_.end() - std::ptrdiff_t(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  const PickleValue* pop() { return pop_last(1)[0]; }

  void open_mark() {
    if (marks_.size() == kMaxPickleNesting) {
      refuse("it is nested more than ", kMaxPickleNesting, " deep");
    }
    marks_.push_back(stack_.size());
  }

  Items pop_to_mark() {
    if (marks_.empty()) refuse("an opcode lacks its mark");
    Items items = pop_last(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  /// What is appended to any other object, such as a deque, is dropped.
  void append_items(const Items& items) {
    PickleValue& target = top();
    if (target.kind != Kind::list) return;
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void set_items(const Items& items) {
    PickleValue& target = top();
    if (items.size() % 2 != 0) refuse("a key lacks its value");
    if (target.kind != Kind::dict && target.kind != Kind::call) return;
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void remember(std::uint64_t index) {
    // Picklers number their entries in order, from 0 or 1.
    if (index > memo_.size() + 1 || index >= kMaxPickleValues) refuse("its memo is out of order");
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = &top();
  }

  void recall(std::uint64_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr) refuse("its memo has no entry ", index);
    push(memo_[index]);
  }

  const NamedFile& file_;
  std::string_view& rest_;
  std::size_t size_;
  std::deque<PickleValue>& values_;
  PickleValue* other_ = &values_.emplace_back();
  std::vector<PickleValue*> stack_, memo_;
  std::vector<std::size_t> marks_;
};

}  // namespace

Pickle::Pickle(const NamedFile& file, std::string_view& bytes)
    : root_(PickleMachine(file, bytes, values_).run()) {}

}  // namespace espalier::detail
