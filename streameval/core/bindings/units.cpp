// The records of queries, sentences and images, and the inner loops of `Ranking` and `Mean`.
#include "bindings/arrays.hpp"

#include "units/moments.hpp"
#include "units/ranks.hpp"
#include "units/records.hpp"

namespace streameval {
namespace {

// Of a tuple of the starts or None, the items, and the width.
RecordColumn record_column(Borrowed& borrowed, const nb::tuple& column) {
    require(column.size() == 3 && PyArray_Check(column[1].ptr()) != 0, "a column was expected");
    const bool are_bytes = PyArray_ITEMSIZE(reinterpret_cast<PyArrayObject*>(column[1].ptr())) == 1;
    const RecordColumn found{
        column[0].is_none() ? Array() : borrowed.integers(column[0]),
        are_bytes ? borrowed.as(column[1], Type::int8) : borrowed.values(column[1]),
        nb::cast<size_t>(column[2])};
    require(found.items.type() != Type::int64, "the items must be floats or bytes");
    return found;
}

// Of a flat array of real numbers, which is read where it lies.
Column numbers_of(nb::handle array, size_t size) {
    require(PyArray_Check(array.ptr()) != 0, "an array was expected");
    auto* const own = reinterpret_cast<PyArrayObject*>(array.ptr());
    const Type type = type_of_dtype(PyArray_DESCR(own));
    require(PyArray_NDIM(own) == 1 && static_cast<size_t>(PyArray_DIM(own, 0)) == size &&
                type != Type::none && type < Type::sum,
            "a number for each candidate was expected");
    return {PyArray_BYTES(own), type, PyArray_STRIDE(own, 0)};
}

nb::object ranked(nb::handle starts, nb::handle grades, nb::handle scores, nb::handle missed_starts,
                  nb::handle missed, double min_relevance) {
    Borrowed borrowed;
    const size_t size = nb::len(grades);
    Queries queries{borrowed.starts(starts, size),
                    numbers_of(grades, size),
                    scores.is_none() ? Column() : numbers_of(scores, size),
                    {},
                    {},
                    min_relevance};
    if (!missed.is_none()) {
        queries.missed = borrowed.as(missed, Type::float64).span<double>();
        queries.missed_starts = borrowed.starts(missed_starts, queries.missed.size());
        require(queries.missed_starts.size() == queries.starts.size(), "the queries must agree");
    }
    const RankedQueries found = run_job(size, [&] { return rank_queries(queries); });
    if (found.refused >= 0) {
        return nb::int_(found.refused);
    }
    return nb::make_tuple(to_numpy(found.tie_starts), to_numpy(found.ahead), to_numpy(found.sizes),
                          to_numpy(found.relevant), to_numpy(found.gains),
                          to_numpy(found.grade_starts), to_numpy(found.grades),
                          to_numpy(found.counts));
}

nb::object summed(nb::handle starts, nb::handle values, nb::handle weights, int power) {
    Borrowed borrowed;
    const Array own = borrowed.values(values);
    const GroupedValues rows{borrowed.starts(starts, own.size()), own,
                             borrowed.weights(weights, own.size())};
    require(own.type() != Type::int64 && power >= 0 && power <= 2,
            "floats and a power up to 2 were expected");
    const ExactSums sums = run_job(own.size(), [&] { return exact_sums(rows, power); });
    return nb::make_tuple(to_numpy(sums.bytes), to_numpy(sums.starts), to_numpy(sums.exponents));
}

}  // namespace

void bind_units(nb::module_& module) {
    module.def("digests", [](size_t records, const nb::tuple& columns) {
        Borrowed borrowed;
        std::vector<RecordColumn> all;
        for (const nb::handle column : columns) {
            all.push_back(record_column(borrowed, nb::cast<nb::tuple>(column)));
        }
        const auto [first, second] =
            run_job(borrowed.size(), [&] { return digests(records, all); });
        return nb::make_tuple(to_numpy(first), to_numpy(second));
    });
    module.def("take_records", [](const nb::tuple& column, nb::handle indices) {
        Borrowed borrowed;
        const RecordColumn own = record_column(borrowed, column);
        const Array wanted = borrowed.integers(indices);
        return to_numpy(run_job(borrowed.size(), [&] { return take_records(own, wanted); }));
    });
    module.def("rank_queries", &ranked, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
               nb::arg().none(), nb::arg());
    module.def("exact_sums", &summed, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace streameval
