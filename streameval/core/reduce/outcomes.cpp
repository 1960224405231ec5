#include "reduce/outcomes.hpp"

#include <array>

#include "reduce/counts.hpp"
#include "scores/forms.hpp"
#include "scores/merge.hpp"

namespace streameval {
namespace {

constexpr int64_t row_of(Extra extra) { return static_cast<int64_t>(extra); }

class Parts {
  public:
    Parts(const Array& numbers, size_t groups, size_t width)
        : numbers_(&numbers),
          width_(width),
          size_(numbers.exists() ? numbers.size() : checked_product(groups, width)) {}

    [[nodiscard]] size_t size() const { return size_; }

    [[nodiscard]] size_t find(size_t owner, int64_t id) const {
        size_t part = owner * width_ + static_cast<size_t>(id);
        if (const auto numbers = numbers_->span<int64_t>(); numbers_->exists()) {
            part = static_cast<size_t>(
                std::lower_bound(numbers.begin(), numbers.end(), static_cast<int64_t>(part)) -
                numbers.begin());
        }
        require(part < size_, "a count belongs to no class");
        return part;
    }

    [[nodiscard]] size_t group_of(size_t part) const {
        return (numbers_->exists() ? static_cast<size_t>(numbers_->as<int64_t>()[part]) : part) /
               width_;
    }

  private:
    const Array* numbers_;
    size_t width_;
    size_t size_;
};

template <class Weight>
struct Group {
    Weight total{};
    bool weighted = false;
    bool fractional = false;
    bool out_of_range = false;
};

template <class Weight>
Outcomes add_up(const Table& table, const Parts& parts, size_t group_count, bool exclusive) {
    const size_t size = parts.size();
    const Array amounts = Array::zeros<Weight>(checked_product(5, size));
    const Array flags = Array::zeros<bool>(3 * size);
    const auto nth = [=](const Array& all, size_t n) {
        return all.slice(n * size, (n + 1) * size);
    };
    const Outcomes out{nth(amounts, 0), nth(amounts, 1), nth(amounts, 2), nth(amounts, 3),
                       nth(amounts, 4), nth(flags, 0),   nth(flags, 1),   nth(flags, 2)};
    const std::array<Weight*, 4> by_outcome{out.tn.as<Weight>(), out.fp.as<Weight>(),
                                            out.fn.as<Weight>(), out.tp.as<Weight>()};
    const auto [tn, fp, fn, tp] = by_outcome;
    auto* const missed = out.missed.as<Weight>();
    std::vector<Group<Weight>> groups(group_count);
    for (size_t entry = 0; entry < table.rows.size(); ++entry) {
        const auto owner = static_cast<size_t>(table.groups.as<int64_t>()[entry]);
        const int64_t row = table.rows.as<int64_t>()[entry];
        const int64_t column = table.columns.as<int64_t>()[entry];
        const Weight weight = table.weights.as<Weight>()[entry];
        const auto add_to = [=](Weight& sum) { sum = plus(sum, weight); };
        Group<Weight>& group = groups.at(owner);
        if (row >= row_of(Extra::missed)) {
            add_to(group.total);
        }
        if (row == row_of(Extra::missed)) {
            add_to(missed[parts.find(owner, column)]);
        } else if (row >= 0 && !exclusive) {
            add_to(by_outcome.at(static_cast<size_t>(column))[parts.find(owner, row)]);
        } else if (row >= 0) {
            add_to((row == column ? tp : fn)[parts.find(owner, row)]);
            if (row != column) {
                add_to(fp[parts.find(owner, column)]);
            }
        } else if (weight > 0) {
            group.weighted |= row == row_of(Extra::weighted);
            group.fractional |= row == row_of(Extra::fractional);
            if (row == row_of(Extra::out_of_range)) {
                (exclusive ? group.out_of_range
                           : out.out_of_range.as<bool>()[parts.find(owner, column)]) = true;
            }
        }
    }
    for (size_t part = 0; part < size; ++part) {
        const Group<Weight>& group = groups.at(parts.group_of(part));
        fn[part] = plus(fn[part], missed[part]);
        tn[part] =
            exclusive ? minus(minus(minus(group.total, tp[part]), fn[part]), fp[part]) : tn[part];
        out.weighted.as<bool>()[part] = group.weighted;
        out.fractional.as<bool>()[part] = group.fractional;
        out.out_of_range.as<bool>()[part] |= group.out_of_range;
    }
    return out;
}

}  // namespace

Table table_of(const Run& counts) {
    require(counts.values.type() == Type::int64 || counts.values.size() == 0,
            "counts must be integers");
    const Run run = counts.weights.exists() ? counts : distinct(counts);
    const size_t size = run.values.size();
    const Array places(Type::int64, 3 * size);
    Table table{places.slice(0, size), places.slice(size, 2 * size),
                places.slice(2 * size, 3 * size), run.weights};
    bool has_fractions = false;
    for (size_t segment = 0; segment < run.segments.count(); ++segment) {
        for (size_t i = run.segments.begin(segment); i < run.segments.end(segment); ++i) {
            const int64_t code = run.values.as<int64_t>()[i];
            table.groups.as<int64_t>()[i] = run.segments.part(segment);
            table.rows.as<int64_t>()[i] = code >> 32;
            table.columns.as<int64_t>()[i] = code & 0xFFFFFFFF;
            has_fractions |= code >> 32 == row_of(Extra::fractional);
        }
    }
    if (const Type type = has_fractions ? Type::float64 : Type::int64;
        type != run.weights.type() || !run.weights.owner()) {
        table.weights = Array(type, size);
        for (size_t i = 0; i < size; ++i) {
            if (has_fractions) {
                table.weights.as<double>()[i] = weight_at<Sum>(run.weights, i).value;
            } else if (is_fractional(run.weights)) {
                table.weights.as<int64_t>()[i] = to_whole(weight_at<Sum>(run.weights, i));
            } else {
                table.weights.as<int64_t>()[i] = run.weights.as<int64_t>()[i];
            }
        }
    }
    return table;
}

Array classes_of(const Table& table, int64_t width) {
    std::vector<int64_t> numbers;
    numbers.reserve(2 * table.rows.size());
    for (size_t entry = 0; entry < table.rows.size(); ++entry) {
        const auto first =
            static_cast<int64_t>(table.groups.as<uint64_t>()[entry] * static_cast<uint64_t>(width));
        const int64_t row = table.rows.as<int64_t>()[entry];
        if (row >= row_of(Extra::missed)) {
            numbers.push_back(plus(first, table.columns.as<int64_t>()[entry]));
        }
        if (row >= 0) {
            numbers.push_back(plus(first, row));
        }
    }
    const Run run = sort_rows({}, Array::copy_of(numbers), {});
    return numbers.empty() ? Array::copy_of(numbers)
                           : (run.weights.exists() ? run : distinct(run)).values;
}

Outcomes outcomes_of(const Table& table, const Array& numbers, size_t groups, size_t width,
                     bool exclusive) {
    require(width > 0 || numbers.size() == 0, "there are no classes");
    const Array all;
    const Parts parts(
        numbers.size() / std::max<size_t>(1, groups) == width && width > 0 ? all : numbers, groups,
        width);
    return table.weights.type() == Type::int64 ? add_up<int64_t>(table, parts, groups, exclusive)
                                               : add_up<double>(table, parts, groups, exclusive);
}

Array weighted_means(Span<const double> values, Span<const double> weights, size_t parts,
                     Span<const int64_t> starts, bool nan_is_zero) {
    require(starts.size() > 0 && starts[0] >= 0 && std::is_sorted(starts.begin(), starts.end()) &&
                static_cast<size_t>(starts[starts.size() - 1]) <= parts,
            "the ranges do not ascend");
    require(parts > 0 && values.size() % parts == 0 &&
                (weights.size() == parts || weights.size() == values.size()),
            "the values do not match their weights");
    Array means(Type::float64, checked_product(values.size() / parts, starts.size()));
    auto* out = means.as<double>();
    for (const double* row = values.begin(); row < values.end(); row += parts) {
        const double* const own =
            weights.begin() + (weights.size() == parts ? 0 : row - values.begin());
        for (size_t range = 0; range < starts.size(); ++range) {
            const size_t end =
                range + 1 < starts.size() ? static_cast<size_t>(starts[range + 1]) : parts;
            Sum total{};
            Sum weight{};
            const auto add = [](Sum& sum, double term) {
                const Sum rough = Sum::of(sum.value, term);
                sum = {rough.value, sum.error + rough.error};
            };
            for (auto part = static_cast<size_t>(starts[range]); part < end; ++part) {
                const bool is_defined = !std::isnan(row[part]);
                add(total, is_defined ? row[part] * own[part] : 0);
                add(weight, is_defined || nan_is_zero ? own[part] : 0);
            }
            *out++ = (total.value + total.error) / (weight.value + weight.error);
        }
    }
    return means;
}

}  // namespace streameval
