#include "scores/merge.hpp"

#include "scores/forms.hpp"
#include "scores/sort.hpp"

namespace streameval {
namespace {

// Writes entries of a run as the items that are sorted: keys, or keys with their weights.
template <class Value, class Item>
void load_items(const Run& run, size_t begin, size_t size, Item* out) {
    const auto from = [&](const auto* values) {
        if constexpr (std::is_integral_v<Item>) {
            vectorised([=] {
                for (size_t i = 0; i < size; ++i) {
                    out[i] = to_key(static_cast<Value>(values[begin + i]));
                }
            });
        } else {
            for (size_t i = 0; i < size; ++i) {
                out[i] = {to_key(static_cast<Value>(values[begin + i])),
                          weight_at<decltype(Item::payload)>(run.weights, begin + i)};
            }
        }
    };
    if (run.values.type() == type_of<Value>) {
        from(run.values.as<Value>());
    } else {
        from(run.values.as<float>());
    }
}

// Sorts the pieces of one part after another.
template <class Value, class Item>
class PartSorter {
  public:
    explicit PartSorter(const std::vector<Run>& runs) : runs_(&runs) {}

    void sort(Span<const Piece> pieces, size_t size, Item* out) {
        // A piece that is sorted and holds half of the part need only be merged with the rest.
        const Piece* const major =
            std::find_if(pieces.begin(), pieces.end(), [&](const Piece& piece) {
                return (*runs_)[piece.source].is_sorted && 2 * piece.size >= size;
            });
        rest_.clear();
        ends_.assign(1, 0);
        for (const Piece& piece : pieces) {
            if (&piece != major) {
                rest_.push_back(&piece);
                ends_.push_back(ends_.back() + piece.size);
            }
        }
        const size_t rest = ends_.back();
        const auto load = [this](size_t first, size_t count, Item* to) {
            load_rest(first, count, to);
        };
        sorter_.sort(load, rest, out + size - rest);
        if (major != pieces.end()) {
            merge_in(*major, out, out + size);
        }
    }

  private:
    void load_rest(size_t first, size_t count, Item* out) const {
        auto index = static_cast<size_t>(std::upper_bound(ends_.begin(), ends_.end(), first) -
                                         ends_.begin()) -
                     1;
        for (const size_t end = first + count; first < end; ++index) {
            const Piece& piece = *rest_[index];
            const size_t size = std::min(end, ends_[index + 1]) - first;
            load_items<Value>((*runs_)[piece.source], piece.begin + first - ends_[index], size,
                              out);
            first += size;
            out += size;
        }
    }

    // The rest stands sorted at the end of the range, where the writing cannot overtake it.
    void merge_in(const Piece& major, Item* out, const Item* end) const {
        std::array<Item, chunk_size> chunk;
        const Item* rest = out + major.size;
        for (size_t done = 0; done < major.size; done += chunk_size) {
            const size_t size = std::min(chunk_size, major.size - done);
            load_items<Value>((*runs_)[major.source], major.begin + done, size, chunk.data());
            // Where the rest is sparse, a branch is rarely mispredicted, and is the quicker.
            const bool is_sparse = 8 * static_cast<size_t>(end - rest) < major.size - done;
            const Item* own = chunk.data();
            const Item* const own_end = own + size;
            while (own < own_end && rest < end) {
                while (is_sparse && own + 1 < own_end && key_of(*own) <= key_of(*rest)) {
                    *out++ = *own++;
                }
                const bool takes_rest = key_of(*rest) < key_of(*own);
                *out++ = *(takes_rest ? rest : own);
                rest += static_cast<size_t>(takes_rest);
                own += static_cast<size_t>(!takes_rest);
            }
            out = std::copy(own, own_end, out);
            if (done % (chunk_size * chunk_size) == 0 && done > 0) {
                Interruptible::poll();
            }
        }
    }

    const std::vector<Run>* runs_;
    Sorter<Item> sorter_;
    std::vector<const Piece*> rest_;
    std::vector<size_t> ends_;
};

template <class Value, class Item>
Buffer<Item> sorted_items(const std::vector<Run>& runs, const PiecesByPart& pieces) {
    Buffer<Item> items(pieces.total());
    over_segments(pieces.starts(), [&](size_t first, size_t end) {
        PartSorter<Value, Item> sorter(runs);
        for (size_t index = first; index < end; ++index) {
            sorter.sort(pieces[index], pieces.size(index), items.data() + pieces.start(index));
        }
    });
    return items;
}

template <class Value>
Run merge_unweighted(const std::vector<Run>& runs) {
    const auto pieces = PiecesByPart::of(runs);
    auto keys = sorted_items<Value, KeyOf<Value>>(runs, pieces);
    const Slices slices(keys.size());
    slices.each([&](size_t, size_t begin, size_t end) {
        vectorised([=, data = keys.data()] {
            for (size_t i = begin; i < end; ++i) {
                const auto value = from_key<Value>(data[i]);
                std::memcpy(data + i, &value, sizeof(value));
            }
        });
    });
    return packed(
        {pieces.segments(), Array(type_of<Value>, std::move(keys).release(), pieces.total()), {}});
}

template <class Value, class Weight>
Run merge_weighted(const std::vector<Run>& runs) {
    using Item = Keyed<KeyOf<Value>, Weight>;
    const auto pieces = PiecesByPart::of(runs);
    const auto items = sorted_items<Value, Item>(runs, pieces);
    std::vector<int64_t> starts{0};
    starts.reserve(pieces.starts().size());
    size_t size = 0;
    for (size_t index = 0; index < pieces.parts().size(); ++index) {
        items[size++] = items[pieces.start(index)];
        for (size_t i = pieces.start(index) + 1; i < pieces.start(index + 1); ++i) {
            if (Item& last = items[size - 1]; items[i].key == last.key) {
                last.payload = plus(last.payload, items[i].payload);
            } else {
                items[size++] = items[i];
            }
        }
        starts.push_back(static_cast<int64_t>(size));
    }
    Run run{Segments::of(pieces.parts(), starts), Array(type_of<Value>, size),
            Array(type_of<Weight>, size)};
    for (size_t i = 0; i < size; ++i) {
        run.values.as<Value>()[i] = from_key<Value>(items[i].key);
        run.weights.as<Weight>()[i] = items[i].payload;
    }
    run.weights = without_idle_errors(run.weights);
    return packed(run);
}

template <class Value>
Run merge_any(const std::vector<Run>& runs) {
    std::vector<Run> plain;
    std::vector<Run> weighted;
    size_t plain_bytes = 0;
    for (const Run& run : runs) {
        plain_bytes += run.weights.exists() ? 0 : run.values.bytes();
    }
    for (const Run& run : runs) {
        // Writing a few weights as repeats is cheaper than giving every other value a weight.
        const size_t room = run.values.bytes() + run.weights.bytes() + plain_bytes;
        if (plain_bytes > 0 && repeats_fit(run, room)) {
            plain.push_back(with_weights_as_repeats(run));
            plain_bytes = room - plain.back().values.bytes();
        } else {
            (run.weights.exists() ? weighted : plain).push_back(run);
        }
    }
    if (weighted.empty()) {
        return merge_unweighted<Value>(plain);
    }
    if (!plain.empty()) {
        weighted.push_back(merge_unweighted<Value>(plain));
    }
    const auto has_fractions = [](const Run& run) { return is_fractional(run.weights); };
    return std::any_of(weighted.begin(), weighted.end(), has_fractions)
               ? merge_weighted<Value, Sum>(weighted)
               : merge_weighted<Value, int64_t>(weighted);
}

}  // namespace

Run merge(const std::vector<Run>& runs) {
    return with_value_type(common_value_type(runs),
                           [&](auto zero) { return merge_any<decltype(zero)>(runs); });
}

Run sort_rows(const Array& parts, const Array& values, const Array& weights) {
    if (!parts.exists()) {
        return merge({{Segments::of({0}, {0, static_cast<int64_t>(values.size())}), values, weights,
                       false}});
    }
    const Ordering ordering = order_by(parts.span<int64_t>());
    return merge({{Segments::of(ordering.keys, ordering.starts), in_order(values, ordering),
                   in_order(weights, ordering), false}});
}

}  // namespace streameval
