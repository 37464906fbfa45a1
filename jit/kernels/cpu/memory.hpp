// Loads, stores and conversions on the CPU.
#pragma once

#include "kernels/cpu/math.hpp"
#include "kernels/half.hpp"

namespace espalier::kernels {

ES_FN Vec<float> from_f16(Vec<u16> bits) {
#if defined(__AVX512F__)
  return __builtin_ia32_vcvtph2ps512_mask(Vec<short>(bits), Vec<float>{}, -1, 4);
#elif defined(__AVX2__)
  return __builtin_ia32_vcvtph2ps256(Vec<short>(bits));
#else
  Vec<float> result{};
  for (int i = 0; i < kLanes; ++i) result[i] = widen(f16(bits[i]));
  return result;
#endif
}

ES_FN Vec<u16> to_f16(Vec<float> x) {
#if defined(__AVX512F__)
  return Vec<u16>(__builtin_ia32_vcvtps2ph512_mask(x, 0, Vec<short>{}, -1));
#elif defined(__AVX2__)
  return Vec<u16>(__builtin_ia32_vcvtps2ph256(x, 0));
#else
  return each_lane([](float one) { return u16(narrow_to_f16(one)); }, x);
#endif
}

/// Rounds to nearest even. The result is in the upper 16 bits.
ES_FN Vec<u32> to_bf16(Vec<float> x) {
  const Vec<u32> bits = view<u32>(x);
  return x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
}

/// Bytes are converted to and from ints by way of 16 bits. GCC does not vectorise the direct way.
template <class Half, class Bytes>
ES_FN Vec<int> from_bytes(Bytes bytes) {
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (is_same<Half, u16>)
    return __builtin_ia32_pmovzxbd512_mask(Vec<char>(bytes), Vec<int>{}, -1);
  return __builtin_ia32_pmovsxbd512_mask(Vec<char>(bytes), Vec<int>{}, -1);
#elif defined(__AVX2__) && !defined(__clang__)
  const auto low = Vec<char, 16>(Vec<u64, 2>{bit_cast<u64>(bytes)});
  return is_same<Half, u16> ? __builtin_ia32_pmovzxbd256(low) : __builtin_ia32_pmovsxbd256(low);
#endif
  return __builtin_convertvector(__builtin_convertvector(bytes, Vec<Half>), Vec<int>);
}

template <class T, class Lanes>
ES_FN Vec<T> low_bits(Lanes lanes) {
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (sizeof(T) == 1 && is_same<Lanes, Vec<int>>)
    return Vec<T>(__builtin_ia32_pmovdb512_mask(lanes, Vec<char>{}, -1));
#elif defined(__AVX2__) && !defined(__clang__)
  if constexpr (sizeof(T) == 1 && is_same<Lanes, Vec<int>>) {
    // Each half of the vector gathers its own four bytes, and the halves are then joined.
    const auto halves = Vec<int>(
        __builtin_ia32_pshufb256(Vec<char, 32>(lanes), Vec<char, 32>(all<Vec<int>>(0x0c080400))));
    return Vec<T>(Vec<u64, 4>(__builtin_ia32_permvarsi256(halves, Vec<int>{0, 4}))[0]);
  }
#endif
  return __builtin_convertvector(convert<u16>(lanes), Vec<T>);
}

// Sanitizers check neither masked accesses nor non-temporal stores, so their builds use plain ones.
#ifdef ES_SANITIZED
constexpr bool kPlainAccess = true;
#else
constexpr bool kPlainAccess = false;
#endif

#ifdef __AVX2__
constexpr bool kMaskedReads = !kPlainAccess;
#else
constexpr bool kMaskedReads = false;
#endif

/// Reads the lanes from `first` up to `last`, of 32 bits each, and touches no others. It needs
/// `kMaskedReads`.
template <class T>
ES_FN Vec<T> read_lanes(const void* from, int first, int last) {
#if defined(__AVX512F__)
  return Vec<T>(__builtin_ia32_loadups512_mask(static_cast<const float*>(from), Vec<float>{},
                                               ((1 << last) - 1) & (-1 << first)));
#elif defined(__AVX2__)
  return Vec<T>(__builtin_ia32_maskloadps256(static_cast<const Vec<float>*>(from),
                                             (lane_numbers() >= first) & (lane_numbers() < last)));
#endif
}

template <class T, int Count>
ES_FN Vec<T> read(const void* from) {
  if constexpr (kMaskedReads && Count < kLanes && sizeof(T) == 4)
    return read_lanes<T>(from, 0, Count);
  Vec<T> lanes{};
  if constexpr (is_same<T, i64> && Count >= Wide::kHalf) {
    __builtin_memcpy(&lanes.low, from, sizeof lanes.low);
    __builtin_memcpy(&lanes.high, static_cast<const T*>(from) + Wide::kHalf,
                     Count * sizeof(T) - sizeof lanes.low);
  } else if constexpr (is_same<T, i64>) {
    __builtin_memcpy(&lanes.low, from, Count * sizeof(T));
  } else {
    __builtin_memcpy(&lanes, from, Count * sizeof(T));
  }
  return lanes;
}

template <int Count, class V>
ES_FN void write(void* to, V lanes) {
  if constexpr (!kPlainAccess && 1 < Count && Count < kLanes && sizeof(lanes[0]) == 4) {
#if defined(__AVX512F__)
    return __builtin_ia32_storeups512_mask(static_cast<float*>(to), Vec<float>(lanes),
                                           (1 << Count) - 1);
#elif defined(__AVX2__)
    // A masked store takes over ten cycles on AMD's cores before Zen 4, so this writes pieces.
    char* const bytes = static_cast<char*>(to);
    const auto pairs = Vec<u64, 4>(lanes);
    const Vec<u64, 2> four{pairs[0], pairs[1]};
    const u64 two = pairs[Count / 4 * 2];
    const auto one = lanes[Count - 1];
    if (Count & 4) __builtin_memcpy(bytes, &four, 16);
    if (Count & 2) __builtin_memcpy(bytes + 4 * (Count & 4), &two, 8);
    if (Count & 1) __builtin_memcpy(bytes + 4 * (Count - 1), &one, 4);
    return;
#endif
  }
  __builtin_memcpy(to, &lanes, Count * sizeof(lanes[0]));
}

template <int Count>
ES_FN void write(void* to, Wide lanes) {
  write<smaller(Count, Wide::kHalf)>(to, lanes.low);
  if constexpr (Count > Wide::kHalf)
    write<Count - Wide::kHalf>(static_cast<i64*>(to) + Wide::kHalf, lanes.high);
}

/// Lanes past the run's end are zero.
template <class T, int Count>
ES_FN auto load(const T* row, Run<kLanes, Count> run) {
  const T* from = row + run.at;
  if constexpr (is_same<T, f16>) {
    return from_f16(read<u16, Count>(from));
  } else if constexpr (is_same<T, bf16>) {
    return view<float>(__builtin_convertvector(read<u16, Count>(from), Vec<u32>) << 16);
  } else if constexpr (is_same<T, i8>) {
    return from_bytes<short>(read<i8, Count>(from));
  } else if constexpr (sizeof(T) == 1) {
    return from_bytes<u16>(read<u8, Count>(from));
  } else {
    return read<T, Count>(from);
  }
}

template <class T>
ES_FN auto load(const T* row, int column) {
  return widen(row[column]);
}

/// The prefetch distance for sequential access. The hardware's prefetcher stops at each page.
constexpr int kAheadBytes = 4096;

/// Short runs are left to the hardware, since they would ask for each line many times. For
/// the same reason, if a vector is shorter than a line, a run that is known to start within a line
/// asks for nothing.
template <int Writes, class T, int Count>
ES_FN void prefetch_ahead(const T* row, Run<kLanes, Count> run) {
  if (kLanes < 16 && __builtin_constant_p(run.at) && run.at * sizeof(T) % 64 != 0) return;
  if constexpr (sizeof(T) > 1 && Count > 1)
    __builtin_prefetch(reinterpret_cast<const char*>(row + run.at) + kAheadBytes, Writes);
}

template <int Bytes>
ES_FN void prefetch(const void* first) {
  ES_UNROLL
  for (int at = 0; at < Bytes; at += 64) __builtin_prefetch(static_cast<const char*>(first) + at);
}

/// Brings a row into L2.
template <int Width, class T>
ES_FN void prefetch_row(const T* tensor, i64 row) {
  for (unsigned at = 0; at < Width * sizeof(T); at += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(tensor + row * Width) + at, 0, 2);
  }
}

/// For a tensor that the kernel reads from end to end.
template <class T, class Column>
ES_FN auto load_stream(const T* row, Column run) {
  prefetch_ahead<0>(row, run);
  return load(row, run);
}

template <class T, class Column>
ES_FN auto load_if(bool present, const T* row, Column column) {
  return present ? load(row, column) : decltype(load(row, column)){};
}

/// This has no branch, which might be mispredicted for every other element.
template <class T>
ES_FN auto load_if(bool present, const T* row, int column) {
  static constexpr T kZero{};
  const u64 mask = -u64(present);
  return widen(*reinterpret_cast<const T*>(u64(row + column) & mask | u64(&kZero) & ~mask));
}

/// A run of which only the lanes from `first` up to `last` exist. The others are zero.
template <class T, int Count>
ES_FN auto load_between(const T* row, Run<kLanes, Count> run, int first, int last) {
  if (first <= 0 && last >= Count) return load(row, run);
  if (first >= Count || last <= 0) return decltype(load(row, run)){};
  first = first > 0 ? first : 0;
  last = smaller(last, Count);
  if constexpr (kMaskedReads && sizeof(T) == 4) return read_lanes<T>(row + run.at, first, last);
  T lanes[kLanes] = {};
  for (int i = first; i < last; ++i) lanes[i] = row[run.at + i];
  return load(lanes, Run<kLanes>{});
}

template <class T, class X>
ES_FN auto as_stored(X value) {
  const auto lanes = all<Vec<Element<X>>>(value);
  if constexpr (is_same<T, f16>) {
    return to_f16(lanes);
  } else if constexpr (is_same<T, bf16>) {
    return convert<u16>(to_bf16(lanes) >> 16);
  } else if constexpr (sizeof(T) == 1) {
    return low_bits<u8>(lanes);
  } else {
    return lanes;
  }
}

template <class T, int Count, class X>
ES_FN void store(T* row, Run<kLanes, Count> run, X value) {
  prefetch_ahead<1>(row, run);
  write<Count>(row + run.at, as_stored<T>(value));
}

/// A non-temporal store, where the processor has one. `to` must be aligned to the vector's size.
template <class V>
ES_FN void write_through(void* to, V lanes) {
#ifdef __x86_64__
  if constexpr (!kPlainAccess && sizeof(V) >= 16 && sizeof(V) <= sizeof(Vec<float>)) {
    const auto floats = bit_cast<Vec<float, sizeof(V) / 4>>(lanes);
#ifdef __clang__
    return __builtin_nontemporal_store(floats, static_cast<Vec<float, sizeof(V) / 4>*>(to));
#else
    if constexpr (sizeof(V) == 16) return __builtin_ia32_movntps(static_cast<float*>(to), floats);
#ifdef __AVX2__
    if constexpr (sizeof(V) == 32)
      return __builtin_ia32_movntps256(static_cast<float*>(to), floats);
#endif
#ifdef __AVX512F__
    if constexpr (sizeof(V) == 64)
      return __builtin_ia32_movntps512(static_cast<float*>(to), floats);
#endif
#endif
  }
#endif
  write<lanes_of<V>>(to, lanes);
}

ES_FN void write_through(void* to, Wide lanes) {
  write_through(to, lanes.low);
  write_through(static_cast<i64*>(to) + Wide::kHalf, lanes.high);
}

/// A store that is non-temporal if `bypass` is set, for a result whose rows are whole cache lines.
/// The run must start at a multiple of `kLanes` within its row. See `bypasses_cache`.
template <class T, int Count, class X>
ES_FN void store_stream(i64 bypass, T* row, Run<kLanes, Count> run, X value) {
  if (Count == kLanes && __builtin_expect(bypass != 0, 0))
    return write_through(row + run.at, as_stored<T>(value));
  store(row, run, value);
}

/// Orders what `store_stream` wrote before all that follows.
ES_FN void finish_streams() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// Rounds `x` to the dtype `T`, and returns it in that dtype's register type.
template <class T, class X>
ES_FN auto to(X x) {
  constexpr bool real = is_same<Element<X>, float>;
  if constexpr (!is_vector<X> && (is_same<T, f16> || is_same<T, bf16>)) {
    return to<T>(all<Vec<X>>(x))[0];
  } else if constexpr (is_same<T, f16>) {
    return from_f16(to_f16(convert<float>(x)));
  } else if constexpr (is_same<T, bf16>) {
    return view<float>(to_bf16(convert<float>(x)) & 0xffff0000);
  } else if constexpr (is_same<T, bool8> && is_same<X, Wide>) {
    return convert<int>(Wide{x.low != 0, x.high != 0}) & 1;
  } else if constexpr (is_same<T, bool8>) {
    return convert<int>(x != 0) & 1;
  } else if constexpr (is_same<T, u8> && real) {
    return convert<int>(lesser_of(greater_of(x, X{}), all<X>(255)));
  } else if constexpr (is_same<T, u8>) {
    return convert<int>(x) & 255;
  } else if constexpr (is_same<T, i8> && real) {
    return convert<int>(clamped(x == x ? x : X{}, -128, 127));
  } else if constexpr (is_same<T, i8>) {
    return ((convert<int>(x) & 255) ^ 128) - 128;
  } else if constexpr (real && !is_same<T, float>) {
    return each_lane([](float one) { return truncated<T>(one); }, x);
  } else {
    return convert<T>(x);
  }
}

/// Writes a run into a row that is padded to whole vectors. A row whose width is an argument ends
/// in single columns, and a whole vector at one of those could pass the padding.
template <class T, int Count, class V>
ES_FN void write_padded(T* row, Run<kLanes, Count> run, V lanes) {
  if (Count == 1 && run.at % kLanes != 0) return write<1>(row + run.at, lanes);
  write<kLanes>(row + run.at, lanes);
}

template <int Count, class X>
ES_FN void stage(float* row, Run<kLanes, Count> run, X value) {
  write_padded(row, run, all<Vec<float>>(value));
}

}  // namespace espalier::kernels
