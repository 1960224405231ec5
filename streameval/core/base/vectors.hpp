// Vector instructions, chosen at run time. They change the speed of a loop and never its result.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#if defined(__x86_64__) && defined(__GNUC__)
#define STREAMEVAL_AVX2 __attribute__((target("avx2,bmi2,popcnt")))
#endif

// GCC would unroll a loop over the lanes of one vector, and then fail to vectorise it.
#if defined(__GNUC__) && !defined(__clang__)
#define STREAMEVAL_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define STREAMEVAL_KEEP_LOOP
#endif

namespace streameval {

// So many values fit the fastest cache, together with what is made of them.
inline constexpr size_t chunk_size = 1024;

extern bool uses_avx2;  // NOLINT(bugprone-dynamic-static-initializers): set when the module loads

// For tests: `false` leaves only the instructions that every processor of this kind has.
void allow_avx2(bool allowed);

#ifdef STREAMEVAL_AVX2
template <class Loop>
STREAMEVAL_AVX2 __attribute__((flatten)) auto with_avx2(Loop loop) {
    return loop();
}
#endif

// Runs a loop that is compiled once for any processor, and once for those that have AVX2.
// It should capture by value: the compiler must assume that a store changes what is captured by
// reference, and then it cannot vectorise.
template <class Loop>
auto vectorised(Loop loop) {
#ifdef STREAMEVAL_AVX2
    if (uses_avx2) {
        return with_avx2(loop);
    }
#endif
    return loop();
}

inline constexpr size_t cache_line = 64;

// Starts to fetch what lies so many bytes past a place, which may be past the end of its array.
inline void prefetch([[maybe_unused]] const void* place, [[maybe_unused]] size_t ahead) {
#ifdef __GNUC__
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not go past the end of its array
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(place) + ahead), 0,
                       2);
#endif
}

// The number of indices for which `holds`. There must be fewer than 2^32.
template <class Condition>
size_t count_where(size_t size, Condition holds) {
    return vectorised([=] {
        uint32_t count = 0;
        for (size_t i = 0; i < size; ++i) {
            count += static_cast<uint32_t>(holds(i));
        }
        return count;
    });
}

// The first index for which `holds`, or `size`.
template <class Condition>
size_t first_where(size_t size, Condition holds) {
    constexpr size_t block = 128;
    return vectorised([=] {
        size_t index = 0;
        // A loop with an early exit is not vectorised, so whole blocks are ruled out first.
        for (; index < size; index += block) {
            const size_t end = std::min(size, index + block);
            uint32_t any = 0;
            for (size_t i = index; i < end; ++i) {
                any |= static_cast<uint32_t>(holds(i));
            }
            if (any != 0) {
                break;
            }
        }
        while (index < size && !holds(index)) {
            ++index;
        }
        return std::min(index, size);
    });
}

// The least and the greatest of `size` integers, of which there must be some.
template <class IntegerAt>
auto extremes(size_t size, IntegerAt at) {
    return vectorised([=] {
        auto least = at(0);
        auto most = least;
        for (size_t i = 0; i < size; ++i) {
            const auto own = at(i);
            least = own < least ? own : least;
            most = own > most ? own : most;
        }
        return std::pair(least, most);
    });
}

template <class IntegerAt>
auto greatest(size_t size, IntegerAt at) {
    return vectorised([=] {
        auto most = std::numeric_limits<decltype(at(0))>::min();
        for (size_t i = 0; i < size; ++i) {
            const auto own = at(i);
            most = own > most ? own : most;
        }
        return most;
    });
}

// The number of flags that are `wanted`.
size_t count_flags(const int8_t* flags, int8_t wanted, size_t size);

// Copies the values whose flag is `wanted`, of which there must be `count`. `out` may be `values`.
template <class T>
void compress(const T* values, const int8_t* flags, int8_t wanted, size_t size, size_t count,
              T* out);

// Copies the scores that reach `bar`, and returns their number. `out` may be `scores`, and must
// have room for all of them.
template <class Score>
size_t keep_reaching(const Score* scores, size_t size, Score bar, Score* out);

// Copies `width` values from each of these rows, of which there are at most `stride`, so that
// column c comes to stand at `out + c * stride`.
template <class T>
void transpose(const T* const* rows, size_t size, size_t first_column, size_t width, size_t stride,
               T* out);

}  // namespace streameval
