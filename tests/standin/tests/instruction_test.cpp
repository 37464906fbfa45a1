// Single instructions at their corners. The values are worked out from the PTX ISA's definitions.
#include "device.hpp"

namespace {

/// `code` leaves its result in one of h, r, d and p: 16, 32 and 64 bits, and a predicate. The last
/// instruction's first operand says which. x, y and q are scratch, of 16 bits, 32 and a predicate.
struct Case {
  std::string code;
  uint64_t expected;
};

std::string module_with(const std::string& code) {
  const size_t last = code.rfind("; ") == std::string::npos ? 0 : code.rfind("; ") + 2;
  const char result = code[code.find(' ', last) + 1];
  const std::string widen = result == 'h'   ? "cvt.u64.u16 d, h;"
                            : result == 'r' ? "cvt.u64.u32 d, r;"
                            : result == 'p' ? "selp.u64 d, 1, 0, p;"
                                            : "";
  return ".version 8.0\n.target sm_80\n.address_size 64\n"
         ".entry one(.param .u64 result) {\n"
         ".reg .b16 h, x; .reg .b32 r, y; .reg .b64 d, out; .reg .pred p, q;\n"
         "ld.param.u64 out, [result];\n" +
         code + ";\n" + widen + "st.global.u64 [out], d; ret; }";
}

void check_cases(const std::vector<Case>& cases) {
  Buffer<uint64_t> result(1);
  void* arguments[] = {&result};
  for (const Case& each : cases) {
    INFO(each.code);
    CUmodule loaded = nullptr;
    CUfunction function = nullptr;
    ok(cuModuleLoadData(&loaded, module_with(each.code).c_str()));
    ok(cuModuleGetFunction(&function, loaded, "one"));
    ok(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    CHECK(result.read()[0] == each.expected);
  }
}

}  // namespace

TEST_CASE_METHOD(Device, "integer instructions", "[arithmetic]") {
  check_cases({{"add.s16 x, 0xffff, 2; shr.u16 h, x, 1", 0},
               {"mul.hi.s32 r, -2, 3", 0xffffffff},
               {"mul.hi.u32 r, -2, 3", 2},
               {"mul.hi.u16 h, 0xffff, 0xffff", 0xfffe},
               {"mul.hi.s64 d, 0x4000000000000000, -8", uint64_t(-2)},
               {"mul.hi.u64 d, -1, -1", uint64_t(-2)},
               {"mul.wide.s16 r, -300, 300", uint32_t(-90000)},
               {"mad.wide.u32 d, -1, 2, 5", 0x200000003},
               {"mad.hi.u32 r, 0x80000000, 6, 4", 7},
               {"div.s32 r, -7, 2", uint32_t(-3)},
               {"div.s32 r, 0x80000000, -1", 0x80000000},
               {"rem.s64 d, -7, 2", uint64_t(-1)},
               {"add.cc.u32 y, -1, 1; addc.cc.u32 y, -1, 0; addc.u32 r, 5, 0", 6},
               {"sub.cc.u64 d, 0, 1; subc.cc.u64 d, 4, 4; subc.u64 d, 9, 2", 6},
               {"mad.lo.cc.u32 y, -1, -1, -1; madc.hi.u32 r, -1, -1, 0", 0xffffffff},
               {"dp4a.s32.s32 r, 0x80ff0102, 0x80037f05, -7", 16384 - 3 + 127 + 10 - 7},
               {"dp4a.u32.s32 r, 0x80ff0102, 0xff030000, 0", 765 - 128},
               {"dp4a.s32.u32 r, 0x80ff0102, 0xff030000, 0", uint32_t(-128 * 255 - 3)},
               {"dp4a.u32.u32 r, -1, -1, -1", 4 * 255 * 255 - 1},
               {"abs.s16 h, -5", 5},
               {"min.s16 h, -1, 1", 0xffff},
               {"max.u32 r, -1, 1", 0xffffffff}});
}

TEST_CASE_METHOD(Device, "bit instructions", "[arithmetic]") {
  check_cases({{"shl.b32 r, 1, 32", 0},
               {"shr.s32 r, -8, 100", 0xffffffff},
               {"shr.u64 d, -1, 64", 0},
               {"shf.l.wrap.b32 r, 0xaabbccdd, 0x11223344, 40", 0x223344aa},
               {"shf.l.clamp.b32 r, 0xaabbccdd, 0x11223344, 40", 0xaabbccdd},
               {"shf.r.wrap.b32 r, 0xaabbccdd, 0x11223344, 8", 0x44aabbcc},
               {"bfe.u32 r, 0xabcd, 4, 8", 0xbc},
               {"bfe.s32 r, 0xabcd, 4, 8", 0xffffffbc},
               {"bfe.s32 r, 0x80000000, 28, 8", 0xfffffff8},
               {"bfe.s32 r, -1, 3, 0", 0},
               {"bfi.b32 r, 0xfff, 0x11111111, 8, 8", 0x1111ff11},
               {"bfi.b64 d, 0xff, 0, 60, 8", 0xf000000000000000},
               {"bmsk.clamp.b32 r, 4, 40", 0xfffffff0},
               {"bmsk.wrap.b32 r, 33, 2", 6},
               {"prmt.b32 r, 0x33221100, 0x77665584, 0x4c17", 0x84ff1177},
               {"lop3.b32 r, 0xff00ff00, 0x12345678, 0xabcdef01, 0xca", 0x12cd5601},
               {"popc.b64 r, 0xf00000001", 5},
               {"clz.b64 r, 0", 64},
               {"bfind.u32 r, 0x50", 6},
               {"bfind.u32 r, 0", 0xffffffff},
               {"bfind.shiftamt.u32 r, 0x50", 25},
               {"brev.b32 r, 0x12345678", 0x1e6a2c48},
               {"mov.b32 y, 0x12345678; mov.b32 {h, x}, y; mov.b32 r, {x, h}", 0x56781234},
               {"mov.b16 h, 1; mov.b16 x, -2; mov.b64 d, {h, x, x, h}", 0x0001fffefffe0001}});
}

TEST_CASE_METHOD(Device, "float instructions", "[arithmetic]") {
  check_cases({{"add.rn.f32 r, 0f3F800000, 0f33800000", 0x3f800000},  // 1 + 2^-24, a tie
               {"add.rp.f32 r, 0f3F800000, 0f00000001", 0x3f800001},
               {"add.rp.ftz.f32 r, 0f3F800000, 0f00000001", 0x3f800000},
               {"sub.rz.f32 y, 1.0, 0f00000001; add.f32 r, y, 0f33400000", 0x3f800000},
               {"sub.rm.f32 r, 1.0, 1.0", 0x80000000},
               {"mul.f32 r, 0f00800000, 0.5", 0x00400000},
               {"mul.ftz.f32 r, 0f80800000, 0.5", 0x80000000},
               {"mul.f32 r, 0f7F800000, 0.0", 0x7fffffff},
               {"add.sat.f32 r, 0.75, 0.75", 0x3f800000},
               {"add.sat.f32 r, 0f7FC00000, 0.75", 0},
               {"fma.rn.f32 r, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},  // 2^-46
               {"div.rn.f32 r, 1.0, 3.0", 0x3eaaaaab},
               {"div.rz.f32 r, 1.0, 3.0", 0x3eaaaaaa},
               {"div.full.f32 r, 0f7F000000, 0f7F000000", 0x3f800000},
               {"div.approx.f32 r, 0f7F000000, 0f7F000000", 0},
               {"rcp.rp.f64 d, 3.0", 0x3fd5555555555556},
               {"sqrt.rn.f32 r, 2.0", 0x3fb504f3},
               {"rsqrt.approx.f32 r, 0.25", 0x40000000},
               {"ex2.approx.f32 r, -130.0", 0x00080000},
               {"ex2.approx.ftz.f32 r, -130.0", 0},
               {"lg2.approx.f32 r, 8.0", 0x40400000},
               {"sin.approx.f32 r, 0f3FC90FDB", 0x3f800000},
               {"cos.approx.f32 r, 0f40490FDB", 0xbf800000},
               {"tanh.approx.f32 r, 0fFF800000", 0xbf800000},
               {"copysign.f32 r, -1.0, 2.0", 0xc0000000},
               {"min.f32 r, 0f7FC00000, 2.0", 0x40000000},
               {"max.f32 r, 2.0, 0f7FC00000", 0x40000000},
               {"max.NaN.f32 r, 2.0, 0f7FC00000", 0x7fffffff},
               {"min.f32 r, 0f00000000, 0f80000000", 0x80000000},
               {"max.f32 r, 0f80000000, 0f00000000", 0}});
}

TEST_CASE_METHOD(Device, "comparisons and predicates", "[arithmetic]") {
  check_cases(
      {{"setp.lt.s32 p, -1, 0", 1},
       {"setp.lo.u32 p, -1, 0", 0},
       {"setp.ne.f32 p, 0f7FC00000, 1.0", 0},
       {"setp.neu.f32 p, 0f7FC00000, 1.0", 1},
       {"setp.num.f64 p, 1.0, 2.0", 1},
       {"setp.eq.ftz.f32 p, 0f00000001, 0.0", 1},
       {"mov.pred q, 1; setp.eq.and.s32 p, 1, 1, !q", 0},
       {"mov.pred q, 1; setp.eq.xor.s32 q|p, 1, 1, q; or.pred p, p, q", 1},
       {"set.gt.u32.f32 r, 2.0, 1.0", 0xffffffff},
       {"set.gt.f32.s64 r, 2, 1", 0x3f800000},
       {"testp.finite.f32 p, 0f7F800000", 0},
       {"mov.pred q, 1; mov.b32 y, 4; @!q mov.b32 y, 5; @q add.s32 y, y, 2; mov.b32 r, y", 6}});
}

TEST_CASE_METHOD(Device, "conversions at their limits", "[conversions]") {
  check_cases({{"cvt.s32.s8 r, 0x180", 0xffffff80},
               {"cvt.u64.s32 d, -2", uint64_t(-2)},
               {"mov.b64 d, 0x1234ff80; cvt.s64.s16 d, d", uint64_t(-128)},
               {"cvt.u8.u32 r, 0x1ff", 0xff},
               {"cvt.sat.s8.s32 r, -300", 0xffffff80},
               {"cvt.sat.u16.s32 h, -1", 0},
               {"cvt.sat.s32.u64 r, -1", 0x7fffffff},
               {"cvt.rni.s32.f32 r, 2.5", 2},
               {"cvt.rmi.s32.f32 r, -0.25", 0xffffffff},
               {"cvt.rpi.u32.f32 r, 0.25", 1},
               {"cvt.rzi.u32.f32 r, -3.0", 0},
               {"cvt.rzi.s32.f32 r, 0f4F000000", 0x7fffffff},
               {"cvt.rzi.s32.f32 r, 0f7FC00000", 0},
               {"cvt.rzi.s64.f32 d, 0f7FC00000", 0x8000000000000000},
               {"cvt.rni.f32.f32 r, 3.5", 0x40800000},
               {"cvt.sat.f32.f32 r, -3.5", 0},
               {"cvt.rn.f32.u32 r, -1", 0x4f800000},
               {"cvt.rz.f32.u64 r, -1", 0x5f7fffff},
               {"cvt.rm.f32.s32 r, -16777217", 0xcb800001},
               {"cvt.rp.f32.f64 r, 0d3FF0000000000001", 0x3f800001},
               {"cvt.rn.f16.s32 h, 2049", 0x6800},
               // Just above a tie, which rounding through float32 would lose.
               {"cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3c01},
               {"cvt.rn.f16.f32 h, 0fFFC00000", 0x7fff},
               {"cvt.rn.f16x2.f32 r, 1.0, -2.0", 0x3c00c000},
               {"cvt.rn.bf16x2.f32 r, 1.0, -2.0", 0x3f80c000}});
}

TEST_CASE_METHOD(Device, "narrow loads and atomics", "[arithmetic]") {
  const auto after = [](const std::string& start, const std::string& code) {
    return "st.global.u64 [out], " + start + "; " + code;
  };
  const auto atomic = [&](const std::string& start, const std::string& code) {
    return after(start, code + "; ld.global.u64 d, [out]");
  };
  check_cases({{after("0x8000", "ld.global.s8 d, [out+1]"), uint64_t(-128)},
               {after("0x8000", "ld.u8 r, [out+1]"), 0x80},
               {after("0x00020001", "ld.global.cs.v2.u16 {x, h}, [out]; sub.s16 h, h, x"), 1},
               {after("7", "atom.global.exch.b32 r, [out], 9"), 7},
               {atomic("0xffffffff", "red.global.add.u64 [out], 1"), 0x100000000},
               {atomic("1", "red.global.min.s32 [out], -1"), 0xffffffff},
               {atomic("1", "red.global.min.u32 [out], -1"), 1},
               {atomic("-1", "red.global.max.s64 [out], 3"), 3},
               {atomic("6", "red.global.or.b32 [out], 3"), 7},
               {atomic("6", "red.global.and.b32 [out], 3"), 2},
               {atomic("6", "red.global.xor.b32 [out], 3"), 5},
               {atomic("4", "red.global.inc.u32 [out], 5"), 5},
               {atomic("5", "red.global.inc.u32 [out], 5"), 0},
               {atomic("0", "red.global.dec.u32 [out], 5"), 5},
               {atomic("5", "atom.global.cas.b64 d, [out], 5, 8"), 8},
               {atomic("5", "atom.global.cas.b64 d, [out], 4, 8"), 5},
               {atomic("0x3f800000", "red.global.add.f32 [out], 1.0"), 0x40000000},
               {atomic("1", "red.global.add.f32 [out], 0f00000001"), 0}});
}
