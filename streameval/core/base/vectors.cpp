#include "base/vectors.hpp"

#include <array>

#ifdef STREAMEVAL_AVX2
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace streameval {
namespace {

#ifdef STREAMEVAL_AVX2
bool has_avx2() {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    if (__get_cpuid(1, &a, &b, &c, &d) == 0 || (c & bit_OSXSAVE) == 0 || (c & bit_POPCNT) == 0) {
        return false;
    }
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    constexpr unsigned wide_registers = 6;  // the operating system must save them
    return (a & wide_registers) == wide_registers && __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
           (b & bit_AVX2) != 0 && (b & bit_BMI2) != 0;
}

// For each set of the eight lanes of a vector: their numbers, a byte each.
constexpr auto lanes_of_set = [] {
    std::array<uint64_t, 256> table{};
    for (size_t set = 0; set < table.size(); ++set) {
        for (uint64_t lane = 8; lane-- > 0;) {
            table[set] = ((set >> lane) & 1) != 0 ? table[set] << 8 | lane : table[set];
        }
    }
    return table;
}();

// Goes on while a whole vector can be read and written, and says how far it came in each.
STREAMEVAL_AVX2 std::pair<size_t, size_t> compress_vectors(const void* values, const int8_t* flags,
                                                           int8_t wanted, size_t size, size_t count,
                                                           void* out) {
    size_t read = 0;
    size_t written = 0;
    for (; read + 8 <= size && written + 8 <= count; read += 8) {
        const __m128i own = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(flags + read));
        const auto set =
            static_cast<uint8_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(own, _mm_set1_epi8(wanted))));
        const __m256i lanes =
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(static_cast<int64_t>(lanes_of_set[set])));
        const __m256 eight = _mm256_loadu_ps(static_cast<const float*>(values) + read);
        _mm256_storeu_ps(static_cast<float*>(out) + written,
                         _mm256_permutevar8x32_ps(eight, lanes));
        written += static_cast<size_t>(_mm_popcnt_u32(set));
    }
    return {read, written};
}
#else
bool has_avx2() { return false; }
#endif

}  // namespace

bool uses_avx2 = has_avx2();

void allow_avx2(bool allowed) { uses_avx2 = allowed && has_avx2(); }

template <class T>
void compress(const T* values, const int8_t* flags, int8_t wanted, [[maybe_unused]] size_t size,
              size_t count, T* out) {
    std::pair<size_t, size_t> done{0, 0};
#ifdef STREAMEVAL_AVX2
    if (sizeof(T) == 4 && uses_avx2) {
        done = compress_vectors(values, flags, wanted, size, count, out);
    }
#endif
    // Every value is written, and only a wanted one is kept, so there is no branch to mispredict.
    for (auto [read, written] = done; written < count; ++read) {
        out[written] = values[read];
        written += static_cast<size_t>(flags[read] == wanted);
    }
}

template void compress(const int8_t*, const int8_t*, int8_t, size_t, size_t, int8_t*);
template void compress(const int32_t*, const int8_t*, int8_t, size_t, size_t, int32_t*);
template void compress(const int64_t*, const int8_t*, int8_t, size_t, size_t, int64_t*);
template void compress(const float*, const int8_t*, int8_t, size_t, size_t, float*);
template void compress(const double*, const int8_t*, int8_t, size_t, size_t, double*);

}  // namespace streameval
