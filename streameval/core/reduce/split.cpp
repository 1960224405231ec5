#include "reduce/split.hpp"

#include <array>

#include "reduce/predict.hpp"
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

    [[nodiscard]] bool is_one_column() const { return width == 1 && !groups.order.exists(); }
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
    if (matrix.width == 1 && matrix.flags.exists()) {  // so that it is split by whole vectors
        for (Array* const column : {&matrix.scores, &matrix.flags, &matrix.weights}) {
            *column = in_order(*column, matrix.groups);
        }
        matrix.groups.order = {};
    }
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

PerSide sizes_of_sides(const int8_t* flags, size_t size) {
    return {count_flags(flags, negative, size), count_flags(flags, positive, size)};
}

void count_sides(const Matrix& matrix, const Tile& tile, PerSide* sizes) {
    const size_t width = matrix.width;
    const size_t rows = tile.end - tile.begin;
    if (matrix.is_one_column()) {
        *sizes = sizes_of_sides(matrix.flags.as<int8_t>() + tile.begin, rows);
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

// Appends the scores of one column of some rows, and their weights, to the sides that they are on.
template <class Score>
void deal_column(const Score* scores, const int8_t* flags, const Array& weights, size_t size,
                 const Sides& sides, PerSide& next) {
    const PerSide counts = sizes_of_sides(flags, size);
    for (const int8_t side : {negative, positive}) {
        const Run& run = side == positive ? sides.positives : sides.negatives;
        const size_t count = counts[static_cast<uint8_t>(side)];
        const size_t place = std::exchange(next[static_cast<uint8_t>(side)],
                                           next[static_cast<uint8_t>(side)] + count);
        if (count == size) {
            std::copy_n(scores, size, run.values.as<Score>() + place);
        } else if (count > 0) {
            compress(scores, flags, side, size, count, run.values.as<Score>() + place);
        }
        if (weights.type() == Type::int64) {
            compress(weights.as<int64_t>(), flags, side, size, count,
                     run.weights.as<int64_t>() + place);
        } else if (weights.exists()) {
            compress(weights.as<double>(), flags, side, size, count,
                     run.weights.as<double>() + place);
        }
    }
}

// Takes a few columns at a time from a band of rows, which stay in the cache meanwhile.
template <class Score>
class BandDealer {
  public:
    static constexpr size_t band = 256;

    void deal_band(const Matrix& matrix, size_t first, size_t size, const Sides& sides,
                   PerSide* next) {
        const size_t width = matrix.width;
        for (size_t i = 0; i < size; ++i) {
            const size_t row = matrix.groups.row(first + i);
            score_rows_[i] = matrix.scores.as<Score>() + row * width;
            if (matrix.flags.exists()) {
                flag_rows_[i] = matrix.flags.as<int8_t>() + row * width;
            } else {
                classes_[i] = static_cast<size_t>(matrix.classes.as<int32_t>()[row]);
                right_[i] = matrix.right.exists() ? matrix.right.as<int8_t>()[row] : negative;
            }
            if (matrix.weights.exists()) {  // both kinds have eight bytes
                std::memcpy(&weight_bytes_[i * sizeof(double)], matrix.weights.address(row),
                            sizeof(double));
            }
        }
        const Array weights(matrix.weights.type(), weight_bytes_.data(), size);
        for (size_t column = 0; column < width; column += columns) {
            const size_t count = std::min(columns, width - column);
            transpose(score_rows_.data(), size, column, count, band, scores_.data());
            if (matrix.flags.exists()) {
                transpose(flag_rows_.data(), size, column, count, band, flags_.data());
            } else {
                flag_classes(size, column, count, matrix.right.exists() && column + count == width);
            }
            for (size_t own = 0; own < count; ++own) {
                deal_column(&scores_[own * band], &flags_[own * band], weights, size, sides,
                            next[column + own]);
            }
        }
    }

  private:
    static constexpr size_t columns = 16;

    void flag_classes(size_t size, size_t first_column, size_t count, bool ends_in_top_score) {
        for (size_t own = 0; own < count; ++own) {
            std::fill_n(&flags_[own * band], size, negative);
        }
        for (size_t i = 0; i < size; ++i) {
            if (const size_t own = classes_[i] - first_column; own < count) {
                flags_[own * band + i] = positive;
            }
        }
        if (ends_in_top_score) {
            std::copy_n(right_.begin(), size, &flags_[(count - 1) * band]);
        }
    }

    std::array<const Score*, band> score_rows_;
    std::array<const int8_t*, band> flag_rows_;
    std::array<size_t, band> classes_;
    std::array<int8_t, band> right_;
    alignas(double) std::array<std::byte, band * sizeof(double)> weight_bytes_;
    std::array<Score, columns * band> scores_;
    std::array<int8_t, columns * band> flags_;
};

template <class Score>
void deal_tile(const Matrix& matrix, const Tile& tile, const Sides& sides, PerSide* next) {
    if (matrix.is_one_column()) {
        for (size_t first = tile.begin; first < tile.end; first += 8 * chunk_size) {
            const size_t end = std::min(tile.end, first + 8 * chunk_size);
            deal_column(matrix.scores.as<Score>() + first, matrix.flags.as<int8_t>() + first,
                        matrix.weights.slice(first, end), end - first, sides, *next);
        }
        return;
    }
    BandDealer<Score> dealer;
    for (size_t first = tile.begin; first < tile.end; first += dealer.band) {
        dealer.deal_band(matrix, first, std::min(dealer.band, tile.end - first), sides, next);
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
        each_tile([&](const Tile& tile, PerSide* next) {
            const Matrix& matrix = matrices_[tile.matrix];
            with_score_type(matrix.scores.type(), [&](auto zero) {
                deal_tile<decltype(zero)>(matrix, tile, all[tile.matrix], next);
            });
        });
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
        ask_for_pages(shared.as<void>(), bytes);
        for (size_t index = 0; index < matrices_.size(); ++index) {
            Run& run = side_of(all[index], side);
            run.values = shared.viewed(matrices_[index].scores.type(), offsets[index],
                                       run.segments.begin(run.segments.count()));
        }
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
