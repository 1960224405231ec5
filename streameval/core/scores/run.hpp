// A multiset of (part, value) in flat arrays, and the pieces that several of them have of each
// part.
#pragma once

#include <optional>
#include <vector>

#include "base/array.hpp"

namespace streameval {

// Part `parts[i]` owns the entries from `starts[i]` up to `starts[i + 1]`.
struct Segments {
    Array parts;
    Array starts;

    static Segments of(const std::vector<int64_t>& parts, const std::vector<int64_t>& starts) {
        return {Array::copy_of(parts), Array::copy_of(starts)};
    }

    [[nodiscard]] size_t count() const { return parts.size(); }
    [[nodiscard]] int64_t part(size_t segment) const { return parts.as<int64_t>()[segment]; }
    [[nodiscard]] size_t begin(size_t segment) const {
        return static_cast<size_t>(starts.as<int64_t>()[segment]);
    }
    [[nodiscard]] size_t end(size_t segment) const { return begin(segment + 1); }

    // Throws unless they divide exactly so many entries, so that no other code checks an index.
    void require_to_cover(size_t entries) const;
};

// Values are float32, float64 or int64. Weights are absent, int64, float64 or sums.
// The values of a sorted run ascend within each segment. A run that is not sorted is a block.
struct Run {
    Segments segments;
    Array values;
    Array weights;
    bool is_sorted = true;
};

// The entries that one source has of one part.
struct Piece {
    size_t source;
    size_t segment;
    size_t begin;
    size_t size;
};

// The pieces of several sources, by ascending part. A source may have its parts in any order, and
// may have a part several times.
class PiecesByPart {
  public:
    explicit PiecesByPart(const std::vector<const Segments*>& sources);
    static PiecesByPart of(const std::vector<Run>& runs);

    // Each part that has pieces, and where its entries would stand if all were joined.
    [[nodiscard]] const std::vector<int64_t>& parts() const { return parts_; }
    [[nodiscard]] Span<const int64_t> starts() const { return {starts_.data(), starts_.size()}; }
    [[nodiscard]] size_t start(size_t index) const { return static_cast<size_t>(starts_[index]); }
    [[nodiscard]] size_t size(size_t index) const { return start(index + 1) - start(index); }
    [[nodiscard]] size_t total() const { return start(parts_.size()); }
    [[nodiscard]] Segments segments() const { return Segments::of(parts_, starts_); }

    Span<const Piece> operator[](size_t index) const {
        return {pieces_.data() + firsts_[index],
                static_cast<size_t>(firsts_[index + 1] - firsts_[index])};
    }

  private:
    std::vector<Piece> pieces_;
    std::vector<int64_t> parts_;
    std::vector<int64_t> firsts_;
    std::vector<int64_t> starts_;
};

// The type that holds the values of all these runs.
Type common_value_type(const std::vector<Run>& runs);

// Copies values, which it widens if they are float32 and `out` is not.
template <class Value>
void copy_values(const Array& values, size_t begin, size_t size, Value* out) {
    if (values.type() == type_of<Value>) {
        std::copy_n(values.as<Value>() + begin, size, out);
    } else if constexpr (std::is_same_v<Value, double>) {
        std::copy_n(values.as<float>() + begin, size, out);
    }
}

// The segments of stored entries, each of which reaches from `low` to `high`. There are none unless
// parts below `limit` ascend, their sizes are positive and add up, and the entries of each ascend.
std::optional<Segments> read_segments(const Array& parts, const Array& sizes, const Array& low,
                                      const Array& high, int64_t limit);

// For each entry, its weight plus that of the later entries of its segment: int64 or float64.
Array sum_to_end(const Segments& segments, const Array& weights);

}  // namespace streameval
