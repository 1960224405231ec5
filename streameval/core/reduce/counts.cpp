#include "reduce/counts.hpp"

#include <array>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "scores/merge.hpp"
#include "scores/sort.hpp"

namespace streameval {
namespace {

// Calls `visit(first, size, places, scratch)` for one chunk of rows after another.
template <class Visit>
void in_chunks(const Region& region, const Places& places, size_t begin, size_t end,
               const Visit& visit) {
    std::array<uint32_t, 3 * chunk_size> on_stack;
    const size_t step = std::max<size_t>(1, chunk_size / region.places_per_row);
    const size_t room = std::min(step, end - begin) * region.places_per_row;
    const Buffer<uint32_t> on_heap =
        room > chunk_size ? Buffer<uint32_t>(3 * room) : Buffer<uint32_t>();
    uint32_t* const rows = room > chunk_size ? on_heap.data() : on_stack.data();
    for (size_t first = begin; first < end; first += step) {
        const size_t size = std::min(step, end - first);
        visit(first, size, places(first, size, rows, rows + room), rows + 2 * room);
    }
}

// Neighbouring rows often have one slot, and each would wait for the one before. So a few slots are
// counted by comparing, and otherwise neighbours go to different lanes of a slot.
void count_slots(const uint32_t* slots, size_t size, size_t slot_count, size_t lanes,
                 int64_t* table) {
    if (slot_count <= 4) {
        for (uint32_t slot = 0; slot < slot_count; ++slot) {
            table[slot * lanes] +=
                static_cast<int64_t>(count_where(size, [=](size_t i) { return slots[i] == slot; }));
        }
    } else if (lanes == 1) {
        for (size_t i = 0; i < size; ++i) {
            ++table[slots[i]];
        }
    } else {
        size_t i = 0;
        for (; i + 4 <= size; i += 4) {
            for (size_t lane = 0; lane < 4; ++lane) {
                ++table[size_t{slots[i + lane]} * 4 + lane];
            }
        }
        for (; i < size; ++i) {
            ++table[size_t{slots[i]} * 4];
        }
    }
}

}  // namespace

Counts::Counts(size_t size, Array groups) : size_(size), groups_(std::move(groups)) {
    if (groups_.exists()) {
        const auto [least, most] =
            extremes(size, [ids = groups_.as<int32_t>()](size_t row) { return ids[row]; });
        first_group_ = least;
        group_span_ = static_cast<size_t>(most - least) + 1;
    }
}

void Counts::count(const Region& region, const Array& weights, const Places& places) {
    const double slots = static_cast<double>(group_span_) * static_cast<double>(region.rows) *
                         static_cast<double>(region.columns);
    const bool is_small =
        slots <= std::min(256 + 4 * static_cast<double>(size_ * region.places_per_row), 0x1p24);
    if (is_fractional(weights)) {
        is_small ? count_densely<Sum>(region, weights, places)
                 : list_places<Sum>(region, weights, places);
    } else {
        is_small ? count_densely<int64_t>(region, weights, places)
                 : list_places<int64_t>(region, weights, places);
    }
}

template <class Weight>
void Counts::count_densely(const Region& region, const Array& weights, const Places& places) {
    const auto width = static_cast<uint32_t>(region.columns);
    const auto per_group = static_cast<uint32_t>(region.rows) * width;
    const auto slot_count =
        static_cast<uint32_t>(group_span_) * per_group;  // one more slot is for `nowhere`
    const size_t repeats = region.places_per_row;
    const size_t lanes =
        !weights.exists() && slot_count <= std::min(chunk_size, size_ / 16) ? 4 : 1;
    // Each slice has a table of its own, which pays only if it has far more rows than slots.
    const Slices slices(
        size_, size_t{slot_count} * 16 < std::min(size_ * repeats, size_t{1} << 22) ? repeats : 0);
    // A gap between the tables keeps threads from writing to one cache line.
    const size_t gap = slices.count() > 1 ? 4 * cache_line / sizeof(Weight) : 0;
    const size_t table_size = (size_t{slot_count} + 1) * lanes + gap;
    const Buffer<Weight> tables(slices.count() * table_size, Weight{});
    slices.each([&](size_t slice, size_t begin, size_t end) {
        Weight* const table = tables.data() + slice * table_size;
        in_chunks(
            region, places, begin, end,
            [&](size_t first, size_t size, PlaceColumns own, uint32_t* slots) {
                const int32_t* const groups =
                    groups_.exists() ? groups_.as<int32_t>() + first : nullptr;
                vectorised([=, least = first_group_] {
                    for (size_t i = 0; i < size * repeats; ++i) {
                        const uint32_t slot = own.rows[i] * width + own.columns[i];
                        slots[i] = own.columns[i] == nowhere ? slot_count : slot;
                    }
                    const auto add_group = [=](size_t row, size_t i) {
                        const auto offset = static_cast<uint32_t>(groups[row] - least) * per_group;
                        slots[i] += slots[i] == slot_count ? 0 : offset;
                    };
                    for (size_t row = 0; groups != nullptr && repeats == 1 && row < size; ++row) {
                        add_group(row, row);
                    }
                    for (size_t row = 0; groups != nullptr && repeats > 1 && row < size; ++row) {
                        for (size_t i = row * repeats; i < (row + 1) * repeats; ++i) {
                            add_group(row, i);
                        }
                    }
                });
                if constexpr (std::is_integral_v<Weight>) {
                    if (!weights.exists()) {
                        count_slots(slots, size * repeats, slot_count, lanes, table);
                        return;
                    }
                }
                for (size_t row = 0; row < size; ++row) {
                    const auto weight = weight_at<Weight>(weights, first + row);
                    for (size_t i = row * repeats; i < (row + 1) * repeats; ++i) {
                        table[slots[i]] = plus(table[slots[i]], weight);
                    }
                }
            });
    });
    const size_t copies = slices.count() * lanes;
    for (size_t group = 0, slot = 0; group < group_span_; ++group) {
        for (size_t row = 0; row < region.rows; ++row) {
            for (size_t column = 0; column < region.columns; ++column, ++slot) {
                Weight total = tables[slot * lanes];
                for (size_t copy = 1; copy < copies; ++copy) {
                    total = plus(total,
                                 tables[copy / lanes * table_size + slot * lanes + copy % lanes]);
                }
                if (rounded(total) != 0) {
                    add(first_group_ + static_cast<int64_t>(group),
                        region.first_row + static_cast<int64_t>(row), column, total);
                }
            }
        }
    }
}

template <class Weight>
void Counts::list_places(const Region& region, const Array& weights, const Places& places) {
    in_chunks(region, places, 0, size_,
              [&](size_t first, size_t size, PlaceColumns own, const uint32_t*) {
                  const auto [rows, columns] = own;
                  for (size_t row = first, i = 0; row < first + size; ++row) {
                      const int64_t group = groups_.exists() ? groups_.as<int32_t>()[row] : 0;
                      for (const size_t end = i + region.places_per_row; i < end; ++i) {
                          if (columns[i] != nowhere) {
                              add(group, region.first_row + rows[i], columns[i],
                                  weight_at<Weight>(weights, row));
                          }
                      }
                  }
                  Interruptible::poll();
              });
}

void Counts::add_place(int64_t group, int64_t row, size_t column) {
    const int64_t code = row * (int64_t{1} << 32) + static_cast<int64_t>(column);
    if (codes_.empty()) {
        constexpr size_t usual = 64;
        codes_.reserve(usual);
        entry_groups_.reserve(usual);
        whole_.reserve(usual);
    } else {
        is_sorted_ &= std::pair(entry_groups_.back(), codes_.back()) < std::pair(group, code);
    }
    entry_groups_.push_back(group);
    codes_.push_back(code);
}

void Counts::add(int64_t group, int64_t row, size_t column, int64_t weight) {
    add_place(group, row, column);
    fractional_.empty() ? whole_.push_back(weight) : fractional_.push_back(Sum::of(weight));
}

void Counts::add(int64_t group, int64_t row, size_t column, Sum weight) {
    add_place(group, row, column);
    for (const int64_t earlier : std::exchange(whole_, {})) {
        fractional_.push_back(Sum::of(earlier));
    }
    fractional_.push_back(weight);
}

Run Counts::run() const {
    const Array weights = fractional_.empty() ? Array::copy_of(whole_)
                                              : without_idle_errors(Array::copy_of(fractional_));
    const Array codes = Array::copy_of(codes_);
    if (is_sorted_) {
        const Ordering groups = order_by<int64_t>({entry_groups_.data(), entry_groups_.size()});
        return {Segments::of(groups.keys, groups.starts), codes, weights};
    }
    const bool are_ones = fractional_.empty() && std::all_of(whole_.begin(), whole_.end(),
                                                             [](int64_t one) { return one == 1; });
    return sort_rows(groups_.exists() ? Array::copy_of(entry_groups_) : Array(), codes,
                     are_ones ? Array() : weights);
}

}  // namespace streameval
