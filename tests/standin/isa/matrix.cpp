// ldmatrix and mma. Across a warp, one register is a tile of 8 rows of 16 bytes, in row order:
// lane l has bytes 4 * (l % 4) onwards of row l / 4. Fragments are arrangements of such tiles,
// whatever the element type, so another type needs only another `Format`.
#include <cmath>
#include <cstring>

#include "isa/halves.hpp"
#include "isa/isa.hpp"
#include "isa/rounding.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

constexpr int kTileRows = 8, kTileRowBytes = 16;

/// Operand 0 is the address, of which lane 8m + r gives row r of matrix m. The results follow.
template <bool Transposed>
void load_matrices(Warp& warp, const Step& step, Mask) {
  const Mask givers = kAllLanes >> (kLanes - kTileRows * step.count);
  Request request =
      make_request(warp, step.operands[0], step.displacement, givers, kTileRowBytes, Access::Load);
  const Lanes<std::byte*> rows = resolve(warp, step.space, request);
  for (int matrix = 0; matrix < step.count; ++matrix) {
    uint16_t tile[kTileRows][kTileRows];
    for (int row = 0; row < kTileRows; ++row) {
      std::memcpy(tile[row], rows[kTileRows * matrix + row], kTileRowBytes);
    }
    for (int row = 0; Transposed && row < kTileRows; ++row) {
      for (int column = 0; column < row; ++column) std::swap(tile[row][column], tile[column][row]);
    }
    std::memcpy(&warp.narrow(step.operands[1 + matrix]), tile, sizeof tile);
  }
}

void decode_ldmatrix(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) d.require(modifier);
  const std::string_view number = d.take_any({"x1", "x2", "x4"});
  if (number.empty()) d.unsupported();
  const Space space = d.take_space();
  const Address address = d.address(1, space, kTileRowBytes);
  Step& step = d.emit(Flow::WholeWarp, d.take("trans") ? load_matrices<true> : load_matrices<false>,
                      {address.base});
  step.displacement = address.displacement;
  step.space = space;
  step.count = number[1] - '0';
  Operand* next = &step.operands[1];
  for (const Argument& result : d.elements(0, step.count)) {
    *next++ = d.destination(result, type_of<uint32_t>());
  }
}

constexpr int kM = 16, kN = 8, kAccumulators = 4;

template <class Format>
struct Tile {
  static constexpr int kDepth = kTileRowBytes / sizeof(uint16_t);
  alignas(32) float values[kTileRows * kDepth];

  explicit Tile(const Lanes<uint32_t>& fragment) {
    uint16_t elements[kTileRows * kDepth];
    std::memcpy(elements, &fragment, sizeof elements);
    for (int at = 0; at < kTileRows * kDepth; ++at) values[at] = Format::widen(elements[at]);
  }
  float operator()(int row, int k) const { return values[row * kDepth + k]; }
};

/// D = A B + C, with the operands in the order D, C, A, B. Along k there are `count` tiles of B,
/// whose rows are B's columns, and for each an upper and a lower tile of A. Accumulator 2h + e of
/// lane l is element 2l + e of half h of the result, in row order.
template <class Format>
void multiply(Warp& warp, const Step& step, Mask) {
  using Row = float __attribute__((vector_size(kN * sizeof(float))));
  constexpr int depth = Tile<Format>::kDepth;
  const Operand* const d = step.operands.data();
  const Operand *c = d + kAccumulators, *a = c + kAccumulators, *b = a + 2 * step.count;

  Row sums[2][kTileRows];
  for (int half = 0; half < 2; ++half) {
    const auto &even = warp.narrow(c[2 * half]), &odd = warp.narrow(c[2 * half + 1]);
    auto* elements = reinterpret_cast<uint32_t*>(sums[half]);
    for (int lane = 0; lane < kLanes; ++lane) {
      elements[2 * lane] = even[lane];
      elements[2 * lane + 1] = odd[lane];
    }
  }
  for (int tile = 0; tile < step.count; ++tile) {
    const Tile<Format> columns(warp.narrow(b[tile]));
    Row right[depth];
    for (int k = 0; k < depth; ++k) {
      right[k] = Row{columns(0, k), columns(1, k), columns(2, k), columns(3, k),
                     columns(4, k), columns(5, k), columns(6, k), columns(7, k)};
    }
    for (int half = 0; half < 2; ++half) {
      const Tile<Format> left(warp.narrow(a[2 * tile + half]));
      for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 8
        for (int row = 0; row < kTileRows; ++row) sums[half][row] += left(row, k) * right[k];
      }
    }
  }
  for (int half = 0; half < 2; ++half) {
    auto &even = warp.narrow(d[2 * half]), &odd = warp.narrow(d[2 * half + 1]);
    const auto* elements = reinterpret_cast<const float*>(sums[half]);
    for (int lane = 0; lane < kLanes; ++lane) {
      even[lane] = to_slot(canonical(elements[2 * lane]));
      odd[lane] = to_slot(canonical(elements[2 * lane + 1]));
    }
  }
  ++warp.block.counts.mma_operations;
  warp.block.counts.mma_multiply_adds += kM * kN * depth * step.count;
}

void decode_mma(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "row", "col", "f32", "f32"}) d.require(modifier);
  const unsigned tiles = d.take("m16n8k16") ? 2 : d.take("m16n8k8") ? 1 : 0;
  const std::string_view element = d.take_any({"f16", "bf16"});
  if (tiles == 0 || element.empty()) d.unsupported();
  d.require(element);
  if (tiles == 2 || element == "bf16") d.needs(80);

  Step& step = d.emit(Flow::WholeWarp, element == "f16" ? multiply<Float16> : multiply<BFloat16>);
  step.count = tiles;
  Operand* next = step.operands.data();
  for (const Argument& result : d.elements(0, kAccumulators)) {
    *next++ = d.destination(result, type_of<float>());
  }
  for (const auto sources :
       {d.elements(3, kAccumulators), d.elements(1, 2 * tiles), d.elements(2, tiles)}) {
    for (const Argument& source : sources) *next++ = d.source(source, type_of<float>());
  }
}

constexpr Opcode kOpcodes[] = {{"ldmatrix", decode_ldmatrix}, {"mma", decode_mma}};

}  // namespace

Opcodes matrix_opcodes() { return kOpcodes; }

}  // namespace standin
