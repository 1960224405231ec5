// For each group, a weight per (row, column) of a table. docs/format.md says what each one counts.
#pragma once

#include <functional>
#include <vector>

#include "scores/run.hpp"

namespace streameval {

// The rows below the task's own, which count up from 0.
enum class Extra : int32_t {
    missed = -1,
    weighted = -2,
    fractional = -3,
    out_of_range = -4,
    top_k = -5,
    rows = -6,
    confidence = -7,
    per_row = -8,
    top_k_by_class = -(1 << 20),
};

// In place of a column, for what is not to be counted.
inline constexpr uint32_t nowhere = UINT32_MAX;

// A block of the table that rows are counted into.
struct Region {
    int64_t first_row;
    size_t rows;
    size_t columns;
    size_t places_per_row = 1;  // the entries that each row of the batch adds to
};

struct PlaceColumns {
    const uint32_t* rows;
    const uint32_t* columns;
};

// The places of `size` rows of the batch from row `first` on, counted from the region's corner.
// It may write them to `rows` and `columns`, and return those. It may be called from any thread.
using Places =
    std::function<PlaceColumns(size_t first, size_t size, uint32_t* rows, uint32_t* columns)>;

// The counts of one batch. Regions are counted in the order of their rows.
class Counts {
  public:
    Counts(size_t size, Array groups);

    // A small region is counted in a dense table. The places in any other are sorted at the end.
    void count(const Region& region, const Array& weights, const Places& places);

    // The parts are the groups, and each value is row * 2^32 + column.
    [[nodiscard]] Run run() const;

  private:
    template <class Weight>
    void count_densely(const Region& region, const Array& weights, const Places& places);
    template <class Weight>
    void list_places(const Region& region, const Array& weights, const Places& places);
    void add(int64_t group, int64_t row, size_t column, int64_t weight);
    void add(int64_t group, int64_t row, size_t column, Sum weight);
    void add_place(int64_t group, int64_t row, size_t column);

    size_t size_;
    Array groups_;
    int32_t first_group_ = 0;
    size_t group_span_ = 1;
    // The entries so far. They have whole weights until the first that is fractional.
    std::vector<int64_t> entry_groups_;
    std::vector<int64_t> codes_;
    std::vector<int64_t> whole_;
    std::vector<Sum> fractional_;
    bool is_sorted_ = true;
};

}  // namespace streameval
