// A stable radix sort of keys, alone or with a payload. It takes the same time on any order.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "scores/keys.hpp"

namespace streameval {

template <class Key, class Payload>
struct Keyed {
    Key key;
    Payload payload;
};

inline uint32_t key_of(uint32_t key) { return key; }
inline uint64_t key_of(uint64_t key) { return key; }
template <class Key, class Payload>
Key key_of(const Keyed<Key, Payload>& item) {
    return item.key;
}

// Calls `write(index, place)` with the next place of each index's class. A few indices take their
// places before any is written, since a write whose address is not yet known holds up the reads of
// the counters.
template <class Place, class ClassOf, class Write>
void deal(size_t size, Place* next, ClassOf class_of, Write write) {
    constexpr size_t batch = 8;
    size_t first = 0;
    for (; first + batch <= size; first += batch) {
        std::array<size_t, batch> places;
        for (size_t i = 0; i < batch; ++i) {
            places[i] = class_of(first + i);
        }
        for (size_t& place : places) {
            place = static_cast<size_t>(next[place]++);
        }
        for (size_t i = 0; i < batch; ++i) {
            write(first + i, places[i]);
        }
    }
    for (; first < size; ++first) {
        write(first, static_cast<size_t>(next[class_of(first)]++));
    }
}

// It keeps its scratch memory from one call to the next.
template <class Item>
class Sorter {
    using Key = decltype(key_of(Item{}));

  public:
    // `load(first, size, out)` writes those of the items to `out`. It may be called from any
    // thread.
    template <class Load>
    void sort(const Load& load, size_t size, Item* out) {
        if (size * sizeof(Item) > cache_bytes || threads_for(size) > 1) {
            if (!take_if_ordered(load, size, out)) {
                sort_in_buckets(load, size, out);
            }
        } else {
            load(0, size, out);
            sort_in_place(out, size);
        }
    }

  private:
    static constexpr size_t cache_bytes = size_t{1} << 19;
    static constexpr size_t few = 64;
    static constexpr int widest_digit = 11;

    // Files of scores are often sorted already, which is the slowest input for the buckets.
    template <class Load>
    static bool take_if_ordered(const Load& load, size_t size, Item* out) {
        const auto is_lower = [](const Item& one, const Item& other) {
            return key_of(one) < key_of(other);
        };
        std::array<Item, 16> probes;
        for (size_t i = 0; i < probes.size(); ++i) {
            load(size / probes.size() * i, 1, &probes[i]);
        }
        // Equal keys with payloads must keep their order, so those are not reversed.
        const bool descends =
            std::is_integral_v<Item> && std::is_sorted(probes.rbegin(), probes.rend(), is_lower);
        if (!descends && !std::is_sorted(probes.begin(), probes.end(), is_lower)) {
            return false;
        }
        load(0, size, out);
        if (descends) {
            std::reverse(out, out + size);
        }
        return std::is_sorted(out, out + size, is_lower);
    }

    // The place of an item is the number of smaller keys, which vector instructions count quickly.
    static void sort_few(Item* items, size_t size) {
        using Signed = std::make_signed_t<Key>;
        std::array<Item, few> copy;
        std::array<Signed, few> keys;
        std::array<Signed, few> places;
        std::array<uint8_t, few> taken{};
        const size_t padded = (size + 7) / 8 * 8;
        std::copy_n(items, size, copy.begin());
        for (size_t i = 0; i < padded; ++i) {
            keys[i] = from_key<Signed>(key_of(items[std::min(i, size - 1)]));
        }
        vectorised([size, padded, keys = keys.data(), places = places.data()] {
            for (size_t first = 0; first < padded; first += 8) {
                std::array<Signed, 8> smaller{};
                for (size_t other = 0; other < size; ++other) {
                    STREAMEVAL_KEEP_LOOP
                    for (size_t lane = 0; lane < 8; ++lane) {
                        smaller[lane] += static_cast<Signed>(keys[other] < keys[first + lane]);
                    }
                }
                std::copy(smaller.begin(), smaller.end(), places + first);
            }
        });
        for (size_t i = 0; i < size; ++i) {
            const auto place = static_cast<size_t>(places[i]);
            items[place + taken[place]++] = copy[i];
        }
    }

    // Sorts by `Passes` digits of `key - least`, from bit `low` up.
    template <int Passes>
    void sort_by_digits(Item* items, size_t size, Key least, int low, int width) {
        const size_t digits = size_t{1} << width;
        if (spare_.size() < size) {
            spare_ = Buffer<Item>(size);
        }
        places_.assign(Passes * digits, 0);
        vectorised([=, places = places_.data(), spare = spare_.data()] {
            const auto digit = [=](const Item& item, int pass) {
                return static_cast<size_t>((key_of(item) - least) >> (low + pass * width)) &
                       (digits - 1);
            };
            for (size_t i = 0; i < size; ++i) {
                const Item item = items[i];
                for (int pass = 0; pass < Passes; ++pass) {
                    ++places[static_cast<size_t>(pass) * digits + digit(item, pass)];
                }
            }
            Item* from = items;
            Item* to = spare;
            for (int pass = 0; pass < Passes; ++pass) {
                size_t* const next = places + static_cast<size_t>(pass) * digits;
                std::exclusive_scan(next, next + digits, next, size_t{0});
                deal(
                    size, next, [=](size_t i) { return digit(from[i], pass); },
                    [=](size_t i, size_t place) { to[place] = from[i]; });
                std::swap(from, to);
            }
            if (from != items) {
                std::copy_n(from, size, items);
            }
        });
    }

    // Sorts by the leading bits in which the keys differ, and then the few that those leave tied.
    // Each level of the recursion settles at least 14 bits.
    void sort_in_place(Item* items, size_t size) {  // NOLINT(misc-no-recursion)
        if (size <= 2) {
            if (size == 2 && key_of(items[1]) < key_of(items[0])) {
                std::swap(items[0], items[1]);
            }
            return;
        }
        if (size <= few) {
            sort_few(items, size);
            return;
        }
        const auto descends = [=](size_t i) { return key_of(items[i + 1]) < key_of(items[i]); };
        if (first_where(size - 1, descends) == size - 1) {
            return;
        }
        const auto [least, most] = extremes(size, [=](size_t i) { return key_of(items[i]); });
        const int bits = bit_length(most - least);
        const int width = std::min(widest_digit, bit_length(size));
        if (bits <= width) {
            sort_by_digits<1>(items, size, least, 0, bits);
        } else if (bits <= 2 * width) {
            sort_by_digits<2>(items, size, least, 0, (bits + 1) / 2);
        } else if (bits <= 3 * width) {
            sort_by_digits<3>(items, size, least, 0, (bits + 2) / 3);
        } else {
            sort_by_digits<2>(items, size, least, bits - 2 * width, width);
            sort_ties(items, size, least, bits - 2 * width);
        }
    }

    void sort_ties(Item* items, size_t size, Key least, int low) {  // NOLINT(misc-no-recursion)
        const auto leading = [=](size_t i) { return (key_of(items[i]) - least) >> low; };
        for (size_t first = 0, end = 1; first < size; first = end++) {
            while (end < size && leading(end) == leading(first)) {
                ++end;
            }
            if (end - first > 1) {
                sort_in_place(items + first, end - first);
            }
        }
    }

    // Calls `visit(items, bins, size)` with each chunk of a range.
    template <class Load, class BinOf, class Visit>
    static void with_bins(const Load& load, size_t begin, size_t end, BinOf bin_of, Visit visit) {
        std::array<Item, chunk_size> chunk;
        for (size_t first = begin; first < end; first += chunk_size) {
            const size_t size = std::min(chunk_size, end - first);
            load(first, size, chunk.data());
            vectorised([=, items = chunk.data()] {
                std::array<uint32_t, chunk_size> bins;
                for (size_t i = 0; i < size; ++i) {
                    bins[i] = bin_of(key_of(items[i]));
                }
                visit(items, bins.data(), size);
            });
        }
    }

    // One pass deals the items into buckets that fit the cache, so it needs no second array.
    template <class Load>
    static void sort_in_buckets(const Load& load, size_t size, Item* out) {
        constexpr int bin_bits = 14;
        constexpr size_t bins = size_t{1} << bin_bits;
        constexpr size_t most_buckets = 1024;
        // The bins divide the range of a sample. The few keys outside it fall into the end bins.
        Key least = std::numeric_limits<Key>::max();
        Key most = 0;
        for (size_t i = 0; i < size; i += size / 512 + 1) {
            Item item;
            load(i, 1, &item);
            least = std::min(least, key_of(item));
            most = std::max(most, key_of(item));
        }
        const int shift = std::max(0, bit_length(most - least) - bin_bits);
        const auto bin_of = [=](Key key) {
            const Key offset = key < least ? 0 : key - least;
            return static_cast<uint32_t>((offset < most - least ? offset : most - least) >> shift);
        };

        const Slices slices(size);
        const Buffer<uint32_t> counts(slices.count() * bins, 0);
        slices.each([&](size_t slice, size_t begin, size_t end) {
            uint32_t* const own = counts.data() + slice * bins;
            with_bins(load, begin, end, bin_of,
                      [=](const Item*, const uint32_t* bin, size_t count) {
                          for (size_t i = 0; i < count; ++i) {
                              ++own[bin[i]];
                          }
                      });
        });

        // Neighbouring bins form a bucket, in which each slice has a stretch of its own.
        const size_t wanted = std::max(cache_bytes / 8 / sizeof(Item), size / most_buckets + 1);
        const Buffer<uint16_t> bucket_of(bins);
        const Buffer<size_t> next(slices.count() * (most_buckets + 1), 0);
        std::vector<int64_t> starts{0};
        for (size_t bin = 0, filled = 0; bin < bins; ++bin) {
            const size_t bucket = starts.size() - 1;
            bucket_of[bin] = static_cast<uint16_t>(bucket);
            for (size_t slice = 0; slice < slices.count(); ++slice) {
                next[slice * (most_buckets + 1) + bucket] += counts[slice * bins + bin];
                filled += counts[slice * bins + bin];
            }
            auto place = static_cast<size_t>(starts.back());
            if (filled - place >= wanted || bin + 1 == bins) {
                for (size_t slice = 0; slice < slices.count(); ++slice) {
                    place += std::exchange(next[slice * (most_buckets + 1) + bucket], place);
                }
                starts.push_back(static_cast<int64_t>(filled));
            }
        }

        slices.each([&](size_t slice, size_t begin, size_t end) {
            size_t* const own = next.data() + slice * (most_buckets + 1);
            with_bins(load, begin, end, bin_of,
                      [=, bucket_of = bucket_of.data()](const Item* items, const uint32_t* bin,
                                                        size_t count) {
                          deal(
                              count, own, [=](size_t i) { return bucket_of[bin[i]]; },
                              [=](size_t i, size_t place) {
                                  out[place] = items[i];
                                  // There are more buckets than the processor follows by itself.
                                  prefetch(out + place, cache_line);
                              });
                      });
        });
        over_segments({starts.data(), starts.size()}, [&](size_t first, size_t end) {
            Sorter sorter;
            for (size_t bucket = first; bucket < end; ++bucket) {
                sorter.sort_in_place(out + starts[bucket],
                                     static_cast<size_t>(starts[bucket + 1] - starts[bucket]));
            }
        });
    }

    Buffer<Item> spare_;
    std::vector<size_t> places_;
};

// The rows of a column of integers, in the order of those integers and then as they came.
struct Ordering {
    Array order;                  // absent if the column ascends already
    std::vector<int64_t> keys;    // each distinct integer
    std::vector<int64_t> starts;  // where its rows start in `order`, and where the last end

    [[nodiscard]] size_t row(size_t place) const {
        return order.exists() ? static_cast<size_t>(order.as<int64_t>()[place]) : place;
    }
};

template <class Integer>
Ordering order_by(Span<const Integer> column);

// Another column of the same rows, in that order.
Array in_order(const Array& column, const Ordering& ordering);

}  // namespace streameval
