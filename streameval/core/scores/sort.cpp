#include "scores/sort.hpp"

namespace streameval {
namespace {

template <class KeyAt>
void find_starts(Ordering& ordering, size_t size, const KeyAt& key_at) {
    for (size_t place = 0; place < size; ++place) {
        if (place == 0 || key_at(place) != ordering.keys.back()) {
            ordering.keys.push_back(key_at(place));
            ordering.starts.push_back(static_cast<int64_t>(place));
        }
    }
}

// With no more possible keys than rows, counting them tells where each row goes.
template <class Integer>
void order_by_counting(Ordering& ordering, Span<const Integer> column, Integer least,
                       size_t range) {
    const Buffer<int64_t> next(range + 1, 0);
    for (const Integer key : column) {
        ++next[static_cast<size_t>(key - least)];
    }
    for (size_t offset = 0, place = 0; offset <= range; ++offset) {
        if (next[offset] > 0) {
            ordering.keys.push_back(least + static_cast<int64_t>(offset));
            ordering.starts.push_back(static_cast<int64_t>(place));
            place += static_cast<size_t>(std::exchange(next[offset], ordering.starts.back()));
        }
    }
    auto* const order = ordering.order.as<int64_t>();
    deal(
        column.size(), next.data(),
        [=](size_t row) { return static_cast<size_t>(column[row] - least); },
        [=](size_t row, size_t place) { order[place] = static_cast<int64_t>(row); });
}

template <class Integer>
void order_by_sorting(Ordering& ordering, Span<const Integer> column) {
    using Item = Keyed<uint64_t, int64_t>;
    const Buffer<Item> items(column.size());
    const auto load = [&](size_t first, size_t size, Item* out) {
        for (size_t row = first; row < first + size; ++row) {
            *out++ = {to_key(int64_t{column[row]}), static_cast<int64_t>(row)};
        }
    };
    Sorter<Item>().sort(load, items.size(), items.data());
    std::transform(items.begin(), items.end(), ordering.order.as<int64_t>(),
                   [](const Item& item) { return item.payload; });
    find_starts(ordering, items.size(), [&](size_t i) { return from_key<int64_t>(items[i].key); });
}

}  // namespace

template <class Integer>
Ordering order_by(Span<const Integer> column) {
    Ordering ordering;
    if (std::is_sorted(column.begin(), column.end())) {
        find_starts(ordering, column.size(), [&](size_t row) { return int64_t{column[row]}; });
    } else {
        const auto [least, most] = extremes(column.size(), [=](size_t i) { return column[i]; });
        const uint64_t range = to_key(int64_t{most}) - to_key(int64_t{least});
        ordering.order = Array(Type::int64, column.size());
        if (range <= column.size()) {
            order_by_counting(ordering, column, least, range);
        } else {
            order_by_sorting(ordering, column);
        }
    }
    ordering.starts.push_back(static_cast<int64_t>(column.size()));
    return ordering;
}

Array in_order(const Array& column, const Ordering& ordering) {
    if (!column.exists() || !ordering.order.exists()) {
        return column;
    }
    Array ordered(column.type(), column.size());
    const auto gather = [&](auto zero) {
        using T = decltype(zero);
        Slices(column.size()).each([&](size_t, size_t begin, size_t end) {
            const auto* const rows = ordering.order.as<int64_t>();
            std::transform(rows + begin, rows + end, ordered.as<T>() + begin,
                           [values = column.as<T>()](int64_t row) { return values[row]; });
        });
    };
    if (column.type() == Type::int8) {
        gather(int8_t{});
    } else {
        column.type() == Type::sum ? gather(Sum{}) : with_value_type(column.type(), gather);
    }
    return ordered;
}

template Ordering order_by(Span<const int32_t>);
template Ordering order_by(Span<const int64_t>);

}  // namespace streameval
