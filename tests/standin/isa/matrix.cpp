// ldmatrix and stmatrix. Across a warp, one register is a tile of 8 rows of 16 bytes, in row order:
// lane l has bytes 4 * (l % 4) onwards of row l / 4.
#include <cstring>

#include "isa/isa.hpp"
#include "machine/access.hpp"
#include "machine/block.hpp"

namespace standin {
namespace {

constexpr int kTileRows = 8, kTileRowBytes = 16;

using MatrixTile = uint16_t[kTileRows][kTileRows];

void transpose(MatrixTile& tile) {
  for (int row = 0; row < kTileRows; ++row) {
    for (int column = 0; column < row; ++column) std::swap(tile[row][column], tile[column][row]);
  }
}

/// Operand 0 is the address, of which lane 8m + r gives row r of matrix m. The matrices follow.
Request rows_of(Warp& warp, const Step& step, Access access) {
  const Mask givers = kAllLanes >> (kLanes - kTileRows * step.count);
  return make_request(warp, step.operands[0], step.displacement, givers, kTileRowBytes, access);
}

template <bool Transposed>
void load_matrices(Warp& warp, const Step& step, Mask) {
  Request request = rows_of(warp, step, Access::Load);
  const Lanes<std::byte*> rows = resolve(warp, step.space, request);
  for (int matrix = 0; matrix < step.count; ++matrix) {
    MatrixTile tile;
    for (int row = 0; row < kTileRows; ++row) {
      std::memcpy(tile[row], rows[kTileRows * matrix + row], kTileRowBytes);
    }
    if (Transposed) transpose(tile);
    std::memcpy(&warp.narrow(step.operands[1 + matrix]), tile, sizeof tile);
  }
}

template <bool Transposed>
void store_matrices(Warp& warp, const Step& step, Mask) {
  Lanes<Payload> rows;
  for (int matrix = 0; matrix < step.count; ++matrix) {
    MatrixTile tile;
    std::memcpy(tile, &warp.narrow(step.operands[1 + matrix]), sizeof tile);
    if (Transposed) transpose(tile);
    std::memcpy(&rows[kTileRows * matrix], tile, sizeof tile);
  }
  Request request = rows_of(warp, step, Access::Store);
  resolve(warp, step.space, request, &rows);
}

void decode_matrices(Decoder& d) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) d.require(modifier);
  const std::string_view number = d.take_any({"x1", "x2", "x4"});
  if (number.empty()) d.unsupported();
  const bool loads = d.opcode() == "ldmatrix", transposed = d.take("trans");
  if (!loads) d.needs(90);
  const Space space = d.take_space();
  const Address address = d.address(loads ? 1 : 0, space, kTileRowBytes);
  const Handler run = loads ? (transposed ? load_matrices<true> : load_matrices<false>)
                            : (transposed ? store_matrices<true> : store_matrices<false>);
  Step& step = d.emit(Flow::WholeWarp, run, {address.base});
  step.displacement = address.displacement;
  step.space = space;
  step.count = number[1] - '0';
  Operand* next = &step.operands[1];
  for (const Argument& matrix : d.elements(loads ? 0 : 1, step.count)) {
    *next++ =
        loads ? d.destination(matrix, type_of<uint32_t>()) : d.source(matrix, type_of<uint32_t>());
  }
}

}  // namespace

Opcodes matrix_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"ldmatrix", decode_matrices},
                                        {"stmatrix", decode_matrices}};
  return kOpcodes;
}

}  // namespace standin
