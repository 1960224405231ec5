#include "units/ranks.hpp"

#include <limits>

#include "base/threads.hpp"
#include "base/vectors.hpp"

namespace streameval {
namespace {

// Up to so many graded candidates are each compared with all candidates, which beats a sort.
constexpr size_t most_compared = 128;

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

template <class Score>
class QueryRanker {
  public:
    QueryRanker(const Queries& queries, Share& share) : queries_(queries), share_(share) {}

    // Returns false if it refuses a candidate.
    bool add(size_t query) {
        const auto first = static_cast<size_t>(queries_.starts[query]);
        const size_t size = static_cast<size_t>(queries_.starts[query + 1]) - first;
        if (const size_t at = read_candidates(first, size); at < size) {
            share_.refused = static_cast<int64_t>(first + at);
            return false;
        }
        place_graded(size);
        add_ties();
        add_grades(query);
        return true;
    }

  private:
    // Returns the position of the first bad candidate, or `size`.
    size_t read_candidates(size_t first, size_t size) {
        grades_.resize(size);
        read(queries_.grades, first, size, grades_.data());
        const double* const grades = grades_.data();
        const size_t bad_grade = first_where(size, [=](size_t i) {
            return !(grades[i] >= 0) | (grades[i] > std::numeric_limits<float>::max());
        });
        if (!queries_.scores.exists()) {
            return bad_grade;
        }
        scores_.resize(size);
        read(queries_.scores, first, size, scores_.data());
        const Score* const scores = scores_.data();
        return first_where(bad_grade, [=](size_t i) { return scores[i] != scores[i]; });
    }

    // Leaves `graded_` in order from the worst rank, and within a tie from the lowest grade, so
    // that the sum of a tie's grades does not depend on the order of the candidates.
    void place_graded(size_t size) {
        positions_.resize(size + 1);
        size_t count = 0;
        for (size_t i = 0; i < size; ++i) {
            positions_[count] = static_cast<int32_t>(i);
            count += static_cast<size_t>(grades_[i] > 0);
        }
        if (queries_.scores.exists() && count > most_compared) {
            sorted_ = scores_;
            std::sort(sorted_.begin(), sorted_.end(), std::greater<>());
        }
        graded_.resize(count);
        for (size_t i = 0; i < count; ++i) {
            const int32_t at = positions_[i];
            graded_[i] = queries_.scores.exists() ? tie_of(static_cast<size_t>(at), count)
                                                  : Graded{at, 1, 0};
            graded_[i].grade = grades_[static_cast<size_t>(at)];
        }
        std::sort(graded_.begin(), graded_.end(), [](const Graded& one, const Graded& other) {
            return one.ahead != other.ahead ? one.ahead > other.ahead : one.grade < other.grade;
        });
    }

    [[nodiscard]] Graded tie_of(size_t at, size_t graded) const {
        const Score own = scores_[at];
        if (graded > most_compared) {
            const auto [begin, end] =
                std::equal_range(sorted_.begin(), sorted_.end(), own, std::greater<>());
            return {static_cast<int32_t>(begin - sorted_.begin()),
                    static_cast<int32_t>(end - begin), 0};
        }
        return vectorised([own, scores = scores_.data(), size = scores_.size()] {
            int32_t above = 0;
            int32_t equal = 0;
            for (size_t i = 0; i < size; ++i) {
                above += static_cast<int32_t>(scores[i] > own);
                equal += static_cast<int32_t>(scores[i] == own);
            }
            return Graded{above, equal, 0};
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
        std::sort(grades_.begin(), grades_.end(), std::greater<>());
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

template <class Score>
void rank_share(const Queries& queries, size_t begin, size_t end, Share& share) {
    QueryRanker<Score> ranker(queries, share);
    for (size_t query = begin; query < end && ranker.add(query); ++query) {
    }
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
