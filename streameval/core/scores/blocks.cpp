#include "scores/blocks.hpp"

#include <random>

#include "base/threads.hpp"

namespace streameval {

Run concatenate(const std::vector<Run>& blocks) {
    const auto pieces = PiecesByPart::of(blocks);
    Run joined{pieces.segments(), Array(common_value_type(blocks), pieces.total()), {}, false};
    with_score_type(joined.values.type(), [&](auto zero) {
        over_segments(pieces.starts(), [&](size_t first, size_t end) {
            auto* out = joined.values.as<decltype(zero)>() + pieces.start(first);
            for (size_t index = first; index < end; ++index) {
                for (const Piece& piece : pieces[index]) {
                    copy_values(blocks[piece.source].values, piece.begin, piece.size, out);
                    out += piece.size;
                }
            }
        });
    });
    return joined;
}

std::pair<Array, Array> sample(const std::vector<Run>& blocks, size_t wanted) {
    size_t size = 0;
    for (const Run& block : blocks) {
        size += block.values.size();
    }
    const size_t stride = size / std::max<size_t>(1, wanted) + 1;
    // The place within each stretch is random, so that rows that repeat in a cycle are noticed.
    std::minstd_rand random(static_cast<uint32_t>(size));
    std::vector<int64_t> parts;
    std::vector<std::pair<const Array*, size_t>> places;
    size_t before = 0;
    size_t next = random() % stride;
    for (const Run& block : blocks) {
        for (size_t segment = 0; next < before + block.values.size();
             next = places.size() * stride + random() % stride) {
            while (block.segments.end(segment) <= next - before) {
                ++segment;
            }
            parts.push_back(block.segments.part(segment));
            places.emplace_back(&block.values, next - before);
        }
        before += block.values.size();
    }
    // In a loop of their own, many of the reads from memory are under way at once.
    const Array values(Type::float64, places.size());
    std::transform(places.begin(), places.end(), values.as<double>(),
                   [](const auto& place) { return score_at(*place.first, place.second); });
    return {Array::copy_of(parts), values};
}

}  // namespace streameval
