// Universal functions of NumPy, through which nearly every rate is computed. Unlike NumPy's own
// division, they take 0/0 for NaN in silence, which spares each call an `errstate`.
#include "bindings/python.hpp"

#include <numpy/ufuncobject.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>
#include <utility>

#include "base/threads.hpp"

namespace streameval {
namespace {

template <class Number>
double real_at(const char* place) {
    Number number;
    std::memcpy(&number, place, sizeof(number));
    return static_cast<double>(number);
}

double ratio(double numerator, double denominator) { return numerator / denominator; }

double share(double part, double rest) { return part / (part + rest); }

// It is here, and not among the formulas, since loops read it at every step, where each of NumPy's
// five calls for it would take longer than the update.
double fbeta(double tp, double fp, double fn, double beta) {
    return share((1 + beta * beta) * tp, beta * beta * fn + fp);
}

template <auto Formula, class... Numbers, size_t... Index>
void apply(char** arrays, size_t begin, size_t end, const npy_intp* strides,
           std::index_sequence<Index...> /*unused*/) {
    constexpr size_t result = sizeof...(Numbers);
    const std::array<char*, result + 1> starts{arrays[Index]..., arrays[result]};
    const std::array<npy_intp, result + 1> steps{strides[Index]..., strides[result]};
    for (auto i = static_cast<npy_intp>(begin); i < static_cast<npy_intp>(end); ++i) {
        const double value = Formula(real_at<Numbers>(starts[Index] + i * steps[Index])...);
        std::memcpy(starts[result] + i * steps[result], &value, sizeof(value));
    }
}

template <auto Formula, class... Numbers>
void loop(char** arrays, const npy_intp* size, const npy_intp* strides, void* /*unused*/) {
    const auto apply_to = [=](size_t /*slice*/, size_t begin, size_t end) {
        apply<Formula, Numbers...>(arrays, begin, end, strides,
                                   std::index_sequence_for<Numbers...>());
    };
    try {
        Slices(static_cast<size_t>(*size)).each(apply_to);
    } catch (const std::bad_alloc&) {  // no exception can pass through NumPy
        apply_to(0, 0, static_cast<size_t>(*size));
    }
    if (constexpr int flags = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW;
        std::fetestexcept(flags) != 0) {
        std::feclearexcept(flags);
    }
}

template <class Number>
using Real = double;

// It has a loop for these types of its arguments, and one for doubles.
template <auto Formula, class... Numbers>
void define(nb::module_& module, const char* name) {
    constexpr size_t arguments = sizeof...(Numbers);
    static std::array<PyUFuncGenericFunction, 2> loops{loop<Formula, Numbers...>,
                                                       loop<Formula, Real<Numbers>...>};
    static std::array<char, 2 * (arguments + 1)> types{
        (std::is_integral_v<Numbers> ? NPY_INT64 : NPY_FLOAT64)...};
    std::fill(types.begin() + arguments, types.end(), NPY_FLOAT64);
    static std::array<void*, 2> unused{};
    module.attr(name) =
        checked(PyUFunc_FromFuncAndData(loops.data(), unused.data(), types.data(), 2, arguments, 1,
                                        PyUFunc_None, name, nullptr, 0));
}

}  // namespace

void bind_quotients(nb::module_& module) {
    if (PyUFunc_ImportUFuncAPI() != 0) {
        throw nb::python_error();
    }
    define<ratio, int64_t, int64_t>(module, "ratio");
    define<share, int64_t, int64_t>(module, "share");
    define<fbeta, int64_t, int64_t, int64_t, double>(module, "fbeta");
}

}  // namespace streameval
