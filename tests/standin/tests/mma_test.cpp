// The forms of mma that CUTLASS's kernels leave out, from the PTX ISA's formulas for each lane.
#include <algorithm>
#include <bit>

#include "device.hpp"

namespace {

/// Registers by lane: A's are 0 to 3, B's 4 to 7, C's 8 to 11, and the metadata is 12.
using Registers = std::vector<uint32_t>;
constexpr int kA = 0, kB = 4, kC = 8, kMetadata = 12, kRegisters = 13;

std::string register_list(int first, int count) {
  std::string list;
  for (int at = first; at < first + count; ++at) list += ",%r" + std::to_string(at);
  return "{" + list.substr(1) + "}";
}

/// Queues one instruction, and gives the registers that it leaves. D takes C's place.
Buffer<uint32_t> run_mma(const std::string& form, int a, int b, int c, const Registers& registers,
                         const std::string& last = "") {
  std::string loads, stores;
  for (int at = 0; at < kRegisters; ++at) {
    const std::string name = "%r" + std::to_string(at),
                      place = "[p+" + std::to_string(4 * at) + "]";
    loads.append("ld.global.b32 ").append(name).append(", ").append(place).append(";");
    stores.append("st.global.b32 ").append(place).append(", ").append(name).append(";");
  }
  const std::string ptx =
      ".version 8.7 .target sm_80 .address_size 64 .entry k(.param .u64 all) {"
      ".reg .b32 %r<13>; .reg .b64 p; ld.param.u64 p, [all]; mad.wide.u32 p, %laneid, 52, p;" +
      loads + "mma.sync.aligned.row.col." + form + " " + register_list(kC, c) + "," +
      register_list(kA, a) + "," + register_list(kB, b) + "," + register_list(kC, c) + last + ";" +
      stores + "}";
  CUmodule loaded = nullptr;
  CUfunction function = nullptr;
  ok(cuModuleLoadData(&loaded, ptx.c_str()));
  ok(cuModuleGetFunction(&function, loaded, "k"));
  Buffer<uint32_t> all(registers);
  void* arguments[] = {&all};
  ok(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
  return all;
}

size_t place_of(int group, int thread, int number) {
  return size_t(4 * group + thread) * kRegisters + number;
}

size_t place_of_sum(int row, int column) {
  return place_of(row % 8, column / 2, kC + row / 8 * 2 + column % 2);
}

}  // namespace

TEST_CASE_METHOD(Device, "mma multiplies bytes of either sign", "[matrices]") {
  const auto [m, depth] = GENERATE(std::pair(8, 16), std::pair(16, 16), std::pair(16, 32));
  const std::string left = GENERATE("s8", "u8"), right = GENERATE("s8", "u8");
  const bool saturating = GENERATE(false, true);
  auto registers = tabulate(32 * kRegisters, [](int at) { return uint32_t(noise(at)); });
  // Half of the addends are about to overflow.
  for (int at = 0; at < 16 * 8; at += 2) {
    registers[place_of_sum(at / 8, at % 8)] = 0x80000000U + at * 100 - 6400;
  }
  const auto byte = [&](const std::string& type, int group, int k, int number) {
    const uint8_t bits = registers[place_of(group, k % 16 / 4, number)] >> 8 * (k % 4);
    return type == "s8" ? int{int8_t(bits)} : int{bits};
  };
  Registers expected = registers;
  for (int at = 0; at < m * 8; ++at) {
    const int row = at / 8, column = at % 8;
    int64_t sum = int32_t(registers[place_of_sum(row, column)]);
    for (int k = 0; k < depth; ++k) {
      sum +=
          byte(left, row % 8, k, kA + row / 8 + k / 16 * 2) * byte(right, column, k, kB + k / 16);
    }
    if (saturating) sum = std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
    expected[place_of_sum(row, column)] = uint32_t(sum);
  }
  const std::string form = "m" + std::to_string(m) + "n8k" + std::to_string(depth) +
                           (saturating ? ".satfinite" : "") + ".s32." + left + "." + right + ".s32";
  INFO(form);
  CHECK(run_mma(form, m * depth / 128, depth / 16, m / 4, registers).read() == expected);
}

TEST_CASE_METHOD(Device, "mma.sp reads the metadata of the selected lanes", "[matrices]") {
  const auto [depth, selector] = GENERATE(std::pair(16, 0), std::pair(16, 3), std::pair(32, 1));
  // Whole numbers below 16 in bfloat16, and zeros, which as metadata would be refused.
  Registers registers(32 * kRegisters);
  std::vector<float> a(16 * depth), b(8 * depth);
  const auto put = [&](float& element, size_t place, int half) {
    element = float(noise(2 * place + half) % 31) - 15;
    registers[place] |= std::bit_cast<uint32_t>(element) >> 16 << 16 * half;
  };
  for (int at = 0; at < 8 * depth; ++at) {
    const int k = at % depth;
    put(b[at], place_of(at / depth, k % 8 / 2, kB + k / 8), k % 2);
  }
  for (int at = 0; at < 16 * depth; at += 4) {
    const int row = at / depth, k = at % depth;
    const uint32_t first = noise(at) % 4, second = (first + 1 + noise(~at) % 3) % 4;
    const size_t place = place_of(row % 8, k % 16 / 4, kA + row / 8 + k / 16 * 2);
    put(a[at + first], place, 0);
    put(a[at + second], place, 1);
    registers[place_of(row % 8, selector * depth / 16 + k / 16, kMetadata)] |=
        (first | second << 2) << (row / 8 * 16 + k % 16);
  }
  Registers expected = registers;
  for (int at = 0; at < 16 * 8; ++at) {
    float sum = 0;
    for (int k = 0; k < depth; ++k) sum += a[at / 8 * depth + k] * b[at % 8 * depth + k];
    expected[place_of_sum(at / 8, at % 8)] = std::bit_cast<uint32_t>(sum);
  }
  const auto run = [&, k = depth](const std::string& sparse, int lanes) {
    return run_mma(sparse + ".m16n8k" + std::to_string(k) + ".f32.bf16.bf16.f32", k / 8, k / 8, 4,
                   registers, ", %r12, " + std::to_string(lanes));
  };
  CHECK(run("sp", selector).read() == expected);
  run("sp", selector ^ 1);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION), says("the indices 0 and 0"));
  run("sp::ordered_metadata", selector);
  CHECK_THAT(device_fault(CUDA_ERROR_ILLEGAL_INSTRUCTION), says("mma.sp's metadata"));
}
