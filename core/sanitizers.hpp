// The sanitizers that this code is compiled with.
#pragma once

#ifdef __has_feature
#define ES_HAS_FEATURE(name) __has_feature(name)
#else
#define ES_HAS_FEATURE(name) 0
#endif

namespace espalier::detail {

#if defined(__SANITIZE_ADDRESS__) || ES_HAS_FEATURE(address_sanitizer)
constexpr bool kAddressSanitizer = true;
#else
constexpr bool kAddressSanitizer = false;
#endif

#if defined(__SANITIZE_THREAD__) || ES_HAS_FEATURE(thread_sanitizer)
constexpr bool kThreadSanitizer = true;
#else
constexpr bool kThreadSanitizer = false;
#endif

// GCC has no macro for UBSan, so the build defines one.
#if defined(ES_SANITIZE_UNDEFINED) || ES_HAS_FEATURE(undefined_behavior_sanitizer)
constexpr bool kUndefinedSanitizer = true;
#else
constexpr bool kUndefinedSanitizer = false;
#endif

/// Whether a sanitizer checks every memory access. If so, the library bypasses its pools: reuse
/// would hide a use after free, padding would hide an overrun, and a pool's lock would hide a race.
constexpr bool kMemoryIsChecked = kAddressSanitizer || kThreadSanitizer;

}  // namespace espalier::detail

#undef ES_HAS_FEATURE
