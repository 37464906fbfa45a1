// The forms of ldmatrix and cp.async that CUTLASS's kernels leave out, from the PTX ISA's figures.
#include "device.hpp"

TEST_CASE_METHOD(Device, "ldmatrix hands out rows and columns", "[matrices]") {
  const int count = GENERATE(1, 2, 4);
  const bool transposed = GENERATE(false, true);
  const std::string form = ".x" + std::to_string(count) + (transposed ? ".trans" : "");
  const std::string results = count == 1 ? "{%0}" : count == 2 ? "{%0, %1}" : "{%0, %1, %2, %3}";
  // Lane l names row 31 - l of the tile, whose elements hold their own indices. Lanes that give no
  // row have addresses far out of bounds.
  const Program program(R"(
    KERNEL run(unsigned (*out)[32], int count) {
      __shared__ __align__(16) unsigned short tile[32][8];
      for (int i = 0; i < 8; ++i) tile[tid()][i] = 8 * tid() + i;
      __syncwarp();
      unsigned r[4];
      const unsigned row = tid() < 8 * count ? shared_address(tile[31 - tid()]) : ~0U;
      asm volatile("ldmatrix.sync.aligned.m8n8)" +
                        form + ".shared.b16 " + results + R"(, [%4];"
                   : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(row) : "memory");
      for (int i = 0; i < count; ++i) out[i][tid()] = r[i];
    })");
  const Buffer<uint16_t> elements(64 * count);
  program.launch("run", {}, elements, count);
  CHECK(elements.read() == tabulate(elements.size, [&](int at) {
          const int matrix = at / 64, group = at / 8 % 8, within = at % 8;
          const int row = transposed ? within : group, column = transposed ? group : within;
          return uint16_t(8 * (31 - 8 * matrix - row) + column);
        }));
}

TEST_CASE_METHOD(Device, "cp.async fills with zeros what it does not read", "[matrices]") {
  const Program program(R"(
    KERNEL run(const char* in, char (*out)[28]) {
      __shared__ __align__(16) char rows[17][32];
      char* row = rows[tid()];
      copy_async(row, tid() == 0 ? nullptr : in, tid());
      asm volatile("cp.async.ca.shared.global [%0+16], [%1+8], 8;"
                   "{ .reg .pred skip; setp.ne.s32 skip, %2, 0;"
                   "cp.async.ca.shared.global [%0+24], [%1+4], 4, skip; }"
                   "cp.async.wait_all;" :: "r"(shared_address(row)), "l"(in), "r"(tid() % 2) : "memory");
      for (int i = 0; i < 28; ++i) out[tid()][i] = row[i];
    })");
  const Buffer<char> rows(17 * 28);
  program.launch("run", {1, 17}, Buffer<char>(tabulate(16, [](int at) { return char(at + 1); })),
                 rows);
  CHECK(rows.read() == tabulate(rows.size, [](int at) {
          const int thread = at / 28, byte = at % 28;
          if (byte < 16) return char(byte < thread ? byte + 1 : 0);
          return char(byte < 24 ? byte - 7 : thread % 2 ? 0 : byte - 19);
        }));
  // 0 + 1 + ... + 16 bytes, 8 for each of the 17 threads, and 4 for each of the 9 even ones.
  CHECK(last_launch().loads.bytes == 136 + 136 + 36);
}
