#include <algorithm>
#include <optional>

#include "tf_ops/core/format/cpu.h"
#include "tf_ops/core/format/numbers.h"

namespace parcel::encoding {
namespace {

constexpr int kMaxDepth = 8;

#if defined(__x86_64__)
template <typename Loop>
[[gnu::target("avx2"), gnu::flatten]] auto RunAvx2(Loop loop) {
  return loop();
}
#endif

// Runs a loop that the compiler vectorizes, with the widest vectors that there are.
template <typename Loop>
auto Vectorized(Loop loop) {
#if defined(__x86_64__)
  if (UseAvx2()) return RunAvx2(loop);
#endif
  return loop();
}

// What a cast gives, in steps that have vector instructions: each half becomes the mantissa of an exact double.
double AsDouble(uint64_t signed_bits) {
  const uint64_t high = signed_bits >> 32 ^ 0x4530000080000000, low = (signed_bits & 0xffffffff) | 0x4330000000000000;
  const auto as_double = [](uint64_t bits) { return Load<double>(reinterpret_cast<const char*>(&bits)); };
  return (as_double(high) - (0x1p84 + 0x1p63 + 0x1p52)) + as_double(low);
}

double AsDouble(uint32_t signed_bits) { return static_cast<int32_t>(signed_bits); }

// Numbers that are not cleared. Most inner arrays are small enough for the stack.
template <typename T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : large_(count > kSmall ? new T[count] : nullptr) {}

  T* data() { return large_ ? large_.get() : small_; }

 private:
  static constexpr int64_t kSmall = 4096 / sizeof(T);

  std::unique_ptr<T[]> large_;
  T small_[kSmall];
};

// The encodings that hold no further array.
std::optional<PackedInts> ReadFlat(Encoding encoding, Reader& reader, int64_t count, int size) {
  if (encoding == Encoding::kPlain) return PackedInts{reader.Take(count, size, "an array of numbers"), 0, 8 * size};
  if (encoding != Encoding::kConstant && encoding != Encoding::kPacked) return std::nullopt;
  PackedInts ints;
  ints.base = ReadSigned(reader, "a base");
  if (encoding == Encoding::kPacked) {
    ints.bits = reader.Read<uint8_t>("a number of bits");
    const int most = std::min(8 * size - 1, kMaxPackedBits);
    if (ints.bits < 1 || ints.bits > most) Malformed("packed numbers have 1 to ", most, " bits, not ", ints.bits);
  }
  ints.data = reader.Take((Product(count, ints.bits) + 7) / 8, 1, "an array of packed numbers");
  return ints;
}

// Format 1 has one encoding of integers, in whole bytes.
PackedInts ReadWholeBytes(Source& source, int64_t count, int size) {
  const int width = source.reader.Read<uint8_t>("an integer width");
  if (width < 1 || width > size) Malformed("an integer width must be 1 to ", size, ", but is ", width);
  const uint64_t base = source.reader.Read<uint64_t>("an integer base");
  source.met |= Only(Encoding::kPacked);
  return {source.reader.Take(count, width, "an integer array"), base, 8 * width};
}

// Their sum, which may wrap, and each bit that any of them has.
std::pair<uint64_t, uint64_t> SumAndBits(const int64_t* numbers, int64_t count) {
  // Several sums at once, since each addition waits for the one before it.
  constexpr int64_t kWays = 8;
  uint64_t sums[kWays] = {}, bits[kWays] = {};
  int64_t i = 0;
  for (; i + kWays <= count; i += kWays) {
    for (int64_t way = 0; way < kWays; ++way) sums[way] += numbers[i + way], bits[way] |= numbers[i + way];
  }
  uint64_t sum = 0, any = 0;
  for (int64_t way = 0; way < kWays; ++way) sum += sums[way], any |= bits[way];
  for (; i < count; ++i) sum += numbers[i], any |= numbers[i];
  return {sum, any};
}

// Decodes an array and those inside it into unsigned integers.
class Expander {
 public:
  explicit Expander(Source& source, int depth = 1) : source_(source), reader_(source.reader), depth_(depth) {
    if (depth > kMaxDepth) Malformed("encodings are nested more than ", kMaxDepth, " deep");
  }

  template <typename T>
  void Expand(Encoding encoding, int64_t count, T* to) {
    if (const std::optional<PackedInts> ints = ReadFlat(encoding, reader_, count, sizeof(T))) {
      return Unpack(*ints, count, sizeof(T), reinterpret_cast<char*>(to));
    }
    switch (encoding) {
      case Encoding::kRuns:
        return Runs(count, to);
      case Encoding::kDictionary:
        return Dictionary(count, to);
      case Encoding::kDecimal:
        return Decimal(count, to);
      case Encoding::kDelta:
        return Delta(count, to);
      case Encoding::kPatched:
        return Patched(count, to);
      case Encoding::kScaled:
        return Scaled(count, to);
      default:
        Malformed("numbers cannot be encoded as ", kEncodingNames[static_cast<int>(encoding)]);
    }
  }

  // `to` has room for `count`, which has been spent.
  void Codes(int64_t count, int64_t limit, uint32_t* to) {
    Inner(count, to);
    const uint32_t highest = Vectorized([=] {
      uint32_t most = 0;
      for (int64_t i = 0; i < count; ++i) most = std::max(most, to[i]);
      return most;
    });
    if (count > 0 && highest >= limit) Malformed("a position is ", highest, ", in an array of ", limit);
  }

 private:
  template <typename T>
  Scratch<T> Room(int64_t count) {
    source_.allowance.Spend(count, sizeof(T));
    return Scratch<T>(count);
  }

  template <typename T>
  const T* Inner(int64_t count, T* to) {
    Expander(source_, depth_ + 1).Expand(source_.ReadTag(), count, to);
    return to;
  }

  // An inner array that is as long as the result, and is turned into it in place.
  template <typename T>
  void InnerInto(int64_t count, T* to) {
    source_.allowance.Spend(count, sizeof(T));
    Inner(count, to);
  }

  template <typename T>
  void Runs(int64_t count, T* to) {
    const int64_t runs = ReadAtMost(reader_, count, "the number of runs");
    Scratch<T> values_room = Room<T>(runs);
    const T* const values = Inner(runs, values_room.data());
    Scratch<uint32_t> lengths_room = Room<uint32_t>(runs);
    const uint32_t* const lengths = Inner(runs, lengths_room.data());
    // Most runs are short. A fill of a fixed size takes no branch, and the next run overwrites its excess.
    constexpr int64_t kShort = 8;
    int64_t left = count;
    for (int64_t run = 0; run < runs; ++run) {
      const int64_t length = lengths[run];
      const T value = values[run];
      if (length > left) Malformed("the runs hold more than ", count, " numbers");
      length <= kShort&& left >= kShort ? std::fill_n(to, kShort, value) : std::fill_n(to, length, value);
      to += length;
      left -= length;
    }
    if (left > 0) Malformed("the runs hold ", count - left, " numbers, not ", count);
  }

  template <typename T>
  void Dictionary(int64_t count, T* to) {
    const int64_t size = ReadAtMost(reader_, count, "the size of a dictionary");
    Scratch<T> values_room = Room<T>(size);
    const T* const values = Inner(size, values_room.data());
    Scratch<uint32_t> codes_room = Room<uint32_t>(count);
    uint32_t* const codes = codes_room.data();
    Codes(count, size, codes);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i] = values[codes[i]];
  }

  template <typename T>
  void Decimal(int64_t count, T* to) {
    if constexpr (sizeof(T) < 4) {
      Malformed("numbers of ", sizeof(T), " bytes cannot be encoded as decimal");
    } else {
      const double power = kPowersOfTen[ReadAtMost(reader_, std::size(kPowersOfTen) - 1, "a decimal exponent")];
      InnerInto(count, to);
      Vectorized([=] {
        for (int64_t i = 0; i < count; ++i) to[i] = DecimalBits<T>(AsDouble(to[i]), power);
      });
    }
  }

  template <typename T>
  void Delta(int64_t count, T* to) {
    T sum = ReadSigned(reader_, "a base");
    InnerInto(count, to);
    for (int64_t i = 0; i < count; ++i) to[i] = sum += to[i];
  }

  template <typename T>
  void Patched(int64_t count, T* to) {
    const int64_t patches = ReadAtMost(reader_, count, "the number of patches");
    Scratch<uint32_t> positions_room = Room<uint32_t>(patches);
    uint32_t* const positions = positions_room.data();
    Codes(patches, count, positions);
    Scratch<T> values_room = Room<T>(patches);
    const T* const values = Inner(patches, values_room.data());
    InnerInto(count, to);
    for (int64_t i = 0; i < patches; ++i) to[positions[i]] = values[i];
  }

  template <typename T>
  void Scaled(int64_t count, T* to) {
    const uint64_t base = ReadSigned(reader_, "a base");
    const uint64_t step = ReadVarint(reader_, "a step");
    InnerInto(count, to);
    Vectorized([=] {
      for (int64_t i = 0; i < count; ++i) to[i] = base + step * to[i];
    });
  }

  Source& source_;
  Reader& reader_;
  const int depth_;
};

}  // namespace

Numbers ReadNumbers(Source& source, int64_t count, int size) {
  if (source.format == 1) return {ReadWholeBytes(source, count, size), nullptr};
  source.allowance.Spend(count, size);
  const Encoding encoding = source.ReadTag();
  if (const std::optional<PackedInts> ints = ReadFlat(encoding, source.reader, count, size)) return {*ints, nullptr};
  const std::shared_ptr<char[]> buffer = NewBuffer(count * size);
  WithInteger(size, [&](auto zero) {
    Expander(source).Expand(encoding, count, reinterpret_cast<std::make_unsigned_t<decltype(zero)>*>(buffer.get()));
  });
  return {{buffer.get(), 0, 8 * size}, buffer, count * size};
}

Splits ReadSplits(Source& source, int64_t count, Wanted wanted) {
  Splits splits;
  if (source.format == 1) {
    const PackedInts ints = ReadWholeBytes(source, count, 8);
    splits.resize(count + 1);
    Unpack(ints, count, 8, reinterpret_cast<char*>(splits.data() + 1));
  } else {
    source.allowance.Spend(count, 8);
    splits.resize(count + 1);
    Expander(source).Expand(source.ReadTag(), count, reinterpret_cast<uint64_t*>(splits.data() + 1));
  }
  const auto [begin, end] = wanted.Among(count);
  // The first length or sum that is out of range leaves its mark, whatever follows it.
  uint64_t total = 0, bits = 0;
  // Plain sums run in vectors. Where they might wrap, the running ones have to tell.
  const auto pass_over = [&](int64_t first, int64_t last) {
    const auto [sum, any] = SumAndBits(splits.data() + first + 1, last - first);
    const bool may_wrap = (any | (last - first)) >> 31;
    for (int64_t i = first; may_wrap && i < last; ++i) bits |= splits[i + 1] | (total += splits[i + 1]);
    if (!may_wrap) bits |= total += sum;
    splits[last] = total;
  };
  splits[0] = 0;
  pass_over(0, begin);
  for (int64_t i = begin + 1; i <= end; ++i) {
    total += splits[i];
    bits |= splits[i] | total;
    splits[i] = total;
  }
  pass_over(end, count);
  if (bits >= kMaxCount) Malformed("a length is negative, or the lengths add up to 2^62 or more");
  return splits;
}

std::vector<uint32_t> ReadCodes(Source& source, int64_t count, int64_t limit) {
  source.allowance.Spend(count, sizeof(uint32_t));
  std::vector<uint32_t> codes(count);
  Expander(source, 0).Codes(count, limit, codes.data());
  return codes;
}

}  // namespace parcel::encoding
