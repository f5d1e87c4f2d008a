// An array of numbers in one of several encodings, most of which hold further arrays. A number is its bits: an integer
// of 1, 2, 4 or 8 bytes, whose sums wrap.
#ifndef TF_OPS_CORE_FORMAT_NUMBERS_H_
#define TF_OPS_CORE_FORMAT_NUMBERS_H_

#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "tf_ops/core/format/encoding.h"
#include "tf_ops/core/format/packed_ints.h"

namespace parcel::encoding {

// What the writer may choose from, besides plain and constant.
inline constexpr Encodings kForFloats =
    Only(Encoding::kRuns) | Only(Encoding::kDictionary) | Only(Encoding::kDecimal) | Only(Encoding::kPatched);
inline constexpr Encodings kForCodes = Only(Encoding::kPacked) | Only(Encoding::kRuns) | Only(Encoding::kPatched);
inline constexpr Encodings kForIntegers =
    kForCodes | Only(Encoding::kDictionary) | Only(Encoding::kDelta) | Only(Encoding::kScaled);

// Appends `count` aligned numbers of `size` bytes, in the best of the `allowed` encodings.
void AppendNumbers(const char* numbers, int64_t count, int size, Encodings allowed, Encoded& to);

template <typename T>
void AppendNumbers(const std::vector<T>& numbers, Encodings allowed, Encoded& to) {
  AppendNumbers(reinterpret_cast<const char*>(numbers.data()), numbers.size(), sizeof(T), allowed, to);
}

// Numbers of which any can be read without the others. They lie in the source, or else in `buffer`.
struct Numbers {
  PackedInts ints;
  std::shared_ptr<char[]> buffer;
  int64_t buffer_size = 0;
};

Numbers ReadNumbers(Source& source, int64_t count, int size);

// Reads `count` lengths, checks all, and gives their running sums, from 0: those around the `wanted` ones, and the
// last.
using Splits = Uncleared<int64_t>;
Splits ReadSplits(Source& source, int64_t count, Wanted wanted = {});

// Reads `count` positions in an array of `limit` items.
std::vector<uint32_t> ReadCodes(Source& source, int64_t count, int64_t limit);

// A decimal is an integer over one of these. A double holds each of them exactly.
inline constexpr double kPowersOfTen[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                          1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

template <typename T>
using FloatLike = std::conditional_t<sizeof(T) == 4, float, double>;

// The bits of the float that is as wide as T, and stands for `digits` over `power`.
template <typename T>
T DecimalBits(double digits, double power) {
  const auto number = static_cast<FloatLike<T>>(digits / power);
  return Load<T>(reinterpret_cast<const char*>(&number));
}

}  // namespace parcel::encoding

#endif  // TF_OPS_CORE_FORMAT_NUMBERS_H_
