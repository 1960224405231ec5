#include "units/ranks.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "base/threads.hpp"
#include "base/vectors.hpp"

namespace streameval {
namespace {

// Up to so many graded candidates are each compared with all candidates, which beats a sort.
constexpr size_t most_compared = 128;
// Scores are padded to a multiple of this many, so that the loops over them have no slow tail.
constexpr size_t lanes = 8;

struct Graded {
    int32_t ahead;
    int32_t size;
    double grade;
};

// The results of some consecutive queries.
struct Share {
    int64_t refused = -1;
    std::vector<int32_t> ties_per_query, ahead, sizes, relevant, grades_per_query, counts;
    std::vector<double> gains, grades;
};

// A few items go straight to their places, which are found by counting. That takes no branch, and
// the mispredicted branches of a sort would be a third of a query's time.
template <class Item, class Less>
void sort_few(std::vector<Item>& items, Less less) {
    constexpr size_t few = 16;
    const size_t size = items.size();
    if (size > few) {
        std::sort(items.begin(), items.end(), less);
        return;
    }
    std::array<Item, few> given;
    std::copy_n(items.begin(), size, given.begin());
    std::array<uint8_t, few> places{};
    for (size_t i = 1; i < size; ++i) {
        size_t place = 0;
        for (size_t j = 0; j < i; ++j) {
            const bool is_before = less(given[i], given[j]);
            places[j] = static_cast<uint8_t>(places[j] + static_cast<int>(is_before));
            place += static_cast<size_t>(!is_before);
        }
        places[i] = static_cast<uint8_t>(place);
    }
    for (size_t i = 0; i < size; ++i) {
        items[places[i]] = given[i];
    }
}

// Whole grades are read as integers, since few of them are ever needed as doubles.
template <class Grade, class Score>
class QueryRanker {
  public:
    QueryRanker(const Queries& queries, Share& share) : queries_(queries), share_(share) {}

    // Returns false if it refuses a candidate.
    bool add(size_t query) {
        const auto first = static_cast<size_t>(queries_.starts[query]);
        const size_t size = static_cast<size_t>(queries_.starts[query + 1]) - first;
        const size_t at = std::min(read_grades(first, size), read_scores(first, size));
        if (at < size) {
            share_.refused = static_cast<int64_t>(first + at);
            return false;
        }
        place_graded(size);
        add_ties();
        add_grades(query);
        return true;
    }

  private:
    // Leaves those that are not 0 in `graded_`, with their positions for their ranks. Like
    // `read_scores`, it returns the position of the first bad one, or `size`.
    size_t read_grades(size_t first, size_t size) {
        given_.resize(std::max(given_.size(), size));
        positions_.resize(std::max(positions_.size(), size));
        read(queries_.grades, first, size, given_.data());
        const Grade* const given = given_.data();
        int32_t* const positions = positions_.data();
        size_t count = 0;
        for (size_t i = 0; i < size; ++i) {
            positions[count] = static_cast<int32_t>(i);
            count += static_cast<size_t>(given[i] != 0);
        }
        graded_.resize(count);
        for (size_t i = 0; i < count; ++i) {
            const auto grade = static_cast<double>(given[positions[i]]);
            if (std::isnan(grade) || grade < 0 || grade > std::numeric_limits<float>::max()) {
                return static_cast<size_t>(positions[i]);
            }
            graded_[i] = {positions[i], 1, grade};
        }
        return size;
    }

    size_t read_scores(size_t first, size_t size) {
        if (!queries_.scores.exists()) {
            return size;
        }
        // NaN is neither above nor equal to any score.
        scores_.resize((size + lanes - 1) / lanes * lanes);
        std::fill(scores_.data() + size, scores_.data() + scores_.size(), Score{NAN});
        read(queries_.scores, first, size, scores_.data());
        const Score* const scores = scores_.data();
        return first_where(size, [=](size_t i) { return std::isnan(scores[i]); });
    }

    // Leaves `graded_` in order from the worst rank, and within a tie from the lowest grade, so
    // that the sum of a tie's grades does not depend on the order of the candidates.
    void place_graded(size_t size) {
        if (queries_.scores.exists() && graded_.size() > most_compared) {
            place_by_sorting(size);
        } else if (queries_.scores.exists()) {
            place_by_counting();
        }
        sort_few(graded_, [](const Graded& one, const Graded& other) {
            return one.ahead != other.ahead ? one.ahead > other.ahead : one.grade < other.grade;
        });
    }

    void place_by_sorting(size_t size) {
        sorted_.assign(scores_.data(), scores_.data() + size);
        std::sort(sorted_.begin(), sorted_.end(), std::greater<>());
        for (Graded& one : graded_) {
            const Score own = scores_[static_cast<size_t>(one.ahead)];
            const auto [begin, end] =
                std::equal_range(sorted_.begin(), sorted_.end(), own, std::greater<>());
            one.ahead = static_cast<int32_t>(begin - sorted_.begin());
            one.size = static_cast<int32_t>(end - begin);
        }
    }

    void place_by_counting() {
        vectorised([graded = Span<Graded>(graded_.data(), graded_.size()), scores = scores_.data(),
                    vectors = scores_.size() / lanes] {
            for (Graded& one : graded) {
                const Score own = scores[one.ahead];
                int32_t above = 0;
                int32_t equal = 0;
                for (size_t i = 0; i < vectors * lanes; ++i) {
                    above += static_cast<int32_t>(scores[i] > own);
                    equal += static_cast<int32_t>(scores[i] == own);
                }
                one.ahead = above;
                one.size = equal;
            }
        });
    }

    void add_ties() {
        const size_t earlier = share_.ahead.size();
        for (size_t i = 0; i < graded_.size(); ++i) {
            const Graded& one = graded_[i];
            if (i == 0 || one.ahead != graded_[i - 1].ahead) {
                share_.ahead.push_back(one.ahead);
                share_.sizes.push_back(one.size);
                share_.relevant.push_back(0);
                share_.gains.push_back(0);
            }
            share_.relevant.back() += static_cast<int32_t>(one.grade >= queries_.min_relevance);
            share_.gains.back() += one.grade;
        }
        share_.ties_per_query.push_back(static_cast<int32_t>(share_.ahead.size() - earlier));
    }

    void add_grades(size_t query) {
        grades_.clear();
        for (const Graded& one : graded_) {
            grades_.push_back(one.grade);
        }
        if (queries_.missed_starts.size() > 0) {
            const double* const missed = queries_.missed.begin();
            std::copy_if(missed + queries_.missed_starts[query],
                         missed + queries_.missed_starts[query + 1], std::back_inserter(grades_),
                         [](double grade) { return grade > 0; });
        }
        sort_few(grades_, std::greater<>());
        const size_t earlier = share_.grades.size();
        for (size_t i = 0; i < grades_.size(); ++i) {
            if (i == 0 || grades_[i] != grades_[i - 1]) {
                share_.grades.push_back(grades_[i]);
                share_.counts.push_back(0);
            }
            ++share_.counts.back();
        }
        share_.grades_per_query.push_back(static_cast<int32_t>(share_.grades.size() - earlier));
    }

    const Queries& queries_;
    Share& share_;
    std::vector<Grade> given_;
    std::vector<double> grades_;
    std::vector<Score> scores_, sorted_;
    std::vector<int32_t> positions_;
    std::vector<Graded> graded_;
};

template <class T>
Array joined(const std::vector<Share>& shares, std::vector<T> Share::* column) {
    size_t size = 0;
    for (const Share& share : shares) {
        size += (share.*column).size();
    }
    Array all(type_of<T>, size);
    T* out = all.as<T>();
    for (const Share& share : shares) {
        out = std::copy((share.*column).begin(), (share.*column).end(), out);
    }
    return all;
}

Array starts_of(const Array& sizes) {
    Array starts = Array::zeros<int64_t>(sizes.size() + 1);
    for (size_t i = 0; i < sizes.size(); ++i) {
        starts.as<int64_t>()[i + 1] = starts.as<int64_t>()[i] + sizes.as<int32_t>()[i];
    }
    return starts;
}

template <class Grade, class Score>
void rank_as(const Queries& queries, size_t begin, size_t end, Share& share) {
    QueryRanker<Grade, Score> ranker(queries, share);
    size_t query = begin;
    while (query < end && ranker.add(query)) {
        ++query;
    }
}

template <class Score>
void rank_share(const Queries& queries, size_t begin, size_t end, Share& share) {
    const bool are_whole = queries.grades.type < Type::uint64;
    (are_whole ? rank_as<int64_t, Score> : rank_as<double, Score>)(queries, begin, end, share);
}

}  // namespace

RankedQueries rank_queries(const Queries& queries) {
    const size_t count = queries.starts.size() - 1;
    const Slices slices(count, 1 + static_cast<size_t>(queries.starts[count]) / (count + 1));
    std::vector<Share> shares(slices.count());
    const auto rank = queries.scores.fits_float32() ? rank_share<float> : rank_share<double>;
    slices.each(
        [&](size_t slice, size_t begin, size_t end) { rank(queries, begin, end, shares[slice]); });
    RankedQueries ranked;
    for (const Share& share : shares) {
        if (share.refused >= 0) {
            ranked.refused = share.refused;
            return ranked;
        }
    }
    ranked.tie_starts = starts_of(joined(shares, &Share::ties_per_query));
    ranked.ahead = joined(shares, &Share::ahead);
    ranked.sizes = joined(shares, &Share::sizes);
    ranked.relevant = joined(shares, &Share::relevant);
    ranked.gains = joined(shares, &Share::gains);
    ranked.grade_starts = starts_of(joined(shares, &Share::grades_per_query));
    ranked.grades = joined(shares, &Share::grades);
    ranked.counts = joined(shares, &Share::counts);
    return ranked;
}

}  // namespace streameval
