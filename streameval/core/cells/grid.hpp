// The fixed grid that decides which scores share a cell. It is part of the saved format.
//
// At level 0 each distinct score has its own cell. At level L >= 1, scores share a cell when their
// keys agree after a shift right by L - 1 bits. At level 64 only the sign is left.
// A node is the range of scores that share a cell at some level.
#pragma once

#include "scores/keys.hpp"

namespace streameval::grid {

inline constexpr int top_level = 64;
inline constexpr int never = top_level + 1;

// The fine spacing in [0.5, 1) would need 65 bits, so keys drop the lowest bit. That is why
// level 0 compares scores and not keys.
inline int64_t half_bits(double magnitude) {
    return static_cast<int64_t>(bit_cast<uint64_t>(magnitude) >> 1);
}

// Integers in the order of the scores: log-spaced near 0, just below 1, and toward infinity.
inline int64_t key(double score) {
    if (score < 0) {
        return ~half_bits(-score);
    }
    if (score < 0.5) {
        return half_bits(score + 0.0);  // -0.0 becomes 0.0
    }
    if (score < 1) {
        return 2 * half_bits(0.5) - half_bits(1 - score);  // 1 - score is exact here
    }
    return plus(half_bits(score), 2 * half_bits(0.5) - half_bits(0x1p-54) - half_bits(1));
}

// The highest score that has this key, but for rounding in [0.5, 1), or NaN past infinity.
inline double last_score(int64_t key) {
    const auto magnitude = [](int64_t half, uint64_t last_bit) {
        return bit_cast<double>(static_cast<uint64_t>(half) << 1 | last_bit);
    };
    if (key < 0) {
        return -magnitude(~key, 0);
    }
    if (key < half_bits(0.5)) {
        return magnitude(key, 1);
    }
    const int64_t key_of_one = 2 * half_bits(0.5) - half_bits(0x1p-54);
    return key < key_of_one ? 1 - magnitude(2 * half_bits(0.5) - key, 0)
                            : magnitude(key - key_of_one + half_bits(1), 1);
}

// The shift after which two keys agree.
inline int differing_bits(int64_t one, int64_t other) {
    return bit_length(static_cast<uint64_t>(one ^ other));
}

// The last key that shares a cell with this one, at a level of 1 or more.
inline int64_t last_key(int64_t key, int level) {
    return key | static_cast<int64_t>((uint64_t{1} << (std::min(level, top_level) - 1)) - 1);
}

// The first and last key of the smallest node that holds both keys, which have one sign.
inline std::pair<int64_t, int64_t> node_ends(int64_t low, int64_t high) {
    const int bits = std::min(differing_bits(low, high), top_level - 1);
    const auto free_bits = static_cast<int64_t>((uint64_t{1} << bits) - 1);
    return {low & ~free_bits, low | free_bits};
}

}  // namespace streameval::grid
