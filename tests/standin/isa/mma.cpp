// mma and mma.sp: D = A B + C. Across a warp, one register of A or B is a tile of 8 rows of 16
// bytes, as ldmatrix leaves it. Along k there are `count` tiles of B, whose rows are B's columns,
// and for each a tile of A for every 8 rows of the result. Accumulators 2h and 2h + 1 of lane l are
// elements 2l and 2l + 1 of those 8 rows. A step's operands come in the order D, C, A, B.
#include <algorithm>
#include <cstring>

#include "fault.hpp"
#include "isa/halves.hpp"
#include "isa/isa.hpp"
#include "isa/lanewise.hpp"
#include "isa/rounding.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

constexpr int kSide = 8;

template <class Sum>
struct Sums {
  using Row [[gnu::vector_size(kSide * sizeof(Sum))]] = Sum;
  Row rows[kSide];

  Sums(Warp& warp, const Operand* pair) {
    const auto &even = warp.narrow(pair[0]), &odd = warp.narrow(pair[1]);
    auto* elements = reinterpret_cast<Sum*>(rows);
    for (int lane = 0; lane < kLanes; ++lane) {
      elements[2 * lane] = from_slot<Sum>(even[lane]);
      elements[2 * lane + 1] = from_slot<Sum>(odd[lane]);
    }
  }

  template <class Finish>
  void store(Warp& warp, const Operand* pair, Finish finish) const {
    auto &even = warp.narrow(pair[0]), &odd = warp.narrow(pair[1]);
    const auto* elements = reinterpret_cast<const Sum*>(rows);
    for (int lane = 0; lane < kLanes; ++lane) {
      even[lane] = to_slot(finish(elements[2 * lane], 2 * lane));
      odd[lane] = to_slot(finish(elements[2 * lane + 1], 2 * lane + 1));
    }
  }
};

template <class Byte>
struct Bytes {
  static int32_t widen(uint8_t bits) { return static_cast<Byte>(bits); }
};

/// Tensor cores ignore the low 13 bits.
struct TensorFloat32 {
  static float widen(uint32_t bits) { return std::bit_cast<float>(bits & ~0x1fffU); }
};

template <class Format>
struct Tile {
  using Sum = decltype(Format::widen(0));
  using Bits = std::conditional_t<
      std::is_integral_v<Sum>, uint8_t,
      std::conditional_t<std::is_same_v<Format, TensorFloat32>, uint32_t, uint16_t>>;
  static constexpr int kDepth = 16 / sizeof(Bits);
  alignas(32) Sum values[kSide * kDepth];

  explicit Tile(const Lanes<uint32_t>& fragment) {
    Bits elements[kSide * kDepth];
    std::memcpy(elements, &fragment, sizeof elements);
    for (int at = 0; at < kSide * kDepth; ++at) values[at] = Format::widen(elements[at]);
  }
  Sum operator()(int row, int k) const { return values[row * kDepth + k]; }

  /// Of a tile of B: writes out B's rows.
  void transpose(typename Sums<Sum>::Row* rows) const {
    const Tile& t = *this;
    for (int k = 0; k < kDepth; ++k) {
      rows[k] = typename Sums<Sum>::Row{t(0, k), t(1, k), t(2, k), t(3, k),
                                        t(4, k), t(5, k), t(6, k), t(7, k)};
    }
  }
};

void count_mma(Warp& warp, int multiply_adds) {
  ++warp.block.counts.mma_operations;
  warp.block.counts.mma_multiply_adds += multiply_adds;
}

/// Adds A B to one or two bands of 8 rows.
template <class Left, class Right, class Sum, size_t Bands>
void accumulate(Warp& warp, const Step& step, std::array<Sums<Sum>, Bands>& sums) {
  constexpr int depth = Tile<Left>::kDepth;
  const Operand *a = &step.operands[4 * Bands], *b = a + Bands * step.count;
  for (int tile = 0; tile < step.count; ++tile) {
    typename Sums<Sum>::Row right[depth];
    Tile<Right>(warp.narrow(b[tile])).transpose(right);
    for (size_t band = 0; band < Bands; ++band) {
      const Tile<Left> left(warp.narrow(a[Bands * tile + band]));
      for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 8
        for (int row = 0; row < kSide; ++row) sums[band].rows[row] += left(row, k) * right[k];
      }
    }
  }
  count_mma(warp, int{Bands} * kSide * kSide * depth * step.count);
}

std::array<Sums<float>, 2> float_addends(Warp& warp, const Step& step) {
  return {Sums<float>(warp, &step.operands[4]), Sums<float>(warp, &step.operands[6])};
}

void store_floats(Warp& warp, const Step& step, const std::array<Sums<float>, 2>& sums) {
  for (size_t band = 0; band < 2; ++band) {
    sums[band].store(warp, &step.operands[2 * band], [](float sum, int) { return canonical(sum); });
  }
}

template <class Format>
void multiply_halves(Warp& warp, const Step& step, Mask) {
  auto sums = float_addends(warp, step);
  accumulate<Format, Format>(warp, step, sums);
  store_floats(warp, step, sums);
}

template <class Left, class Right, size_t Bands, bool Saturating>
void multiply_bytes(Warp& warp, const Step& step, Mask) {
  const Operand* c = &step.operands[2 * Bands];
  auto sums = [&]<size_t... Band>(std::index_sequence<Band...>) {
    return std::array<Sums<int32_t>, Bands>{Sums<int32_t>(warp, c + 2 * Band)...};
  }
  (std::make_index_sequence<Bands>{});
  const auto addends = sums;
  accumulate<Bytes<Left>, Bytes<Right>>(warp, step, sums);
  for (size_t band = 0; band < Bands; ++band) {
    sums[band].store(warp, &step.operands[2 * band], [&](int32_t sum, int at) {
      if (!Saturating) return sum;
      // The products alone always fit, so the difference has them even if the sum wrapped.
      const int32_t addend = addends[band].rows[at / kSide][at % kSide];
      return int32_t(std::clamp<int64_t>(int64_t{addend} + (sum - addend), INT32_MIN, INT32_MAX));
    });
  }
}

/// A tile of A holds two of every four elements, so it meets two tiles of B. After B come the
/// metadata and the selector. Of a row's four lanes, `count` give metadata, one for each tile of A:
/// two bits for each element, of the upper band in the low half and of the lower in the high half.
template <class Format, bool Ordered>
void multiply_sparse(Warp& warp, const Step& step, Mask) {
  const Operand *a = &step.operands[8], *b = a + 2 * step.count, *last = b + 2 * step.count;
  const Lanes<uint32_t>& metadata = warp.narrow(last[0]);
  const int first_giver = int(warp.narrow(last[1])[0]) * step.count;
  auto sums = float_addends(warp, step);
  for (int tile = 0; tile < step.count; ++tile) {
    Sums<float>::Row right[2 * kSide];
    Tile<Format>(warp.narrow(b[2 * tile])).transpose(right);
    Tile<Format>(warp.narrow(b[2 * tile + 1])).transpose(right + kSide);
    for (int band = 0; band < 2; ++band) {
      const Tile<Format> left(warp.narrow(a[2 * tile + band]));
      for (int row = 0; row < kSide; ++row) {
        warp.lane = 4 * row + first_giver + tile;
        for (int chunk = 0; chunk < 4; ++chunk) {
          const unsigned indices = metadata[warp.lane] >> (16 * band + 4 * chunk);
          const unsigned first = indices & 3, second = indices >> 2 & 3;
          if (first == second || (Ordered && first > second)) {
            fail(check::bad_operand, "mma.sp's metadata 0x%08x has the indices %u and %u",
                 metadata[warp.lane], first, second);
          }
          sums[band].rows[row] += left(row, 2 * chunk) * right[4 * chunk + first];
          sums[band].rows[row] += left(row, 2 * chunk + 1) * right[4 * chunk + second];
        }
      }
    }
  }
  store_floats(warp, step, sums);
  count_mma(warp, 2 * kSide * kSide * kSide * step.count);
}

struct Form {
  Handler run;
  unsigned bands, tiles_of_a, tiles_of_b;  ///< Tiles are counted along k.
};

/// Gives the place of the next operand.
Operand* emit_mma(Decoder& d, const Form& form) {
  Step& step = d.emit(Flow::WholeWarp, form.run);
  step.count = form.tiles_of_a;
  Operand* next = step.operands.data();
  for (const Argument& result : d.elements(0, size_t{2} * form.bands)) {
    *next++ = d.destination(result, type_of<float>());
  }
  for (const auto sources :
       {d.elements(3, size_t{2} * form.bands), d.elements(1, size_t{form.bands} * form.tiles_of_a),
        d.elements(2, form.tiles_of_b)}) {
    for (const Argument& source : sources) *next++ = d.source(source, type_of<float>());
  }
  return next;
}

/// Takes the four types of a product of 16-bit floats. True if they are bfloat16.
bool take_halves(Decoder& d) {
  const std::string_view element = d.take_any({"f16", "bf16"});
  if (element.empty()) d.unsupported();
  for (const std::string_view type : {element, {"f32"}, {"f32"}}) d.require(type);
  return element == "bf16";
}

void decode_halves(Decoder& d) {
  const unsigned tiles = d.take("m16n8k16") ? 2 : d.take("m16n8k8") ? 1 : 0;
  if (tiles == 0) d.unsupported();
  const bool bfloat = take_halves(d);
  if (tiles == 2 || bfloat) d.needs(80);
  emit_mma(d, {bfloat ? multiply_halves<BFloat16> : multiply_halves<Float16>, 2, tiles, tiles});
}

template <class Left, class Right, size_t Bands>
Handler byte_multiplier(bool saturating) {
  return saturating ? multiply_bytes<Left, Right, Bands, true>
                    : multiply_bytes<Left, Right, Bands, false>;
}

void decode_bytes(Decoder& d) {
  const std::string_view shape = d.take_any({"m8n8k16", "m16n8k16", "m16n8k32"});
  if (shape.empty()) d.unsupported();
  const unsigned bands = shape == "m8n8k16" ? 1 : 2, tiles = shape == "m16n8k32" ? 2 : 1;
  d.needs(bands == 1 ? 75 : 80);
  for (const char* type : {"s32", "s32"}) d.require(type);
  const bool saturating = d.take("satfinite");
  const Type left = d.take_type(), right = d.take_type();
  with_type<int8_t, uint8_t>(d, left, [&]<class A>(A) {
    with_type<int8_t, uint8_t>(d, right, [&]<class B>(B) {
      const auto multiplier = bands == 1 ? byte_multiplier<A, B, 1> : byte_multiplier<A, B, 2>;
      emit_mma(d, {multiplier(saturating), bands, tiles, tiles});
    });
  });
}

template <bool Ordered>
void decode_sparse(Decoder& d) {
  const unsigned tiles = d.take("m16n8k32") ? 2 : d.take("m16n8k16") ? 1 : 0;
  if (tiles == 0) d.unsupported();
  d.needs(80);
  const uint64_t selector = d.literal(5);
  if (selector >= 4 / tiles) {
    fail(check::invalid_ptx, "the sparsity selector must be below %u", 4 / tiles);
  }
  const Handler run =
      take_halves(d) ? multiply_sparse<BFloat16, Ordered> : multiply_sparse<Float16, Ordered>;
  Operand* next = emit_mma(d, {run, 2, tiles, 2 * tiles});
  next[0] = d.source<uint32_t>(4);
  next[1] = d.constant(selector);
}

void decode_mma(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "row", "col"}) d.require(modifier);
  if (d.take("sp")) return decode_sparse<false>(d);
  if (d.take("sp::ordered_metadata")) return decode_sparse<true>(d);
  if (d.take("tf32")) {
    for (const char* modifier : {"m16n8k8", "tf32", "f32", "f32"}) d.require(modifier);
    d.needs(80);
    emit_mma(d, {multiply_halves<TensorFloat32>, 2, 2, 2});
    return;
  }
  d.has("s32") ? decode_bytes(d) : decode_halves(d);
}

}  // namespace

Opcodes mma_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"mma", decode_mma}};
  return kOpcodes;
}

}  // namespace standin
