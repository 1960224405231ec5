#include "cells/join.hpp"

#include <optional>

#include "base/threads.hpp"
#include "cells/fit.hpp"

namespace streameval {
namespace {

// Cells that are stored, or the scores of one side, each of which is a cell of its own.
struct Source {
    Cells cells;
    bool has_positives;
    bool has_negatives;
};

// Reads the cells of one piece in their order.
template <class Weight>
class Reader {
  public:
    Reader(const Source& source, const Piece& piece)
        : source_(&source),
          next_(piece.begin),
          end_(piece.begin + piece.size),
          low_(score_at(source.cells.low, next_)) {}

    [[nodiscard]] bool is_done() const { return next_ == end_; }
    [[nodiscard]] double low() const { return low_; }

    Cell<Weight> take() {
        const Cells& cells = source_->cells;
        const Cell<Weight> cell{
            grid::key(low_), low_, score_at(cells.high, next_),
            source_->has_positives ? weight_at<Weight>(cells.positives, next_) : Weight{},
            source_->has_negatives ? weight_at<Weight>(cells.negatives, next_) : Weight{}};
        if (++next_ < end_) {
            low_ = score_at(cells.low, next_);
        }
        return cell;
    }

    // Unweighted scores up to this key need only be counted into the cell that they belong to.
    void count_into(Cell<Weight>& cell, int64_t last_key) {
        const Cells& cells = source_->cells;
        if (is_done() || cells.positives.exists() || cells.negatives.exists() ||
            grid::key(low_) > last_key) {
            return;
        }
        const size_t first = next_;
        const auto belongs = [&](size_t index) {
            return index < end_ && grid::key(score_at(cells.low, index)) <= last_key;
        };
        size_t step = 1;
        for (; belongs(next_ + step); step *= 2) {
            next_ += step;
        }
        while ((step /= 2) > 0) {
            next_ += belongs(next_ + step) ? step : 0;
        }
        cell.high = std::max(cell.high, score_at(cells.low, next_));
        Weight& side = source_->has_positives ? cell.positives : cell.negatives;
        const auto count = static_cast<int64_t>(++next_ - first);
        if constexpr (std::is_integral_v<Weight>) {
            side = plus(side, count);
        } else {
            side = plus(side, Sum::of(count));
        }
        low_ = is_done() ? low_ : score_at(cells.low, next_);
    }

  private:
    const Source* source_;
    size_t next_;
    size_t end_;
    double low_;
};

// Appends cells of one part in ascending order, and pools those that belong together.
template <class Weight>
class Pool {
  public:
    // With no `level`, each cell absorbs all that lies in the smallest node that holds its scores.
    // Two nodes are either nested or apart, so no cell gets wider than the widest that came in.
    Pool(std::vector<Cell<Weight>>& cells, std::optional<int> level)
        : cells_(&cells), first_(cells.size()), level_(level) {}

    void add(Cell<Weight> cell) {
        auto& cells = *cells_;
        const bool joins =
            cells.size() > first_ && (level_ ? cells.back().joining_level(cell) <= *level_
                                             : cell.key <= reach_ || cell.low == cells.back().low);
        if (joins) {
            cells.back().absorb(cell);
        } else {
            cells.push_back(cell);
        }
        if (!level_ && cell.low != cell.high) {
            const auto [first, last] = grid::node_ends(cell.key, grid::key(cell.high));
            reach_ = std::max(reach_, last);
            for (; cells.size() > first_ + 1 && cells[cells.size() - 2].key >= first;
                 cells.pop_back()) {
                cells[cells.size() - 2].absorb(cells.back());
            }
        }
    }

    [[nodiscard]] Cell<Weight>& last() const { return cells_->back(); }

    // Any later score whose key is no higher belongs to the last cell.
    [[nodiscard]] int64_t last_key() const {
        if (!level_ || *level_ == 0) {
            return reach_;
        }
        return last().key |
               static_cast<int64_t>((uint64_t{1} << (std::min(*level_, grid::top_level) - 1)) - 1);
    }

  private:
    std::vector<Cell<Weight>>* cells_;
    size_t first_;
    std::optional<int> level_;
    int64_t reach_ = INT64_MIN;  // the last key of the nodes so far
};

template <class Weight>
void merge_pieces(const std::vector<Source>& sources, Span<const Piece> pieces, Pool<Weight> pool,
                  std::vector<Reader<Weight>>& readers) {
    readers.clear();
    for (const Piece& piece : pieces) {
        readers.emplace_back(sources[piece.source], piece);
    }
    // A heap, in which the reader with the lowest cell comes first.
    const auto sink = [&](size_t place) {
        for (size_t child = 2 * place + 1; child < readers.size(); child = 2 * place + 1) {
            child += static_cast<size_t>(child + 1 < readers.size() &&
                                         readers[child + 1].low() < readers[child].low());
            if (!(readers[child].low() < readers[place].low())) {
                return;
            }
            std::swap(readers[place], readers[child]);
            place = child;
        }
    };
    for (size_t place = readers.size() / 2; place-- > 0;) {
        sink(place);
    }
    for (size_t taken = 1; !readers.empty(); ++taken) {
        Reader<Weight>& reader = readers.front();
        pool.add(reader.take());
        reader.count_into(pool.last(), pool.last_key());
        if (reader.is_done()) {
            reader = readers.back();
            readers.pop_back();
        }
        sink(0);
        if (taken % (size_t{1} << 20) == 0) {
            Interruptible::poll();
        }
    }
}

template <class Weight>
void write_weight(const Array& side, size_t index, Weight weight) {
    if (side.type() == type_of<Weight>) {
        side.as<Weight>()[index] = weight;
    } else if constexpr (std::is_same_v<Weight, Sum>) {  // only the other side has fractions
        side.as<int64_t>()[index] = to_whole(weight);
    }
}

template <class Weight>
class Joiner {
  public:
    Joiner(const std::vector<Source>& sources, Budget budget)
        : sources_(&sources),
          pieces_(segments_of(sources)),
          budget_(budget),
          levels_(pieces_.parts().size()) {
        std::vector<int64_t> work;
        const auto width = static_cast<int64_t>(budget.capacity > 0 ? budget.width : 1);
        for (size_t index = 0; index < levels_.size(); ++index) {
            if (index == 0 ||
                pieces_.parts()[index] / width != pieces_.parts()[index - 1] / width) {
                firsts_.push_back(index);
                work.push_back(pieces_.starts()[index]);
            }
        }
        groups_.resize(firsts_.size());
        firsts_.push_back(levels_.size());
        work.push_back(static_cast<int64_t>(pieces_.total()));
        over_segments({work.data(), work.size()}, [&](size_t first, size_t end) {
            GroupCells<Weight> scratch;
            std::vector<Reader<Weight>> readers;
            for (size_t group = first; group < end; ++group) {
                join_group(group, scratch, readers);
                groups_[group] = group + 1 < end ? scratch : std::exchange(scratch, {});
            }
        });
    }

    [[nodiscard]] Cells cells(Type scores, Type positives, Type negatives) const {
        std::vector<int64_t> starts{0};
        for (const auto& group : groups_) {
            for (size_t part = 0; part + 1 < group.starts.size(); ++part) {
                starts.push_back(starts.back() +
                                 static_cast<int64_t>(group.starts[part + 1] - group.starts[part]));
            }
        }
        const auto size = static_cast<size_t>(starts.back());
        Cells out{Segments::of(pieces_.parts(), starts),
                  Array::copy_of(levels_),
                  Array(scores, size),
                  Array(scores, size),
                  Array(positives, size),
                  Array(negatives, size)};
        with_score_type(scores, [&](auto zero) {
            using Score = decltype(zero);
            size_t index = 0;
            for (const auto& group : groups_) {
                for (const auto& cell : group.cells) {
                    out.low.as<Score>()[index] = static_cast<Score>(cell.low);
                    out.high.as<Score>()[index] = static_cast<Score>(cell.high);
                    write_weight(out.positives, index, cell.positives);
                    write_weight(out.negatives, index++, cell.negatives);
                }
            }
        });
        out.positives = without_idle_errors(out.positives);
        out.negatives = without_idle_errors(out.negatives);
        return out;
    }

  private:
    static std::vector<const Segments*> segments_of(const std::vector<Source>& sources) {
        std::vector<const Segments*> each(sources.size());
        std::transform(sources.begin(), sources.end(), each.begin(),
                       [](const Source& source) { return &source.cells.segments; });
        return each;
    }

    void join_group(size_t group, GroupCells<Weight>& joined,
                    std::vector<Reader<Weight>>& readers) {
        const size_t first = firsts_[group];
        const size_t end = firsts_[group + 1];
        int level = 0;
        for (size_t index = first; index < end && !budget_.is_adaptive; ++index) {
            for (const Piece& piece : pieces_[index]) {
                const Array& levels = (*sources_)[piece.source].cells.levels;
                level =
                    std::max(level, levels.exists() ? int{levels.as<int8_t>()[piece.segment]} : 0);
            }
        }
        joined.cells.clear();
        joined.cells.reserve(pieces_.start(end) - pieces_.start(first));
        joined.starts.resize(1);
        for (size_t index = first; index < end; ++index) {
            const auto pooling = budget_.is_adaptive ? std::nullopt : std::optional(level);
            merge_pieces(*sources_, pieces_[index], Pool<Weight>(joined.cells, pooling), readers);
            joined.starts.push_back(joined.cells.size());
        }
        if (budget_.capacity > 0) {
            if (budget_.is_adaptive) {
                fit_adaptively(joined, budget_.capacity);
            } else {
                level = fit_on_grid(joined, budget_.capacity, level);
            }
        }
        for (size_t index = first; index < end; ++index) {
            levels_[index] = static_cast<int8_t>(level);
        }
    }

    const std::vector<Source>* sources_;
    PiecesByPart pieces_;
    Budget budget_;
    std::vector<int8_t> levels_;
    std::vector<size_t> firsts_;  // of each group, its first part among the pieces
    std::vector<GroupCells<Weight>> groups_;
};

}  // namespace

Cells join_cells(const std::vector<Cells>& pieces, const Run& positives, const Run& negatives,
                 Budget budget) {
    require(budget.width > 0 && budget.width <= INT64_MAX, "a group must have parts");
    std::vector<Source> sources;
    sources.reserve(pieces.size() + 2);
    for (const Cells& cells : pieces) {
        sources.push_back({cells, true, true});
    }
    sources.push_back(
        {{positives.segments, {}, positives.values, positives.values, positives.weights, {}},
         true,
         false});
    sources.push_back(
        {{negatives.segments, {}, negatives.values, negatives.values, {}, negatives.weights},
         false,
         true});
    Type scores = Type::float32;
    Type of_positives = Type::int64;
    Type of_negatives = Type::int64;
    for (const auto& [cells, has_positives, has_negatives] : sources) {
        for (const Array* end : {&cells.low, &cells.high}) {
            require(end->size() == 0 || end->type() != Type::int64, "scores must be floats");
            scores = end->size() > 0 && end->type() == Type::float64 ? Type::float64 : scores;
        }
        of_positives = is_fractional(cells.positives) ? Type::sum : of_positives;
        of_negatives = is_fractional(cells.negatives) ? Type::sum : of_negatives;
    }
    if (of_positives == Type::sum || of_negatives == Type::sum) {
        return Joiner<Sum>(sources, budget).cells(scores, of_positives, of_negatives);
    }
    return Joiner<int64_t>(sources, budget).cells(scores, of_positives, of_negatives);
}

}  // namespace streameval
