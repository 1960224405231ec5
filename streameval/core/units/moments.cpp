#include "units/moments.hpp"

#include <array>

#include "base/threads.hpp"

namespace streameval {
namespace {

constexpr unsigned digit_bits = 32;
constexpr uint64_t digit_mask = (uint64_t{1} << digit_bits) - 1;
// A multiple of `digit_bits` below the last bit of any product of three doubles.
constexpr int least_exponent = -3232;
// They reach past the largest such product, with room for the carries of any number of terms.
constexpr size_t all_digits = 208;
// So many terms cannot overflow a digit, which has 31 bits to spare.
constexpr size_t terms_between_carries = size_t{1} << 20U;

// `2 ** exponent` times an integer, whose digits begin with the lowest.
template <size_t Size>
struct Exact {
    std::array<uint64_t, Size> digits;
    int exponent;
    bool is_negative;
};

Exact<2> exact(int64_t whole) {
    const auto bits = static_cast<uint64_t>(whole);
    return {{bits & digit_mask, bits >> digit_bits}, 0, false};
}

Exact<2> exact(double value) {
    constexpr uint64_t hidden_bit = uint64_t{1} << 52U;
    const auto bits = bit_cast<uint64_t>(value);
    const auto biased = static_cast<int>(bits >> 52U & 0x7FFU);
    const uint64_t mantissa = (bits & (hidden_bit - 1)) | (biased > 0 ? hidden_bit : 0);
    // Zero takes the exponent of 1, so that it does not stretch the range of digits in use.
    const int exponent = (mantissa == 0 ? 1023 : std::max(biased, 1)) - 1075;
    return {{mantissa & digit_mask, mantissa >> digit_bits}, exponent, value < 0};
}

template <size_t Size>
Exact<Size + 2> operator*(const Exact<Size>& one, const Exact<2>& other) {
    Exact<Size + 2> product{
        {}, one.exponent + other.exponent, one.is_negative != other.is_negative};
    for (size_t j = 0; j < 2; ++j) {
        uint64_t carry = 0;
        for (size_t i = 0; i < Size; ++i) {
            carry += one.digits[i] * other.digits[j] + product.digits[i + j];
            product.digits[i + j] = carry & digit_mask;
            carry >>= digit_bits;
        }
        product.digits[Size + j] = carry;
    }
    return product;
}

// A fixed-point number so long that it holds any term. Digits are signed, and carry only now and
// then.
class LongSum {
  public:
    template <size_t Size>
    void add(const Exact<Size>& term) {
        const auto place = static_cast<unsigned>(term.exponent - least_exponent);
        const size_t first = place / digit_bits;
        const int64_t sign = term.is_negative ? -1 : 1;
        uint64_t shifted = 0;
        for (size_t i = 0; i <= Size; ++i) {
            shifted =
                (shifted >> digit_bits) | (i < Size ? term.digits[i] << place % digit_bits : 0);
            digits_[first + i] += sign * static_cast<int64_t>(shifted & digit_mask);
        }
        low_ = std::min(low_, first);
        top_ = std::max(top_, first + Size + 2);
    }

    // Afterwards only the top digit can be negative, which is two's complement.
    void carry() {
        for (size_t i = low_; i < top_; ++i) {
            const auto kept = static_cast<int64_t>(static_cast<uint64_t>(digits_[i]) & digit_mask);
            digits_[i + 1] += (digits_[i] - kept) / (int64_t{1} << digit_bits);
            digits_[i] = kept;
        }
    }

    // Appends its bytes, becomes 0, and returns the exponent.
    int move_to(std::vector<int8_t>& bytes) {
        carry();
        for (size_t i = low_; i <= top_; ++i) {
            for (unsigned shift = 0; shift < digit_bits; shift += 8) {
                bytes.push_back(static_cast<int8_t>(static_cast<uint64_t>(digits_[i]) >> shift));
            }
            digits_[i] = 0;
        }
        const int exponent = least_exponent + static_cast<int>(low_ * digit_bits);
        low_ = all_digits;
        top_ = 0;
        return exponent;
    }

  private:
    std::array<int64_t, all_digits> digits_{};
    size_t low_ = all_digits;
    size_t top_ = 0;
};

template <class TermAt>
ExactSums sum_groups(Span<const int64_t> starts, TermAt term_at) {
    std::vector<int8_t> bytes;
    std::vector<int64_t> ends{0};
    std::vector<int64_t> exponents;
    LongSum sum;
    for (size_t group = 0; group + 1 < starts.size(); ++group) {
        const auto end = static_cast<size_t>(starts[group + 1]);
        for (auto row = static_cast<size_t>(starts[group]); row < end; ++row) {
            sum.add(term_at(row));
            if ((row + 1) % terms_between_carries == 0) {
                sum.carry();
                Interruptible::poll();
            }
        }
        exponents.push_back(sum.move_to(bytes));
        ends.push_back(static_cast<int64_t>(bytes.size()));
    }
    return {Array::copy_of(bytes), Array::copy_of(ends), Array::copy_of(exponents)};
}

}  // namespace

ExactSums exact_sums(const GroupedValues& rows, int power) {
    const auto value = [&](size_t row) { return exact(score_at(rows.values, row)); };
    const auto weight = [&](size_t row) {
        return rows.weights.type() == Type::float64 ? exact(rows.weights.as<double>()[row])
                                                    : exact(weight_at<int64_t>(rows.weights, row));
    };
    const auto square = [&](size_t row) { return value(row) * value(row); };
    if (power == 0) {
        return sum_groups(rows.starts, weight);
    }
    if (!rows.weights.exists()) {
        return power == 1 ? sum_groups(rows.starts, value) : sum_groups(rows.starts, square);
    }
    if (power == 1) {
        return sum_groups(rows.starts, [&](size_t row) { return value(row) * weight(row); });
    }
    return sum_groups(rows.starts, [&](size_t row) { return square(row) * weight(row); });
}

}  // namespace streameval
