// ldmatrix. Across a warp, one register is a tile of 8 rows of 16 bytes, in row order: lane l has
// bytes 4 * (l % 4) onwards of row l / 4.
#include <cstring>

#include "isa/isa.hpp"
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

constexpr Opcode kOpcodes[] = {{"ldmatrix", decode_ldmatrix}};

}  // namespace

Opcodes matrix_opcodes() { return kOpcodes; }

}  // namespace standin
