#include "fold/split.hpp"

#include <array>

#include "fold/predict.hpp"
#include "scores/sort.hpp"

namespace streameval {
namespace {

// The rows of one batch as they are ranked: a score for each part of their group.
struct Matrix {
    size_t width = 0;
    Array scores;
    Array weights;
    Array flags;    // one for each score or, if absent,
    Array classes;  // the column of each row's positive
    Array right;    // whether the last column, that of the top score, is a positive too
    Ordering groups;
};

Matrix matrix_of(const Task& task, const Batch& batch) {
    Matrix matrix{task.width, batch.output(), simplest_weights(batch), {}, {}, {}, {}};
    (batch.format().has_flags() ? matrix.flags : matrix.classes) = batch.truth();
    const Array predicted = task.confidence ? argmax(matrix.scores, task.width) : Array();
    matrix.scores =
        task.takes_softmax ? softmax(matrix.scores, task.width) : narrowest(matrix.scores);
    if (task.confidence) {
        const Array given = std::exchange(
            matrix.scores, Array(matrix.scores.type(), batch.size() * ++matrix.width));
        const size_t item = size_of(given.type());
        matrix.right = Array(Type::int8, batch.size());
        for (size_t row = 0; row < batch.size(); ++row) {
            const int32_t best = predicted.as<int32_t>()[row];
            char* const own = matrix.scores.address(row * matrix.width);
            std::memcpy(own, given.address(row * task.width), task.width * item);
            std::memcpy(own + task.width * item, own + static_cast<size_t>(best) * item, item);
            matrix.right.as<int8_t>()[row] =
                static_cast<int8_t>(best == matrix.classes.as<int32_t>()[row]);
        }
    }
    matrix.groups = batch.format().has_groups
                        ? order_by(batch.groups().span<int32_t>())
                        : Ordering{{}, {0}, {0, static_cast<int64_t>(batch.size())}};
    return matrix;
}

// The unit of work: rows of one group, from `begin` up to `end` in the order of the groups.
struct Tile {
    size_t matrix;
    size_t group;
    size_t begin;
    size_t end;
};

// By flag: the negatives, and then the positives.
using PerSide = std::array<size_t, 2>;

void count_sides(const Matrix& matrix, const Tile& tile, PerSide* sizes) {
    const size_t width = matrix.width;
    const size_t rows = tile.end - tile.begin;
    if (width == 1 && !matrix.groups.order.exists()) {
        const auto rows_with = [&](int8_t flag) {
            return count_where(rows, [=, flags = matrix.flags.as<int8_t>() + tile.begin](size_t i) {
                return flags[i] == flag;
            });
        };
        *sizes = {rows_with(negative), rows_with(positive)};
        return;
    }
    for (size_t place = tile.begin; place < tile.end; ++place) {
        const size_t row = matrix.groups.row(place);
        if (matrix.classes.exists()) {
            ++sizes[matrix.classes.as<int32_t>()[row]][positive];
            sizes[width - 1][positive] +=
                static_cast<size_t>(matrix.right.exists() && matrix.right.as<int8_t>()[row] != 0);
            continue;
        }
        const int8_t* const flags = matrix.flags.as<int8_t>() + row * width;
        for (size_t column = 0; column < width; ++column) {
            sizes[column][negative] += static_cast<size_t>(flags[column] == negative);
            sizes[column][positive] += static_cast<size_t>(flags[column] == positive);
        }
    }
    for (size_t column = 0; column < width && matrix.classes.exists(); ++column) {
        sizes[column][negative] = rows - sizes[column][positive];
    }
}

// Writes one value of each of some rows to the side that its flag names, with no branch on it.
template <class T, class ValueAt, class FlagAt>
void deal(size_t rows, const ValueAt& value_at, const FlagAt& flag_at,
          const std::array<T*, 2>& sides, PerSide& next) {
    T unused{};
    T* negatives = sides[negative] + next[negative];
    T* positives = sides[positive] + next[positive];
    for (size_t i = 0; i < rows; ++i) {
        const int8_t flag = flag_at(i);
        const std::array<T*, 3> targets{&unused, negatives, positives};
        *targets[static_cast<size_t>(flag + 1)] = value_at(i);
        negatives += static_cast<size_t>(flag == negative);
        positives += static_cast<size_t>(flag == positive);
    }
    next = {static_cast<size_t>(negatives - sides[negative]),
            static_cast<size_t>(positives - sides[positive])};
}

// `value_at(row, column)` goes to `next[column]` of its side. A band of rows stays in the cache
// while one column after another is taken from it.
template <class T, class ValueAt>
void deal_tile(const Matrix& matrix, const Tile& tile, const ValueAt& value_at,
               const std::array<T*, 2>& sides, PerSide* next) {
    constexpr size_t band = 256;
    std::array<size_t, band> rows;
    std::array<int32_t, band> classes;
    const size_t width = matrix.width;
    for (size_t first = tile.begin; first < tile.end; first += band) {
        const size_t size = std::min(band, tile.end - first);
        for (size_t i = 0; i < size; ++i) {
            rows[i] = matrix.groups.row(first + i);
            classes[i] = matrix.classes.exists() ? matrix.classes.as<int32_t>()[rows[i]] : 0;
        }
        for (size_t column = 0; column < width; ++column) {
            const auto value = [&, column](size_t i) { return value_at(rows[i], column); };
            const auto from = [&](const int8_t* flags, size_t stride) {
                deal(
                    size, value, [&, flags, stride](size_t i) { return flags[rows[i] * stride]; },
                    sides, next[column]);
            };
            if (matrix.flags.exists()) {
                from(matrix.flags.as<int8_t>() + column, width);
            } else if (matrix.right.exists() && column + 1 == width) {
                from(matrix.right.as<int8_t>(), 1);
            } else {
                const auto flag = [&, own = static_cast<int32_t>(column)](size_t i) {
                    return static_cast<int8_t>(classes[i] == own);
                };
                deal(size, value, flag, sides, next[column]);
            }
        }
    }
}

class Splitter {
  public:
    Splitter(const Task& task, const std::vector<Batch>& batches) {
        for (const Batch& batch : batches) {
            task.require_to_suit(batch);
            matrices_.push_back(matrix_of(task, batch));
            const Matrix& matrix = matrices_.back();
            width_ = matrix.width;
            for (size_t group = 0; group < matrix.groups.keys.size(); ++group) {
                const auto begin = static_cast<size_t>(matrix.groups.starts[group]);
                const Slices slices(static_cast<size_t>(matrix.groups.starts[group + 1]) - begin,
                                    width_);
                for (size_t slice = 0; slice < slices.count(); ++slice) {
                    tiles_.push_back({matrices_.size() - 1, group, begin + slices.begin(slice),
                                      begin + slices.end(slice)});
                    work_.push_back(
                        work_.back() +
                        static_cast<int64_t>((tiles_.back().end - tiles_.back().begin) * width_));
                }
            }
        }
        places_ = Buffer<PerSide>(checked_product(tiles_.size(), width_), {0, 0});
    }

    std::vector<Sides> sides() {
        each_tile([&](const Tile& tile, PerSide* sizes) {
            count_sides(matrices_[tile.matrix], tile, sizes);
        });
        std::vector<Sides> all(matrices_.size());
        lay_out(negative, all);
        lay_out(positive, all);
        each_tile([&](const Tile& tile, PerSide* next) { fill(tile, next, all[tile.matrix]); });
        return all;
    }

  private:
    static Run& side_of(Sides& sides, int8_t side) {
        return side == positive ? sides.positives : sides.negatives;
    }

    template <class Job>
    void each_tile(const Job& job) {
        // Tiles are short enough already, so they go in bundles of at least a thread's worth.
        std::vector<size_t> firsts;
        for (size_t tile = 0; tile < tiles_.size(); ++tile) {
            if (tile == 0 || static_cast<size_t>(work_[tile] - work_[firsts.back()]) >=
                                 values_per_thread() / 2) {
                firsts.push_back(tile);
            }
        }
        firsts.push_back(tiles_.size());
        in_parallel(firsts.size() - 1, static_cast<size_t>(work_.back()), [&](size_t bundle) {
            for (size_t tile = firsts[bundle]; tile < firsts[bundle + 1]; ++tile) {
                job(tiles_[tile], places_.data() + tile * width_);
            }
        });
    }

    // Turns the sizes of one side into places, and makes the arrays that they are places in.
    void lay_out(int8_t side, std::vector<Sides>& all) {
        size_t bytes = 0;
        std::vector<size_t> offsets;
        for (size_t index = 0, first = 0; index < matrices_.size(); ++index) {
            const Matrix& matrix = matrices_[index];
            std::vector<int64_t> parts;
            std::vector<int64_t> starts{0};
            size_t place = 0;
            for (size_t group = 0, end = first; group < matrix.groups.keys.size();
                 ++group, first = end) {
                while (end < tiles_.size() && tiles_[end].matrix == index &&
                       tiles_[end].group == group) {
                    ++end;
                }
                for (size_t column = 0; column < width_; ++column) {
                    for (size_t tile = first; tile < end; ++tile) {
                        place += std::exchange(
                            places_[tile * width_ + column][static_cast<uint8_t>(side)], place);
                    }
                    if (static_cast<int64_t>(place) > starts.back()) {
                        parts.push_back(matrix.groups.keys[group] * static_cast<int64_t>(width_) +
                                        static_cast<int64_t>(column));
                        starts.push_back(static_cast<int64_t>(place));
                    }
                }
            }
            const Array weights =
                matrix.weights.exists() ? Array(matrix.weights.type(), place) : Array();
            side_of(all[index], side) = {Segments::of(parts, starts), {}, weights, false};
            const size_t item = size_of(matrix.scores.type());
            offsets.push_back((bytes + item - 1) / item * item);
            bytes = offsets.back() + place * item;
        }
        const Array shared(Type::int8, bytes);
        for (size_t index = 0; index < matrices_.size(); ++index) {
            Run& run = side_of(all[index], side);
            run.values = shared.viewed(matrices_[index].scores.type(), offsets[index],
                                       run.segments.begin(run.segments.count()));
        }
    }

    void fill(const Tile& tile, PerSide* next, const Sides& sides) const {
        const Matrix& matrix = matrices_[tile.matrix];
        if (matrix.weights.exists()) {  // both kinds have eight bytes, which are copied as they are
            std::vector<PerSide> own(next, next + width_);
            const auto bits = [&](size_t row, size_t) {
                int64_t copy = 0;
                std::memcpy(&copy, matrix.weights.address(row), sizeof(copy));
                return copy;
            };
            deal_tile<int64_t>(
                matrix, tile, bits,
                {sides.negatives.weights.as<int64_t>(), sides.positives.weights.as<int64_t>()},
                own.data());
        }
        with_score_type(matrix.scores.type(), [&](auto zero) {
            using Score = decltype(zero);
            const Score* const scores = matrix.scores.as<Score>();
            const std::array<Score*, 2> out{sides.negatives.values.as<Score>(),
                                            sides.positives.values.as<Score>()};
            if (width_ > 1 || matrix.groups.order.exists()) {
                deal_tile(
                    matrix, tile,
                    [=, width = width_](size_t row, size_t column) {
                        return scores[row * width + column];
                    },
                    out, next);
                return;
            }
            for (size_t first = tile.begin; first < tile.end; first += 8 * chunk_size) {
                const size_t size = std::min(8 * chunk_size, tile.end - first);
                const int8_t* const flags = matrix.flags.as<int8_t>() + first;
                for (const int8_t side : {negative, positive}) {
                    const size_t count =
                        count_where(size, [=](size_t i) { return flags[i] == side; });
                    size_t& place = (*next)[static_cast<uint8_t>(side)];
                    compress(scores + first, flags, side, size, count,
                             out[static_cast<uint8_t>(side)] + place);
                    place += count;
                }
            }
        });
    }

    size_t width_ = 1;
    std::vector<Matrix> matrices_;
    std::vector<Tile> tiles_;
    std::vector<int64_t> work_{0};  // the scores before each tile
    Buffer<PerSide> places_;  // for each tile and column: first its sizes, and then where it writes
};

}  // namespace

std::vector<Sides> split(const Task& task, const std::vector<Batch>& batches) {
    require(task.kind != Kind::confusion && task.kind != Kind::scores, "these rows have no sides");
    return Splitter(task, batches).sides();
}

}  // namespace streameval
