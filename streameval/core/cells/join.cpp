#include "cells/join.hpp"

#include "base/threads.hpp"
#include "cells/new_rows.hpp"
#include "cells/pool.hpp"

namespace streameval {
namespace {

constexpr size_t cell_bytes = 32;  // of two float64 scores and two int64 counts

// Cells that are stored, or the scores of one side, each of which is a cell of its own.
struct Source {
    Cells cells;
    bool has_positives;
    bool has_negatives;

    [[nodiscard]] bool is_unweighted() const {
        return !cells.positives.exists() && !cells.negatives.exists();
    }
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

  private:
    const Source* source_;
    size_t next_;
    size_t end_;
    double low_;
};

// Merges pieces. It is a heap, in which the reader with the lowest cell comes first.
template <class Weight>
class Readers {
  public:
    [[nodiscard]] bool is_done() const { return heap_.empty(); }
    [[nodiscard]] double low() const { return is_done() ? no_score : heap_.front().low(); }

    void add(const Source& source, const Piece& piece) {
        heap_.emplace_back(source, piece);
        for (size_t place = heap_.size() - 1;
             place > 0 && heap_[place].low() < heap_[(place - 1) / 2].low();
             place = (place - 1) / 2) {
            std::swap(heap_[place], heap_[(place - 1) / 2]);
        }
    }

    Cell<Weight> take() {
        const Cell<Weight> cell = heap_.front().take();
        if (heap_.front().is_done()) {
            heap_.front() = heap_.back();
            heap_.pop_back();
        }
        for (size_t place = 0, child = 1; child < heap_.size(); child = 2 * place + 1) {
            child += static_cast<size_t>(child + 1 < heap_.size() &&
                                         heap_[child + 1].low() < heap_[child].low());
            if (!(heap_[child].low() < heap_[place].low())) {
                break;
            }
            std::swap(heap_[place], heap_[child]);
            place = child;
        }
        return cell;
    }

  private:
    std::vector<Reader<Weight>> heap_;
};

// Rows are counted straight into the cell around them if they come `in_bulk`.
template <class Weight>
void merge_into(Pool<Weight>& pool, Readers<Weight>& stored, NewRows rows, bool in_bulk) {
    for (size_t taken = 1; !stored.is_done() || rows.size() > 0; ++taken) {
        const bool is_new = stored.is_done() || rows.low() < stored.low();
        Cell<Weight> cell = is_new ? rows.take<Weight>() : stored.take();
        if (is_new && cell.key > pool.last_key()) {
            rows.widen(cell, pool.is_empty() ? ~cell.key : pool.last().key,
                       stored.is_done() ? ~cell.key : grid::key(stored.low()));
        }
        pool.add(cell);
        // More rows of a point's score belong to that point, and not to the cell around it.
        if (in_bulk && cell.key <= pool.last_key() && (rows.low() > cell.low || !cell.is_point())) {
            rows.count_into(pool.last(), pool.last_key(), stored.low());
        }
        if (taken % (size_t{1} << 20) == 0) {
            Interruptible::poll();
        }
    }
    pool.close();
}

template <class Weight>
void write_weight(const Array& side, size_t index, Weight weight) {
    if (side.type() == type_of<Weight>) {
        side.as<Weight>()[index] = weight;
    } else if constexpr (std::is_same_v<Weight, Sum>) {  // only the other side has fractions
        side.as<int64_t>()[index] = to_whole(weight);
    } else {
        side.as<int32_t>()[index] = static_cast<int32_t>(weight);
    }
}

template <class Weight>
class Joiner {
  public:
    Joiner(const std::vector<Source>& sources, const PiecesByPart& pieces, Budget budget,
           size_t capacity)
        : sources_(&sources),
          pieces_(&pieces),
          is_adaptive_(budget.is_adaptive),
          capacity_{capacity, budget.bytes / cell_bytes / 4},
          levels_(pieces.parts().size()) {
        std::vector<int64_t> work;
        const auto width = static_cast<int64_t>(capacity > 0 ? budget.width : 1);
        for (size_t index = 0; index < levels_.size(); ++index) {
            if (index == 0 ||
                pieces_->parts()[index] / width != pieces_->parts()[index - 1] / width) {
                firsts_.push_back(index);
                work.push_back(pieces_->starts()[index]);
            }
        }
        groups_.resize(firsts_.size());
        firsts_.push_back(levels_.size());
        work.push_back(static_cast<int64_t>(pieces_->total()));
        over_segments({work.data(), work.size()}, [&](size_t first, size_t end) {
            GroupCells<Weight> scratch;
            Readers<Weight> readers;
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
                const size_t size = group.starts[part + 1] - group.starts[part] +
                                    group.nested_starts[part + 1] - group.nested_starts[part];
                starts.push_back(starts.back() + static_cast<int64_t>(size));
            }
        }
        const auto size = static_cast<size_t>(starts.back());
        Cells out{Segments::of(pieces_->parts(), starts),
                  Array::copy_of(levels_),
                  Array(scores, size),
                  Array(scores, size),
                  Array(positives, size),
                  Array(negatives, size)};
        with_score_type(scores, [&](auto zero) {
            using Score = decltype(zero);
            size_t index = 0;
            for (const auto& group : groups_) {
                group.in_order([&](const Cell<Weight>& cell) {
                    out.low.as<Score>()[index] = static_cast<Score>(cell.low);
                    out.high.as<Score>()[index] = static_cast<Score>(cell.high);
                    write_weight(out.positives, index, cell.positives);
                    write_weight(out.negatives, index++, cell.negatives);
                });
            }
        });
        out.positives = without_idle_errors(out.positives);
        out.negatives = without_idle_errors(out.negatives);
        return out;
    }

  private:
    [[nodiscard]] size_t new_rows(size_t first, size_t end) const {
        size_t rows = 0;
        for (size_t index = first; index < end; ++index) {
            for (const Piece& piece : (*pieces_)[index]) {
                rows += (*sources_)[piece.source].is_unweighted() ? piece.size : 0;
            }
        }
        return rows;
    }

    void join_group(size_t group, GroupCells<Weight>& joined, Readers<Weight>& readers) {
        const size_t first = firsts_[group];
        const size_t end = firsts_[group + 1];
        int level = 0;
        for (size_t index = first; index < end && !is_adaptive_; ++index) {
            for (const Piece& piece : (*pieces_)[index]) {
                const Array& levels = (*sources_)[piece.source].cells.levels;
                level =
                    std::max(level, levels.exists() ? int{levels.as<int8_t>()[piece.segment]} : 0);
            }
        }
        const size_t entries = pieces_->start(end) - pieces_->start(first);
        joined.cells.clear();
        joined.cells.reserve(capacity_.cells > 0 ? std::min(entries, 4 * capacity_.cells)
                                                 : entries);
        joined.nested.clear();
        joined.starts.resize(1);
        joined.nested_starts.resize(1);
        const bool in_bulk = !is_adaptive_ || new_rows(first, end) > spare_cells(capacity_.cells);
        for (size_t index = first; index < end; ++index) {
            std::array<SideRows, 2> sides;
            for (const Piece& piece : (*pieces_)[index]) {
                const Source& source = (*sources_)[piece.source];
                SideRows& side = sides[static_cast<size_t>(source.has_negatives)];
                if (source.is_unweighted() && side.size() == 0) {
                    side = SideRows(source.cells.low, piece);
                } else {
                    readers.add(source, piece);
                }
            }
            Pool<Weight> pool(joined, is_adaptive_ ? std::nullopt : std::optional(level));
            merge_into(pool, readers, {sides[0], sides[1], is_adaptive_ ? capacity_ : Capacity{}},
                       in_bulk);
        }
        if (capacity_.cells > 0) {
            if (is_adaptive_) {
                fit_adaptively(joined, capacity_);
            } else {
                level = fit_on_grid(joined, capacity_.cells, level);
            }
        }
        for (size_t index = first; index < end; ++index) {
            levels_[index] = static_cast<int8_t>(level);
        }
    }

    const std::vector<Source>* sources_;
    const PiecesByPart* pieces_;
    bool is_adaptive_;
    Capacity capacity_;
    std::vector<int8_t> levels_;
    std::vector<size_t> firsts_;  // of each group, its first part among the pieces
    std::vector<GroupCells<Weight>> groups_;
};

bool survives_float32(const Array& scores) {
    const auto survives = [](double score) { return at_or_above<float>(score) == score; };
    return scores.type() != Type::float64 ||
           std::all_of(scores.as<double>(), scores.as<double>() + scores.size(), survives);
}

// Whether int32 holds the weight of each part. The weights must be whole.
bool has_light_parts(const std::vector<Source>& sources, const PiecesByPart& pieces) {
    for (size_t index = 0; index < pieces.parts().size(); ++index) {
        int64_t total = 0;
        for (const Piece& piece : pieces[index]) {
            const Source& source = sources[piece.source];
            total = plus(total, static_cast<int64_t>(source.is_unweighted() ? piece.size : 0));
            for (const Array* side : {&source.cells.positives, &source.cells.negatives}) {
                for (size_t i = 0; side->exists() && i < piece.size; ++i) {
                    total = plus(total, side->as<int64_t>()[piece.begin + i]);
                }
            }
        }
        if (total < 0 || total > INT32_MAX) {
            return false;
        }
    }
    return true;
}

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
    std::vector<const Segments*> segments;
    for (const auto& [cells, has_positives, has_negatives] : sources) {
        for (const Array* end : {&cells.low, &cells.high}) {
            require(end->size() == 0 || end->type() != Type::int64, "scores must be floats");
            scores = scores == Type::float32 && survives_float32(*end) ? scores : Type::float64;
        }
        of_positives = is_fractional(cells.positives) ? Type::sum : of_positives;
        of_negatives = is_fractional(cells.negatives) ? Type::sum : of_negatives;
        segments.push_back(&cells.segments);
    }
    const PiecesByPart by_part(segments);
    size_t capacity = budget.bytes / cell_bytes;
    if (of_positives == Type::sum || of_negatives == Type::sum) {
        return Joiner<Sum>(sources, by_part, budget, capacity)
            .cells(scores, of_positives, of_negatives);
    }
    if (budget.is_adaptive && capacity > 0 && has_light_parts(sources, by_part)) {
        of_positives = of_negatives = Type::int32;
        // Classes and sums of shards need every cell that they can get. A stream into one part has
        // enough without, and leaves that memory to the stage, since a flush takes time per cell.
        if (budget.width > 1 || positives.values.size() + negatives.values.size() == 0) {
            capacity = budget.bytes / (2 * (size_of(scores) + size_of(Type::int32)));
        }
    }
    return Joiner<int64_t>(sources, by_part, budget, capacity)
        .cells(scores, of_positives, of_negatives);
}

}  // namespace streameval
