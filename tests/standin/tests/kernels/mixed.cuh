// Ordinary C++ for both the host's compiler and NVRTC, whose results must agree: calls that are not
// inlined, a switch, loops of different lengths, a local array, tables, and integers of every
// width.
#pragma once

#ifdef __CUDACC__
#define CALLED __device__ __noinline__
#define TABLE __constant__
#else
#define CALLED inline
#define TABLE const
#endif

using Bits = unsigned long long;

struct Settings {
  short weights[1000];
  double scale;
};

struct Division {
  long long quotient;
  short remainder;
};

TABLE int primes[8] = {2, 3, 5, 7, 11, 13, -17, 19};

CALLED Division divide(long long a, short b) { return {a / b, static_cast<short>(a % b)}; }

CALLED void stir(unsigned* words, int count) {
  for (int at = 1; at < count; ++at) words[words[at] % count] += words[at - 1] >> at % 7;
}

CALLED Bits step(Bits x, double scale) {
  const auto low = static_cast<unsigned>(x);
  switch (x >> 20 & 7) {
    case 0: return x + static_cast<signed char>(low) * static_cast<short>(low >> 3);
    case 1: return x ^ (low << 7 | low >> 25);
    case 2: return x / 1000003 + low % 641;
    case 3: return x - divide(static_cast<long long>(x), static_cast<short>(low | 2)).quotient;
    case 4: return x * primes[low % 8] + divide(low, -77).remainder;
    case 5: return x + static_cast<long long>(static_cast<double>(static_cast<int>(low)) * scale);
    case 6: return x + static_cast<unsigned>(static_cast<float>(low >> 2) / 3.F);
    default: return ~x >> (low & 31);
  }
}

CALLED Bits mix(Bits x, double scale) {
  unsigned words[12];
  const int count = 1 + static_cast<int>(x % 12);
  for (int at = 0; at < count; ++at) {
    x = step(x, scale) * 0x9e3779b97f4a7c15 + at;
    words[at] = static_cast<unsigned>(x >> 17);
  }
  stir(words, count);
  return x + words[x % count];
}
