#include "scores/run.hpp"

#include "scores/sort.hpp"

namespace streameval {
namespace {

template <class Weight>
Array sum_each_to_end(const Segments& segments, const Array& weights) {
    using Rounded = decltype(rounded(Weight{}));
    Array sums(type_of<Rounded>, weights.size());
    over_segments(segments.starts.span<int64_t>(), [&](size_t first, size_t end) {
        auto* const out = sums.as<Rounded>();
        for (size_t segment = first; segment < end; ++segment) {
            Weight sum{};
            for (size_t i = segments.end(segment), stop = segments.begin(segment); i-- > stop;) {
                sum = plus(sum, weight_at<Weight>(weights, i));
                out[i] = rounded(sum);
            }
        }
    });
    return sums;
}

template <class Value>
bool ascend(const Value* low, const Value* high, size_t size) {
    const auto is_out_of_order = [=](size_t i) { return !(low[i + 1] > high[i]); };
    const auto is_empty = [=](size_t i) { return !(low[i] <= high[i]); };  // as it is with a NaN
    return first_where(size - 1, is_out_of_order) == size - 1 &&
           first_where(size, is_empty) == size;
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

std::optional<Segments> read_segments(const Array& parts, const Array& sizes, const Array& low,
                                      const Array& high, int64_t limit) {
    if (parts.size() != sizes.size() || low.size() != high.size() || low.type() != high.type()) {
        return {};
    }
    const Segments segments{parts, Array::zeros<int64_t>(parts.size() + 1)};
    for (size_t segment = 0; segment < parts.size(); ++segment) {
        const size_t begin = segments.begin(segment);
        const auto size = static_cast<size_t>(sizes.as<int64_t>()[segment]);
        const int64_t part = segments.part(segment);
        if (size == 0 || size > low.size() - begin || part >= limit ||
            part <= (segment > 0 ? segments.part(segment - 1) : -1)) {
            return {};
        }
        const bool is_in_order = with_value_type(low.type(), [&](auto zero) {
            return ascend(low.as<decltype(zero)>() + begin, high.as<decltype(zero)>() + begin,
                          size);
        });
        if (!is_in_order) {
            return {};
        }
        segments.starts.as<int64_t>()[segment + 1] = static_cast<int64_t>(begin + size);
    }
    return segments.begin(parts.size()) == low.size() ? std::optional(segments) : std::nullopt;
}

Array sum_to_end(const Segments& segments, const Array& weights) {
    // Each segment is summed alone, so that a heavy part cannot round a light one away.
    return is_fractional(weights) ? sum_each_to_end<Sum>(segments, weights)
                                  : sum_each_to_end<int64_t>(segments, weights);
}

}  // namespace streameval
