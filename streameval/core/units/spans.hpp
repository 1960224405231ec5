// The spans in tagged sentences, and how many of the predicted ones are right.
#pragma once

#include "base/array.hpp"

namespace streameval {

// What a tag's prefix says of its token. BILOU's L is an `end`, and its U a `single`.
enum class Role : int8_t { outside, begin, inside, end, single };

// With `lenient`, every token that is not outside is in a span. The others drop ill-formed spans.
enum class Scheme : uint8_t { lenient, iob1, iob2, ioe1, ioe2, iobes };

struct Tag {
    Role role = Role::outside;
    int32_t type = -1;    // below the number of tags, or -1 if it is outside
    uint64_t digest = 0;  // of its text, and so the same whatever number the tag has
};

struct TaggedSentences {
    Span<const int64_t> starts;
    // A number among `tags` for each token. A token whose truth is negative is taken out.
    Span<const int32_t> truth;
    Span<const int32_t> predicted;
    std::vector<Tag> tags;
    Scheme scheme = Scheme::lenient;
};

struct SpanCounts {
    // For each sentence.
    Array tokens;
    Array right_tokens;
    Array truth_digests;
    // Each sentence has an entry for each type that it has spans of, in ascending order.
    Array starts;
    Array types;
    Array tp;
    Array fp;
    Array fn;
    // If it is not negative, a token that counts has a number past the tags. All else is absent.
    int64_t refused = -1;
};

SpanCounts count_spans(const TaggedSentences& sentences);

}  // namespace streameval
