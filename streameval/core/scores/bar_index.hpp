// A table from a score to its place among many sorted ones.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/vectors.hpp"
#include "scores/keys.hpp"

namespace streameval {

// Tells how many of many bars a score reaches, in constant time unless the bars crowd together.
// The keys are cut into ranges, and each range into one or two slots for each of its bars.
template <class Score>
class BarIndex {
    using Key = KeyOf<Score>;

  public:
    explicit BarIndex(Span<const Score> bars)
        : size_(bars.size()), keys_(size_ + padding, ~Key{0}) {
        std::transform(
            bars.begin(), bars.end(), keys_.begin(),
            [least = Key{0}](Score bar) mutable { return least = std::max(least, to_key(bar)); });
        span_ = keys_[size_ - 1] - keys_[0];
        shift_ = std::max(0, bit_length(span_) - range_bits);
        for (size_t range = 0, bar = 0; range <= span_ >> shift_; ++range) {
            size_t end = bar;
            while (end < size_ && (keys_[end] - keys_[0]) >> shift_ == range) {
                ++end;
            }
            const int slot_bits = std::min(shift_, bit_length(end - bar));
            const int shift = shift_ - slot_bits;
            const auto slot_of = [&](size_t own) { return (keys_[own] - keys_[0]) >> shift; };
            const size_t first_slot = range << slot_bits;
            ranges_.push_back({static_cast<uint32_t>(slots_.size() - first_slot), shift});
            for (size_t slot = first_slot; slot < first_slot + (size_t{1} << slot_bits); ++slot) {
                const size_t below = bar;
                while (bar < end && slot_of(bar) == slot) {
                    ++bar;
                }
                slots_.push_back({static_cast<uint32_t>(2 * below + (bar - below > 1 ? 1 : 0)),
                                  keys_[below] - keys_[0]});
            }
        }
    }

    // Adds 1 to `counts[n]` for each score that reaches n bars. All must reach the first.
    // It takes several short loops, in each of which many reads from memory can be under way.
    void count(const Score* scores, size_t size, uint32_t* counts) const {
        vectorised([=, keys = keys_.data(), ranges = ranges_.data(), slots = slots_.data(),
                    least = keys_[0], span = span_, shift = shift_] {
            std::array<Key, chunk_size> own;
            std::array<uint32_t, chunk_size> reached;
            std::array<uint32_t, chunk_size> unsure;
            for (size_t i = 0; i < size; ++i) {
                const Key offset = to_key(scores[i]) - least;
                own[i] = offset < span ? offset : span;
            }
            for (size_t i = 0; i < size; ++i) {
                const Range range = ranges[own[i] >> shift];
                reached[i] = range.first_slot + static_cast<uint32_t>(own[i] >> range.shift);
            }
            size_t crowded = 0;
            for (size_t i = 0; i < size; ++i) {
                const Slot slot = slots[reached[i]];
                const auto reaches_first = static_cast<uint32_t>(own[i] >= slot.first_offset);
                reached[i] = (slot.bars_below >> 1) + reaches_first;
                unsure[crowded] = static_cast<uint32_t>(i);
                crowded += slot.bars_below & reaches_first;
            }
            for (size_t j = 0; j < crowded; ++j) {
                uint32_t& bars = reached[unsure[j]];
                bars += bars_reached(keys + bars, size_ - bars, own[unsure[j]] + least);
            }
            for (size_t i = 0; i < size; ++i) {
                ++counts[reached[i]];
            }
        });
    }

  private:
    // A slot mostly has no more bars than the first few, which are compared without a branch.
    static uint32_t bars_reached(const Key* keys, size_t size, Key key) {
        if (keys[padding - 1] > key) {
            return static_cast<uint32_t>(keys[0] <= key) + static_cast<uint32_t>(keys[1] <= key) +
                   static_cast<uint32_t>(keys[2] <= key);
        }
        size_t end = 2 * padding;
        while (end < size && keys[end] <= key) {
            end *= 2;
        }
        return static_cast<uint32_t>(std::upper_bound(keys, keys + std::min(end, size), key) -
                                     keys);
    }

    struct Range {
        uint32_t first_slot;  // less the number of the slot in which the range would start
        int shift;
    };
    struct Slot {
        uint32_t bars_below;  // times two, plus one if the slot has several bars
        Key first_offset;     // of the lowest bar that is not below the slot
    };
    static constexpr size_t padding = 4;
    static constexpr int range_bits = 9;

    size_t size_;
    Buffer<Key> keys_;
    Key span_ = 0;
    int shift_ = 0;
    std::vector<Range> ranges_;
    std::vector<Slot> slots_;
};

}  // namespace streameval
