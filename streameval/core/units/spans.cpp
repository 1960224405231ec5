#include "units/spans.hpp"

#include <array>
#include <utility>

namespace streameval {
namespace {

constexpr size_t roles = 5;

// The rules of a scheme, each about two neighbouring tokens.
struct Neighbours {
    Role first;
    Role second;
    bool have_one_type;

    [[nodiscard]] bool continues() const {
        return have_one_type && (first == Role::begin || first == Role::inside) &&
               (second == Role::inside || second == Role::end);
    }

    // Whether the second token starts a span, if it continues none.
    [[nodiscard]] bool opens(Scheme scheme) const {
        switch (scheme) {
            case Scheme::iob1:  // B only parts two spans of one type
                return second == Role::inside || (second == Role::begin && have_one_type);
            case Scheme::ioe1:  // and so does E
                return second == Role::inside ||
                       (first == Role::end && second == Role::end && have_one_type);
            case Scheme::iob2:
            case Scheme::iobes:
                return second == Role::begin || second == Role::single;
            default:
                return second != Role::outside;
        }
    }

    // Whether a span whose last token is the first of these is well formed.
    [[nodiscard]] bool closes(Scheme scheme) const {
        switch (scheme) {
            case Scheme::iob1:
                return first != Role::begin || second != Role::begin || have_one_type;
            case Scheme::ioe1:
                return first != Role::end || have_one_type;
            case Scheme::ioe2:
            case Scheme::iobes:
                return first == Role::end || first == Role::single;
            default:
                return true;
        }
    }
};

// What each pair of neighbours does, as a table that serves every scheme alike.
class Transitions {
  public:
    struct Step {
        bool continues;
        bool opens;
        bool closes;
    };

    explicit Transitions(Scheme scheme) {
        for (size_t index = 0; index < steps_.size(); ++index) {
            const Neighbours pair{static_cast<Role>(index / 2 / roles),
                                  static_cast<Role>(index / 2 % roles), index % 2 == 1};
            steps_[index] = {pair.continues(), pair.opens(scheme), pair.closes(scheme)};
        }
    }

    [[nodiscard]] Step between(const Tag& first, const Tag& second) const {
        const size_t pair =
            static_cast<size_t>(first.role) * roles + static_cast<size_t>(second.role);
        return steps_[2 * pair + static_cast<size_t>(first.type == second.type)];
    }

  private:
    std::array<Step, 2 * roles * roles> steps_{};
};

struct FoundSpan {
    int32_t start;
    int32_t type;
};

// Follows the tags of one side of a sentence.
class SpanFinder {
  public:
    // Takes the token at `place`, and says whether a span ends before it. That is then `ended`.
    bool next(const Transitions& transitions, const Tag& tag, int32_t place) {
        const auto step = transitions.between(last_, tag);
        const bool goes_on = is_open_ && step.continues;
        const bool ends = is_open_ && !goes_on && step.closes;
        ended_ = {start_, last_.type};
        start_ = goes_on ? start_ : place;
        is_open_ = goes_on || step.opens;
        last_ = tag;
        return ends;
    }

    [[nodiscard]] FoundSpan ended() const { return ended_; }

  private:
    Tag last_;
    FoundSpan ended_{};
    int32_t start_ = 0;
    bool is_open_ = false;
};

class SpanCounter {
  public:
    explicit SpanCounter(const TaggedSentences& given)
        : given_(&given), transitions_(given.scheme), of_type_(given.tags.size()) {}

    SpanCounts run() {
        const size_t sentences = given_->starts.size() - 1;
        counts_.tokens = Array(Type::int32, sentences);
        counts_.right_tokens = Array(Type::int32, sentences);
        counts_.truth_digests = Array(Type::int64, sentences);
        counts_.starts = Array::zeros<int64_t>(sentences + 1);
        for (size_t sentence = 0; sentence < sentences && counts_.refused < 0; ++sentence) {
            read(sentence);
            add_entries();
            counts_.starts.as<int64_t>()[sentence + 1] = static_cast<int64_t>(types_.size());
        }
        counts_.types = Array::copy_of(types_);
        counts_.tp = Array::copy_of(outcomes_[tp]);
        counts_.fp = Array::copy_of(outcomes_[fp]);
        counts_.fn = Array::copy_of(outcomes_[fn]);
        return counts_;
    }

  private:
    enum Outcome : uint8_t { tp, fp, fn };

    struct Judged {
        int32_t type;
        Outcome outcome;
    };

    // Counts the sentence's tokens, and lists its spans in `judged_`.
    void read(size_t sentence) {
        const auto begin = static_cast<size_t>(given_->starts[sentence]);
        const auto end = static_cast<size_t>(given_->starts[sentence + 1]);
        if (judged_.size() < 2 * (end - begin + 1)) {
            judged_ = Buffer<Judged>(4 * (end - begin + 1));
        }
        SpanFinder truth;
        SpanFinder predicted;
        int32_t tokens = 0;
        int32_t right = 0;
        uint64_t digest = 0;
        size_t spans = 0;
        bool was_outside = true;
        const auto step = [&, judged = judged_.data()](const Tag& own, const Tag& guess) {
            const bool true_ends = truth.next(transitions_, own, tokens);
            const bool predicted_ends = predicted.next(transitions_, guess, tokens);
            const FoundSpan one = truth.ended();
            const FoundSpan other = predicted.ended();
            const bool match =
                true_ends && predicted_ends && one.start == other.start && one.type == other.type;
            // Each is written in any case, and kept only by moving past it.
            judged[spans] = {one.type, match ? tp : fn};
            spans += static_cast<size_t>(true_ends);
            judged[spans] = {other.type, fp};
            spans += static_cast<size_t>(predicted_ends && !match);
        };
        const auto& tags = given_->tags;
        for (size_t token = begin; token < end; ++token) {
            const int32_t own = given_->truth[token];
            const int32_t guess = given_->predicted[token];
            if (own < 0) {
                continue;
            }
            if (std::max(static_cast<uint32_t>(own), static_cast<uint32_t>(guess)) >= tags.size()) {
                counts_.refused = static_cast<int64_t>(token);
                break;
            }
            const Tag& tag = tags[static_cast<size_t>(own)];
            const Tag& guessed = tags[static_cast<size_t>(guess)];
            // Among entities, most tokens are outside and follow others that are.
            const bool is_outside = (tag.type & guessed.type) < 0;
            if (!is_outside || !was_outside) {
                step(tag, guessed);
            }
            was_outside = is_outside;
            digest = (digest ^ digest >> 29 ^ tag.digest) * 0x9e3779b97f4a7c15;
            right += static_cast<int32_t>(own == guess);
            ++tokens;
        }
        step({}, {});
        spans_ = spans;
        counts_.tokens.as<int32_t>()[sentence] = tokens;
        counts_.right_tokens.as<int32_t>()[sentence] = right;
        counts_.truth_digests.as<int64_t>()[sentence] = bit_cast<int64_t>(digest);
    }

    // Adds up the listed spans by type.
    void add_entries() {
        const auto first = static_cast<std::ptrdiff_t>(types_.size());
        for (size_t index = 0; index < spans_; ++index) {
            auto& own = of_type_[static_cast<size_t>(judged_[index].type)];
            if (own[tp] + own[fp] + own[fn] == 0) {
                types_.push_back(judged_[index].type);
            }
            ++own[judged_[index].outcome];
        }
        std::sort(types_.begin() + first, types_.end());
        for (auto type = types_.begin() + first; type != types_.end(); ++type) {
            for (const Outcome outcome : {tp, fp, fn}) {
                int64_t& count = of_type_[static_cast<size_t>(*type)][outcome];
                outcomes_[outcome].push_back(static_cast<int32_t>(std::exchange(count, 0)));
            }
        }
    }

    const TaggedSentences* given_;
    Transitions transitions_;
    Buffer<Judged> judged_;
    size_t spans_ = 0;
    std::vector<std::array<int64_t, 3>> of_type_;  // all zero between sentences
    std::vector<int32_t> types_;
    std::array<std::vector<int32_t>, 3> outcomes_;
    SpanCounts counts_;
};

}  // namespace

SpanCounts count_spans(const TaggedSentences& sentences) { return SpanCounter(sentences).run(); }

}  // namespace streameval
