#include "base/vectors.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <type_traits>

#ifdef STREAMEVAL_AVX2
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace streameval {
namespace {

struct Progress {
    size_t read = 0;
    size_t written = 0;
};

#ifdef STREAMEVAL_AVX2
bool has_avx2() noexcept {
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

// Writes a whole vector that starts with these of its lanes, and returns their number.
STREAMEVAL_AVX2 size_t store_lanes(__m256 eight, int set, float* out) {
    const auto own = static_cast<uint8_t>(set);
    const __m128i lanes = _mm_cvtsi64_si128(static_cast<int64_t>(lanes_of_set[own]));
    _mm256_storeu_ps(out, _mm256_permutevar8x32_ps(eight, _mm256_cvtepu8_epi32(lanes)));
    return static_cast<size_t>(_mm_popcnt_u32(own));
}

// These two go on while a whole vector can be read and written, and say how far they came in each.
STREAMEVAL_AVX2 Progress compress_vectors(const void* values, const int8_t* flags, int8_t wanted,
                                          size_t size, size_t count, void* out) {
    size_t read = 0;
    size_t written = 0;
    const auto* const from = static_cast<const float*>(values);
    auto* const to = static_cast<float*>(out);
    for (; read + 32 <= size && written < count; read += 32) {
        const __m256i own = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(flags + read));
        const int sets = _mm256_movemask_epi8(_mm256_cmpeq_epi8(own, _mm256_set1_epi8(wanted)));
        if (sets == 0) {
            continue;
        }
        if (written + static_cast<size_t>(_mm_popcnt_u32(static_cast<unsigned>(sets))) + 8 >
            count) {
            // So near the end, a whole vector would overwrite what follows.
            for (auto rest = static_cast<unsigned>(sets); rest != 0; rest &= rest - 1) {
                std::memmove(to + written++, from + read + __builtin_ctz(rest), sizeof(float));
            }
            continue;
        }
        for (int first = 0; first < 32; first += 8) {
            written +=
                store_lanes(_mm256_loadu_ps(from + read + first), sets >> first, to + written);
        }
    }
    return {read, written};
}

STREAMEVAL_AVX2 Progress keep_vectors(const float* scores, size_t size, float bar, float* out) {
    size_t read = 0;
    size_t written = 0;
    for (; read + 8 <= size; read += 8) {
        const __m256 eight = _mm256_loadu_ps(scores + read);
        const int set = _mm256_movemask_ps(_mm256_cmp_ps(eight, _mm256_set1_ps(bar), _CMP_GE_OQ));
        written += store_lanes(eight, set, out + written);
    }
    return {read, written};
}

// Four columns of eight rows at a time. Returns the rows that it has done.
STREAMEVAL_AVX2 size_t transpose_vectors(const float* const* rows, size_t size, size_t first_column,
                                         size_t width, size_t stride, float* out) {
    size_t row = 0;
    for (; row + 8 <= size; row += 8) {
        // The rows lie too far apart for the processor to guess which columns come next.
        for (size_t own = row; own < row + 8; ++own) {
            prefetch(rows[own] + first_column, 2 * cache_line);
        }
        for (size_t next = 0; next < width; next += 4) {
            const size_t column = std::min(next, width - 4);  // the last four may overlap others
            const float* const* const own = rows + row;
            const size_t at = first_column + column;
            const __m256 a = _mm256_loadu2_m128(own[4] + at, own[0] + at);
            const __m256 b = _mm256_loadu2_m128(own[5] + at, own[1] + at);
            const __m256 c = _mm256_loadu2_m128(own[6] + at, own[2] + at);
            const __m256 d = _mm256_loadu2_m128(own[7] + at, own[3] + at);
            const __m256 ab_low = _mm256_unpacklo_ps(a, b);
            const __m256 ab_high = _mm256_unpackhi_ps(a, b);
            const __m256 cd_low = _mm256_unpacklo_ps(c, d);
            const __m256 cd_high = _mm256_unpackhi_ps(c, d);
            float* const to = out + column * stride + row;
            _mm256_storeu_ps(to, _mm256_shuffle_ps(ab_low, cd_low, 0x44));
            _mm256_storeu_ps(to + stride, _mm256_shuffle_ps(ab_low, cd_low, 0xee));
            _mm256_storeu_ps(to + 2 * stride, _mm256_shuffle_ps(ab_high, cd_high, 0x44));
            _mm256_storeu_ps(to + 3 * stride, _mm256_shuffle_ps(ab_high, cd_high, 0xee));
        }
    }
    return row;
}
#else
bool has_avx2() noexcept { return false; }
#endif

}  // namespace

bool uses_avx2 = has_avx2();

void allow_avx2(bool allowed) { uses_avx2 = allowed && has_avx2(); }

// Counting in bytes fits four times as many flags into a vector, so it goes by blocks that cannot
// overflow a byte.
size_t count_flags(const int8_t* flags, int8_t wanted, size_t size) {
    return vectorised([=] {
        constexpr size_t lanes = 32;
        size_t count = 0;
        size_t done = 0;
        while (size - done >= lanes) {
            std::array<uint8_t, lanes> counts{};
            for (const size_t end = done + std::min<size_t>(255, (size - done) / lanes) * lanes;
                 done < end; done += lanes) {
                STREAMEVAL_KEEP_LOOP
                for (size_t lane = 0; lane < lanes; ++lane) {
                    counts[lane] =
                        static_cast<uint8_t>(counts[lane] + (flags[done + lane] == wanted ? 1 : 0));
                }
            }
            count += std::accumulate(counts.begin(), counts.end(), uint32_t{0});
        }
        return count + static_cast<size_t>(std::count(flags + done, flags + size, wanted));
    });
}

template <class T>
void compress(const T* values, const int8_t* flags, int8_t wanted, [[maybe_unused]] size_t size,
              size_t count, T* out) {
    Progress done;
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

template <class Score>
size_t keep_reaching(const Score* scores, size_t size, Score bar, Score* out) {
    Progress done;
#ifdef STREAMEVAL_AVX2
    if constexpr (std::is_same_v<Score, float>) {
        done = uses_avx2 ? keep_vectors(scores, size, bar, out) : done;
    }
#endif
    for (; done.read < size; ++done.read) {
        const Score score = scores[done.read];
        out[done.written] = score;
        done.written += static_cast<size_t>(score >= bar);
    }
    return done.written;
}

template <class T>
void transpose(const T* const* rows, size_t size, size_t first_column, size_t width, size_t stride,
               T* out) {
    size_t row = 0;  // NOLINT(misc-const-correctness): only floats have a vector loop to change it
#ifdef STREAMEVAL_AVX2
    if constexpr (std::is_same_v<T, float>) {
        row = uses_avx2 && width >= 4
                  ? transpose_vectors(rows, size, first_column, width, stride, out)
                  : 0;
    }
#endif
    for (size_t column = 0; column < width; ++column) {
        for (size_t i = row; i < size; ++i) {
            out[column * stride + i] = rows[i][first_column + column];
        }
    }
}

template size_t keep_reaching(const float*, size_t, float, float*);
template size_t keep_reaching(const double*, size_t, double, double*);
template void transpose(const int8_t* const*, size_t, size_t, size_t, size_t, int8_t*);
template void transpose(const float* const*, size_t, size_t, size_t, size_t, float*);
template void transpose(const double* const*, size_t, size_t, size_t, size_t, double*);
template void compress(const int8_t*, const int8_t*, int8_t, size_t, size_t, int8_t*);
template void compress(const int32_t*, const int8_t*, int8_t, size_t, size_t, int32_t*);
template void compress(const int64_t*, const int8_t*, int8_t, size_t, size_t, int64_t*);
template void compress(const float*, const int8_t*, int8_t, size_t, size_t, float*);
template void compress(const double*, const int8_t*, int8_t, size_t, size_t, double*);

}  // namespace streameval
