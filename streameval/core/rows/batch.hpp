// Rows that have been checked. They never change, so stages, results and threads share them.
#pragma once

#include <memory>
#include <vector>

#include "base/array.hpp"

namespace streameval {

// What a row holds.
enum class Kind : uint8_t {
    binary,      // a flag and a score
    multilabel,  // a flag and a score for each label
    multiclass,  // the id of the true class, and a score for each class
    confusion,   // the ids of the true and of the predicted class
    scores,      // one score and no truth
};

// The flags.
inline constexpr int8_t negative = 0;
inline constexpr int8_t positive = 1;
inline constexpr int8_t skipped = -1;

struct Format {
    Kind kind = Kind::scores;
    size_t width = 1;
    Type output = Type::none;
    Type weights = Type::none;
    bool has_groups = false;

    [[nodiscard]] bool has_flags() const {
        return kind == Kind::binary || kind == Kind::multilabel;
    }
    [[nodiscard]] Type truth() const {
        const Type of_classes = kind == Kind::scores ? Type::none : Type::int32;
        return has_flags() ? Type::int8 : of_classes;
    }
    [[nodiscard]] size_t truth_width() const { return has_flags() ? width : 1; }
    [[nodiscard]] size_t row_bytes() const {
        return truth_width() * size_of(truth()) + width * size_of(output) + size_of(weights) +
               (has_groups ? sizeof(int32_t) : 0);
    }
    bool operator==(const Format& other) const {
        return kind == other.kind && width == other.width && output == other.output &&
               weights == other.weights && has_groups == other.has_groups;
    }
};

// The rows from `begin` up to the next stretch lie in one step of time.
struct Stretch {
    size_t begin;
    int64_t step;
};

// Room for rows. Rows are only ever appended, so a batch that ends earlier is not disturbed.
struct Storage {
    Storage(const Format& of_rows, size_t rows);

    // Copies rows. The types here must hold their values. `from` may be this storage.
    void copy(size_t to, const Storage& from, size_t begin, size_t end) const;

    Format format;
    size_t capacity;
    size_t filled = 0;  // the rows from here on belong to nobody
    Array truth;
    Array output;
    Array weights;
    Array groups;
    std::vector<Stretch> stretches;  // as it grows in place, only the holder of the GIL may read it
};

struct Batch {
    std::shared_ptr<Storage> storage;  // there may be none if there are no rows
    size_t begin = 0;
    size_t end = 0;
    uint32_t highest_class = 0;  // no id of a class is higher

    [[nodiscard]] size_t size() const { return end - begin; }
    [[nodiscard]] const Format& format() const { return storage->format; }

    [[nodiscard]] Batch slice(size_t first, size_t stop) const {
        stop = std::min(stop, size());
        return {storage, begin + std::min(first, stop), begin + stop, highest_class};
    }

    [[nodiscard]] Array truth() const { return own(storage->truth, format().truth_width()); }
    [[nodiscard]] Array output() const { return own(storage->output, format().width); }
    [[nodiscard]] Array weights() const { return own(storage->weights, 1); }
    [[nodiscard]] Array groups() const { return own(storage->groups, 1); }

    // With `begin` counted from this batch's first row.
    [[nodiscard]] std::vector<Stretch> stretches() const;

  private:
    [[nodiscard]] Array own(const Array& column, size_t width) const {
        return column.slice(begin * width, end * width);
    }
};

// A copy of all their rows that takes no more memory than it must. It has no steps.
Batch join(const std::vector<Batch>& batches);

// The same rows, copied if they would keep much more memory alive than they fill.
Batch compacted(const Batch& batch);

// The rows of each step, by ascending step.
std::vector<std::pair<int64_t, Batch>> by_step(const Batch& batch);

// The scores as float32, if that changes none of them.
Array narrowest(const Array& scores);

}  // namespace streameval
