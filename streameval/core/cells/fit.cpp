#include "cells/fit.hpp"

#include <numeric>

namespace streameval {
namespace {

// At most one cell in this many stays a nested point.
constexpr size_t nested_share = 16;
// A point is popular if it is so many times as heavy as the mean cell of its part.
constexpr double popular_ratio = 4;
// Until more positives have come, this many are expected for each negative.
constexpr double least_odds = 0.001;

LevelCounts counts_of(const std::vector<int8_t>& joining) {
    LevelCounts counts{};
    for (const int8_t level : joining) {
        ++counts[static_cast<uint8_t>(level)];
    }
    return counts;
}

// How much an error of rank matters here. Precision is low far down the ranking, and the root
// leaves ROC AUC enough cells there.
double importance(double positives, double negatives, double rank) {
    return std::sqrt(std::min(std::max(positives, least_odds * negatives), rank) / rank);
}

// The value that would stand at this index if they were sorted. None may be negative, so that their
// bits are in their order. It is found a byte at a time, which has no branch to mispredict.
float nth_lowest(std::vector<float> values, size_t index) {
    for (int shift = 24; shift >= 0 && values.size() > 1; shift -= 8) {
        const auto byte_of = [&](float value) { return bit_cast<uint32_t>(value) >> shift & 255; };
        std::array<size_t, 256> counts{};
        for (const float value : values) {
            ++counts[byte_of(value)];
        }
        uint32_t byte = 0;
        for (; index >= counts[byte]; ++byte) {
            index -= counts[byte];
        }
        size_t kept = 0;
        for (const float value : values) {
            values[kept] = value;
            kept += static_cast<size_t>(byte_of(value) == byte);
        }
        values.resize(kept);
    }
    return values.front();
}

// Weights may overflow, and those of a forged state may be negative.
float as_cost(double value) {
    constexpr auto most = static_cast<double>(std::numeric_limits<float>::max());
    return static_cast<float>(value < most ? std::abs(std::max(value, 0.0)) : most);
}

template <class Weight>
double weight_of(const Cell<Weight>& cell) {
    return static_cast<double>(rounded(cell.positives)) +
           static_cast<double>(rounded(cell.negatives));
}

struct Range {
    size_t begin;
    size_t end;
};

// For each boundary, the cells of the smallest node that spans it. They reach to the nearest
// boundaries that go at a higher level.
std::vector<Range> nodes_of(const std::vector<int8_t>& joining) {
    std::vector<Range> nodes(joining.size(), {0, joining.size()});
    std::vector<size_t> open;
    for (size_t boundary = 0; boundary < joining.size(); ++boundary) {
        for (; !open.empty() && joining[open.back()] <= joining[boundary]; open.pop_back()) {
            nodes[open.back()].end = boundary;
        }
        nodes[boundary].begin = open.empty() ? 0 : open.back();
        open.push_back(boundary);
    }
    return nodes;
}

// The weights of one side: in a node, and in its whole part.
struct Weights {
    double own;
    double all;
};

// About how much a node, as one cell, would widen the bounds of AP.
// It takes only operations that round alike on every processor, since it decides saved bytes.
float cost_of(Weights positives, Weights negatives, double rows_above) {
    const double rank = rows_above + positives.own + negatives.own;
    // The relative error of the rank of a row in the cell, and so of its precision.
    const double blur = (positives.own + negatives.own) / rank;
    // The cell's share of the positives. Those still to come may fall where the negatives do,
    // or anywhere on a log scale of ranks.
    const auto share_of = [](Weights side) { return side.all > 0 ? side.own / side.all : 0; };
    const double share = share_of(positives) + (share_of(negatives) + blur / 2) / 6;
    return as_cost(share * blur * importance(positives.all, negatives.all, rank));
}

template <class Weight>
std::vector<float> costs_of(const GroupCells<Weight>& group, const std::vector<Range>& nodes) {
    std::vector<float> costs(nodes.size(), HUGE_VALF);
    // The positives, the negatives, and the rows that count toward ranks.
    std::vector<std::array<double, 3>> from_here(nodes.size() + 1);
    // A nested point counts as part of its host, which a heavy one thus keeps narrow.
    std::vector<size_t> hosts(group.nested.size());
    group.each_nested([&](size_t point, size_t host) { hosts[point] = host; });
    for (size_t part = 0; part + 1 < group.starts.size(); ++part) {
        const size_t first = group.starts[part];
        const size_t end = group.starts[part + 1];
        Weight positives{};
        Weight negatives{};
        from_here[end] = {0, 0, 0};
        size_t point = group.nested_starts[part + 1];
        for (size_t i = end; i-- > first;) {
            for (; point > 0 && hosts[point - 1] == i; --point) {
                positives = plus(positives, group.nested[point - 1].positives);
                negatives = plus(negatives, group.nested[point - 1].negatives);
            }
            positives = plus(positives, group.cells[i].positives);
            negatives = plus(negatives, group.cells[i].negatives);
            from_here[i] = {static_cast<double>(rounded(positives)),
                            static_cast<double>(rounded(negatives)), 0};
        }
        // A popular score may be far less so in the other shards, or later on. So it must not make
        // the rows below it seem to rank low, and be given wide cells.
        const double most = popular_ratio * (from_here[first][0] + from_here[first][1]) /
                            static_cast<double>(end - first);
        for (size_t i = end; i-- > first;) {
            const double rows = weight_of(group.cells[i]);
            from_here[i][2] =
                from_here[i + 1][2] + (group.cells[i].is_point() ? std::min(rows, most) : rows);
        }
        for (size_t boundary = first + 1; boundary < end; ++boundary) {
            const Range node = nodes[boundary];
            const auto weights = [&](size_t side) {
                return Weights{from_here[node.begin][side] - from_here[node.end][side],
                               from_here[first][side]};
            };
            costs[boundary] = cost_of(weights(0), weights(1), from_here[node.end][2]);
        }
    }
    return costs;
}

// Hosts absorb all but the `most` heaviest points. Those of equal weight go together.
template <class Weight>
void absorb_light_points(GroupCells<Weight>& group, size_t most) {
    auto& nested = group.nested;
    if (nested.size() <= most) {
        return;
    }
    std::vector<float> weights(nested.size());
    std::transform(nested.begin(), nested.end(), weights.begin(),
                   [](const auto& point) { return as_cost(weight_of(point)); });
    const float light = nth_lowest(weights, nested.size() - most - 1);
    group.each_nested([&](size_t point, size_t host) {
        if (!(weights[point] > light)) {
            group.cells[host].absorb(nested[point]);
        }
    });
    size_t kept = 0;
    for (size_t part = 0, point = 0; part + 1 < group.starts.size(); ++part) {
        for (; point < group.nested_starts[part + 1]; ++point) {
            if (weights[point] > light) {
                nested[kept++] = nested[point];
            }
        }
        group.nested_starts[part + 1] = kept;
    }
    nested.resize(kept);
}

}  // namespace

int fitting_level(const LevelCounts& counts, size_t capacity) {
    size_t level = grid::top_level;
    for (size_t remaining = counts[grid::never]; level > 0 && remaining + counts[level] <= capacity;
         --level) {
        remaining += counts[level];
    }
    return static_cast<int>(level);
}

double finest_blur(size_t capacity, double positives, double negatives, double rank) {
    // A cell's cost is about its blur squared, times its importance. A fit makes all costs equal.
    // The blur that this gives at the top was measured: it is about 6 / capacity.
    const double weight = rank > 0 ? importance(positives, negatives, rank) : 1;
    return 6 / (static_cast<double>(capacity) * std::sqrt(weight));
}

template <class Weight>
int fit_on_grid(GroupCells<Weight>& group, size_t capacity, int level) {
    if (group.cells.size() <= capacity) {
        return level;
    }
    const auto joining = group.joining_levels();
    level = std::max(level, fitting_level(counts_of(joining), capacity));
    group.remove_boundaries([&](size_t boundary) { return joining[boundary] <= level; });
    return level;
}

template <class Weight>
void fit_adaptively(GroupCells<Weight>& group, Capacity room) {
    const size_t capacity = room.cells;
    if (group.size() <= capacity) {
        return;
    }
    absorb_light_points(group, std::max<size_t>(1, capacity / nested_share));
    const size_t size = group.cells.size();
    const size_t wanted = capacity - spare_cells(capacity) - group.nested.size();
    if (size <= wanted) {
        return;
    }
    const auto joining = group.joining_levels();
    const auto nodes = nodes_of(joining);
    auto costs = costs_of(group, nodes);
    const int kept_level = fitting_level(counts_of(joining), room.grid_cells);
    for (size_t boundary = 0; boundary < size; ++boundary) {
        costs[boundary] = joining[boundary] > kept_level ? HUGE_VALF : costs[boundary];
    }
    // Equal costs go together, so the numbering of the parts does not matter.
    const float cheap = std::min(nth_lowest(costs, size - wanted - 1), as_cost(HUGE_VAL));
    // Rounding may make a node cheaper than a boundary within it, which must go too.
    std::vector<int> depth(size + 1);
    for (size_t boundary = 0; boundary < size; ++boundary) {
        const auto goes = static_cast<int>(costs[boundary] <= cheap);
        depth[nodes[boundary].begin + 1] += goes;
        depth[nodes[boundary].end] -= goes;
    }
    std::partial_sum(depth.begin(), depth.end(), depth.begin());
    group.remove_boundaries([&](size_t boundary) { return depth[boundary] > 0; });
}

template int fit_on_grid(GroupCells<int64_t>&, size_t, int);
template int fit_on_grid(GroupCells<Sum>&, size_t, int);
template void fit_adaptively(GroupCells<int64_t>&, Capacity);
template void fit_adaptively(GroupCells<Sum>&, Capacity);

}  // namespace streameval
