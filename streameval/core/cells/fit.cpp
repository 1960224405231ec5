#include "cells/fit.hpp"

#include <array>
#include <numeric>

namespace streameval {
namespace {

// One part in this many of the budget keeps the grid's boundaries, whatever rows have come.
constexpr size_t grid_share = 4;
// A fit frees one part in this many of the budget, so that the next few joins need none.
constexpr size_t spare_share = 8;
// Until more positives have come, this many are expected for each negative.
constexpr double least_odds = 0.01;

// The lowest level at which at most `capacity` of these boundaries remain.
int fitting_level(const std::vector<int8_t>& joining, size_t capacity) {
    std::array<size_t, grid::never + 1> counts{};
    for (const int8_t level : joining) {
        ++counts[static_cast<uint8_t>(level)];
    }
    size_t level = grid::top_level;
    for (size_t remaining = counts[grid::never]; level > 0 && remaining + counts[level] <= capacity;
         --level) {
        remaining += counts[level];
    }
    return static_cast<int>(level);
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

// The weights of one side: in a node, in it or above it, and in its whole part.
struct Weights {
    double own;
    double reached;
    double all;
};

// About how much a node, as one cell, would widen the bounds of AP.
// It takes only operations that round alike on every processor, since it decides saved bytes.
double cost_of(Weights positives, Weights negatives) {
    const double rank = positives.reached + negatives.reached;
    // The relative error of the rank of a row in the cell, and so of its precision.
    const double blur = (positives.own + negatives.own) / rank;
    // The cell's share of the positives. Those still to come may fall where the negatives do,
    // or anywhere on a log scale of ranks.
    const auto share_of = [](Weights side) { return side.all > 0 ? side.own / side.all : 0; };
    const double share = share_of(positives) + (share_of(negatives) + blur) / 4;
    // Precision is low far down the ranking. The root leaves ROC AUC enough cells there.
    const double most_precision =
        std::min(std::max(positives.all, least_odds * negatives.all), rank) / rank;
    const double cost = share * blur * std::sqrt(most_precision);
    return cost < HUGE_VAL ? cost : std::numeric_limits<double>::max();  // weights may overflow
}

template <class Weight>
std::vector<double> costs_of(const GroupCells<Weight>& group, const std::vector<Range>& nodes) {
    std::vector<double> costs(nodes.size(), HUGE_VAL);
    std::vector<std::array<double, 2>> from_here(nodes.size() + 1);
    for (size_t part = 0; part + 1 < group.starts.size(); ++part) {
        const size_t first = group.starts[part];
        const size_t end = group.starts[part + 1];
        Weight positives{};
        Weight negatives{};
        from_here[end] = {0, 0};
        for (size_t i = end; i-- > first;) {
            positives = plus(positives, group.cells[i].positives);
            negatives = plus(negatives, group.cells[i].negatives);
            from_here[i] = {static_cast<double>(rounded(positives)),
                            static_cast<double>(rounded(negatives))};
        }
        for (size_t boundary = first + 1; boundary < end; ++boundary) {
            const auto weights = [&](size_t side) {
                const double reached = from_here[nodes[boundary].begin][side];
                return Weights{reached - from_here[nodes[boundary].end][side], reached,
                               from_here[first][side]};
            };
            costs[boundary] = cost_of(weights(0), weights(1));
        }
    }
    return costs;
}

}  // namespace

template <class Weight>
int fit_on_grid(GroupCells<Weight>& group, size_t capacity, int level) {
    if (group.cells.size() <= capacity) {
        return level;
    }
    const auto joining = group.joining_levels();
    level = std::max(level, fitting_level(joining, capacity));
    group.remove_boundaries([&](size_t boundary) { return joining[boundary] <= level; });
    return level;
}

template <class Weight>
void fit_adaptively(GroupCells<Weight>& group, size_t capacity) {
    const size_t size = group.cells.size();
    if (size <= capacity) {
        return;
    }
    const auto joining = group.joining_levels();
    const auto nodes = nodes_of(joining);
    auto costs = costs_of(group, nodes);
    const int kept_level = fitting_level(joining, capacity / grid_share);
    for (size_t boundary = 0; boundary < size; ++boundary) {
        costs[boundary] = joining[boundary] > kept_level ? HUGE_VAL : costs[boundary];
    }
    // Equal costs go together, so the numbering of the parts does not matter.
    auto ranked = costs;
    const auto last =
        ranked.begin() + static_cast<std::ptrdiff_t>(size - capacity + capacity / spare_share - 1);
    std::nth_element(ranked.begin(), last, ranked.end());
    // Rounding may make a node cheaper than a boundary within it, which must go too.
    std::vector<int> depth(size + 1);
    for (size_t boundary = 0; boundary < size; ++boundary) {
        if (costs[boundary] <= *last && costs[boundary] < HUGE_VAL) {
            ++depth[nodes[boundary].begin + 1];
            --depth[nodes[boundary].end];
        }
    }
    std::partial_sum(depth.begin(), depth.end(), depth.begin());
    group.remove_boundaries([&](size_t boundary) { return depth[boundary] > 0; });
}

template int fit_on_grid(GroupCells<int64_t>&, size_t, int);
template int fit_on_grid(GroupCells<Sum>&, size_t, int);
template void fit_adaptively(GroupCells<int64_t>&, size_t);
template void fit_adaptively(GroupCells<Sum>&, size_t);

}  // namespace streameval
