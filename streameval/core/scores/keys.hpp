// Unsigned integers in the order of the values that they stand for, which is what a radix sort
// needs.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/array.hpp"

namespace streameval {

template <class Value>
using KeyOf = std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t>;

template <class Key>
inline constexpr int top_bit = 8 * sizeof(Key) - 1;

// -0.0 gets the key of 0.0.
template <class Value>
KeyOf<Value> to_key(Value value) {
    using Key = KeyOf<Value>;
    constexpr Key sign = Key{1} << top_bit<Key>;
    const auto bits = bit_cast<Key>(value + Value{0});
    if constexpr (std::is_integral_v<Value>) {
        return bits ^ sign;
    } else {
        return bits ^ ((Key{0} - (bits >> top_bit<Key>)) | sign);
    }
}

template <class Value>
Value from_key(KeyOf<Value> key) {
    using Key = KeyOf<Value>;
    constexpr Key sign = Key{1} << top_bit<Key>;
    if constexpr (std::is_integral_v<Value>) {
        return bit_cast<Value>(key ^ sign);
    } else {
        return bit_cast<Value>(key ^ (((key >> top_bit<Key>)-1) | sign));
    }
}

// The least `Score` that is at or above `cut`, so that scores can be compared without widening.
template <class Score>
Score at_or_above(double cut) {
    constexpr Score infinity = std::numeric_limits<Score>::infinity();
    constexpr auto largest = static_cast<double>(std::numeric_limits<Score>::max());
    const auto nearest =
        static_cast<Score>(std::isinf(cut) ? cut : std::clamp(cut, -largest, largest));
    return nearest < cut ? std::nextafter(nearest, infinity) : nearest;
}

// The number of bits up to the highest that is set.
inline int bit_length(uint64_t number) {
#ifdef __GNUC__
    return number == 0 ? 0 : 64 - __builtin_clzll(number);
#else
    int length = 0;
    for (; number != 0; number >>= 1) {
        ++length;
    }
    return length;
#endif
}

}  // namespace streameval
