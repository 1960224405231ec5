#include "rows/batch.hpp"

#include "scores/sort.hpp"

namespace streameval {
namespace {

void copy_column(const Array& to, size_t place, const Array& from, size_t begin, size_t size) {
    if (to.type() == from.type() && to.exists()) {
        std::memmove(to.address(place), from.address(begin), size * size_of(to.type()));
    } else if (from.type() == Type::float32) {
        std::copy_n(from.as<float>() + begin, size, to.as<double>() + place);
    } else if (from.type() == Type::float64) {
        std::transform(from.as<double>() + begin, from.as<double>() + begin + size,
                       to.as<float>() + place,
                       [](double score) { return static_cast<float>(score); });
    } else if (from.type() == Type::int64) {
        std::transform(from.as<int64_t>() + begin, from.as<int64_t>() + begin + size,
                       to.as<double>() + place,
                       [](int64_t weight) { return static_cast<double>(weight); });
    } else if (to.type() == Type::int64) {  // rows that had no weights
        std::fill_n(to.as<int64_t>() + place, size, 1);
    } else if (to.exists()) {
        std::fill_n(to.as<double>() + place, size, 1);
    }
}

bool survive_as_float32(const Array& scores) {
    // A double past the largest float becomes infinity, since both are IEEE 754 numbers.
    static_assert(std::numeric_limits<float>::is_iec559);
    const auto changes = [wide = scores.as<double>()](size_t i) {
        return static_cast<float>(wide[i]) != wide[i];
    };
    return scores.type() != Type::float64 || first_where(scores.size(), changes) == scores.size();
}

template <class Size>
void gather(const Array& to, const Array& from, const std::vector<size_t>& order, Size row_bytes) {
    char* out = to.as<char>();
    const char* const rows = from.as<char>();
    for (const size_t row : order) {
        std::memcpy(out, rows + row * row_bytes, row_bytes);
        out += row_bytes;
    }
}

std::shared_ptr<Storage> in_order(const Storage& from, const std::vector<size_t>& order) {
    auto to = std::make_shared<Storage>(from.format, order.size());
    for (const auto column :
         {&Storage::truth, &Storage::output, &Storage::weights, &Storage::groups}) {
        const auto of_size = [&](auto size) { gather((*to).*column, from.*column, order, size); };
        // A copy of a size that the compiler knows is one instruction, and not a call.
        switch (const size_t row_bytes = (from.*column).bytes() / from.capacity) {
            case 0:
                break;
            case 1:
                of_size(std::integral_constant<size_t, 1>());
                break;
            case 4:
                of_size(std::integral_constant<size_t, 4>());
                break;
            default:
                of_size(row_bytes);
        }
    }
    return to;
}

}  // namespace

Storage::Storage(const Format& of_rows, size_t rows) : format(of_rows), capacity(rows) {
    // One allocation, which malloc hands out again for the next stage where it would return several
    // to the system. The columns of wider types come first, so that each is aligned.
    const Array bytes(Type::int8, checked_product(rows, format.row_bytes()));
    size_t taken = 0;
    const auto next = [&](Type type, size_t width) {
        const size_t first = std::exchange(taken, taken + rows * width * size_of(type));
        return type == Type::none ? Array() : bytes.viewed(type, first, rows * width);
    };
    weights = next(format.weights, 1);
    output = next(format.output, format.width);
    groups = next(format.has_groups ? Type::int32 : Type::none, 1);
    truth = next(format.truth(), format.truth_width());
}

void Storage::copy(size_t to, const Storage& from, size_t begin, size_t end) const {
    const auto copy_rows = [&](const Array& own, const Array& other, size_t width) {
        copy_column(own, to * width, other, begin * width, (end - begin) * width);
    };
    copy_rows(truth, from.truth, format.truth_width());
    copy_rows(output, from.output, format.width);
    copy_rows(weights, from.weights, 1);
    copy_rows(groups, from.groups, 1);
}

std::vector<Stretch> Batch::stretches() const {
    if (size() == 0 || storage->stretches.empty()) {
        return {};
    }
    const auto after = [&](size_t row) {
        return std::partition_point(storage->stretches.begin(), storage->stretches.end(),
                                    [=](const Stretch& stretch) { return stretch.begin <= row; });
    };
    std::vector<Stretch> own(after(begin) - 1, after(end - 1));
    for (Stretch& stretch : own) {
        stretch.begin = std::max(stretch.begin, begin) - begin;
    }
    return own;
}

Batch join(const std::vector<Batch>& batches) {
    Format format;
    size_t size = 0;
    uint32_t highest_class = 0;
    for (const Batch& batch : batches) {
        highest_class = std::max(highest_class, batch.highest_class);
        if (batch.size() > 0) {
            Format own = batch.format();
            if (own.output == Type::float64 && survive_as_float32(batch.output())) {
                own.output = Type::float32;
            }
            if (size > 0) {
                own.output = format.output = std::max(format.output, own.output);
                require(own == format, "the batches differ in their format");
            }
            format = own;
            size += batch.size();
        }
    }
    if (size == 0) {
        return {};
    }
    auto storage = std::make_shared<Storage>(format, size);
    for (const Batch& batch : batches) {
        if (batch.size() > 0) {
            storage->copy(storage->filled, *batch.storage, batch.begin, batch.end);
            storage->filled += batch.size();
        }
    }
    return {std::move(storage), 0, size, highest_class};
}

Batch compacted(const Batch& batch) {
    return batch.size() > 0 && batch.size() * 8 >= batch.storage->capacity * 7 ? batch
                                                                               : join({batch});
}

std::vector<std::pair<int64_t, Batch>> by_step(const Batch& batch) {
    const std::vector<Stretch> stretches = batch.stretches();
    std::vector<int64_t> steps(stretches.size());
    std::transform(stretches.begin(), stretches.end(), steps.begin(),
                   [](const Stretch& one) { return one.step; });
    const Ordering ordering = order_by<int64_t>({steps.data(), steps.size()});
    std::vector<std::pair<int64_t, Batch>> each;
    std::vector<size_t> order;  // rows that came in the order of time stay where they are
    order.reserve(ordering.order.exists() ? batch.size() : 0);
    for (size_t index = 0, end = 0; index < ordering.keys.size(); ++index) {
        const size_t begin = end;
        for (auto place = ordering.starts[index]; place < ordering.starts[index + 1]; ++place) {
            const size_t own = ordering.row(static_cast<size_t>(place));
            const size_t stop =
                own + 1 < stretches.size() ? stretches[own + 1].begin : batch.size();
            end += stop - stretches[own].begin;
            for (size_t row = stretches[own].begin; ordering.order.exists() && row < stop; ++row) {
                order.push_back(batch.begin + row);
            }
        }
        each.emplace_back(ordering.keys[index], batch.slice(begin, end));
    }
    if (ordering.order.exists()) {
        const auto storage = in_order(*batch.storage, order);
        for (auto& [step, rows] : each) {
            rows = {storage, rows.begin - batch.begin, rows.end - batch.begin, batch.highest_class};
        }
    }
    return each;
}

Array narrowest(const Array& scores) {
    if (scores.type() != Type::float64 || !survive_as_float32(scores)) {
        return scores;
    }
    Array narrow(Type::float32, scores.size());
    copy_column(narrow, 0, scores, 0, scores.size());
    return narrow;
}

}  // namespace streameval
