#include "scores/run.hpp"

#include "scores/sort.hpp"

namespace streameval {
namespace {

template <class Weight>
Array sum_each_to_end(const Segments& segments, const Array& weights) {
    using Rounded = decltype(rounded(Weight{}));
    Array sums(type_of<Rounded>, weights.size());
    over_segments(segments.starts.span<int64_t>(), [&](size_t first, size_t end) {
        const Array own = weights;  // a local, so that the stores below cannot change it
        auto* const out = sums.as<Rounded>();
        for (size_t segment = first; segment < end; ++segment) {
            Weight sum{};
            for (size_t i = segments.end(segment), stop = segments.begin(segment); i-- > stop;) {
                sum = plus(sum, weight_at<Weight>(own, i));
                out[i] = rounded(sum);
            }
        }
    });
    return sums;
}

}  // namespace

void Segments::require_to_cover(size_t entries) const {
    const auto edges = starts.span<int64_t>();
    require(edges.size() == parts.size() + 1 && edges[0] == 0 && end(count() - 1) == entries &&
                std::is_sorted(edges.begin(), edges.end()),
            "the segments do not divide the entries");
}

PiecesByPart::PiecesByPart(const std::vector<const Segments*>& sources) {
    size_t most = 0;
    for (const Segments* segments : sources) {
        most += segments->count();
    }
    std::vector<int64_t> owners;
    owners.reserve(most);
    pieces_.reserve(most);
    for (size_t source = 0; source < sources.size(); ++source) {
        const Segments& segments = *sources[source];
        for (size_t segment = 0; segment < segments.count(); ++segment) {
            const size_t begin = segments.begin(segment);
            if (const size_t size = segments.end(segment) - begin; size > 0) {
                pieces_.push_back({source, segment, begin, size});
                owners.push_back(segments.part(segment));
            }
        }
    }
    Ordering ordering = order_by<int64_t>({owners.data(), owners.size()});
    if (ordering.order.exists()) {
        std::vector<Piece> ordered(pieces_.size());
        for (size_t place = 0; place < ordered.size(); ++place) {
            ordered[place] = pieces_[ordering.row(place)];
        }
        pieces_ = std::move(ordered);
    }
    parts_ = std::move(ordering.keys);
    firsts_ = std::move(ordering.starts);
    starts_.resize(firsts_.size());
    for (size_t index = 0; index < parts_.size(); ++index) {
        starts_[index + 1] = starts_[index];
        for (const Piece& piece : (*this)[index]) {
            starts_[index + 1] += static_cast<int64_t>(piece.size);
        }
    }
}

PiecesByPart PiecesByPart::of(const std::vector<Run>& runs) {
    std::vector<const Segments*> sources(runs.size());
    std::transform(runs.begin(), runs.end(), sources.begin(),
                   [](const Run& run) { return &run.segments; });
    return PiecesByPart(sources);
}

Type common_value_type(const std::vector<Run>& runs) {
    Type common = Type::none;
    for (const Run& run : runs) {
        if (const Type own = run.values.type(); run.values.size() > 0 && own != common) {
            require(common == Type::none || (own != Type::int64 && common != Type::int64),
                    "scores cannot join integers");
            common = common == Type::none ? own : Type::float64;
        }
    }
    return common == Type::none ? Type::float32 : common;
}

Array sum_to_end(const Segments& segments, const Array& weights) {
    // Each segment is summed alone, so that a heavy part cannot round a light one away.
    return is_fractional(weights) ? sum_each_to_end<Sum>(segments, weights)
                                  : sum_each_to_end<int64_t>(segments, weights);
}

}  // namespace streameval
