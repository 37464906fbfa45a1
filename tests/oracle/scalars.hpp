// Functions of one or two numbers, as their textbooks or PyTorch's documentation define them.
#pragma once

#include <cmath>
#include <numbers>

namespace oracle {

inline double relu(double x) { return x < 0 ? 0 : x; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu(double x) { return x * sigmoid(x); }
inline double tanh(double x) { return std::tanh(x); }
inline double sqrt(double x) { return std::sqrt(x); }
inline double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

inline double gelu_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + std::tanh(inner));
}

inline double softplus(double x) { return x > 100 ? x : std::log1p(std::exp(x)); }
inline double sign(double x) { return static_cast<int>(x > 0) - static_cast<int>(x < 0); }

inline double maximum(double x, double y) {
  return std::isunordered(x, y) ? std::nan("") : std::fmax(x, y);
}

inline double minimum(double x, double y) {
  return std::isunordered(x, y) ? std::nan("") : std::fmin(x, y);
}

}  // namespace oracle
