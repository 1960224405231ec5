// Records of any length that stand one after another in flat columns: their digests, and a gather.
#pragma once

#include "base/array.hpp"

namespace streameval {

// Record i owns the items from `starts[i] * width` up to `starts[i + 1] * width`. The items are
// floats or bytes. Without starts, each record has `width` items.
struct RecordColumn {
    Array starts;
    Array items;
    size_t width = 1;

    [[nodiscard]] size_t begin(size_t record) const {
        return width *
               (starts.exists() ? static_cast<size_t>(starts.as<int64_t>()[record]) : record);
    }
    void require_records(size_t records) const;
};

// Two hashes of each record, which together are taken to tell all different records apart.
// A float32 hashes as the float64 of the same value.
std::pair<Array, Array> digests(size_t records, const std::vector<RecordColumn>& columns);

// The items of the records at these indices.
Array take_records(const RecordColumn& column, const Array& indices);

}  // namespace streameval
