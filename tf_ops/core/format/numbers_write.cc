// Chooses an array's encoding. A sample tells which ones may pay, those are written out, and the smallest is kept.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "tf_ops/core/format/numbers.h"
#include "tf_ops/core/format/repeats.h"

namespace parcel::encoding {
namespace {

// Other arrays are stored flat: shorter ones have nothing to gain, and longer ones would take much memory to try.
constexpr int64_t kFewestToNest = 16, kMostToNest = 1 << 24;
constexpr int64_t kMaxDictionary = 1 << 16;

// A flat array is read in one pass, and a nested one in two. That costs little while it stays in the first cache.
double GainThatPays(int64_t count) { return count <= 4096 ? 1.1 : 1.5; }

int BitLength(uint64_t number) { return number == 0 ? 0 : 64 - __builtin_clzll(number); }

template <typename T>
class Chooser {
 public:
  Chooser(const T* values, int64_t count, Encodings allowed)
      : values_(values),
        count_(count),
        allowed_(allowed),
        range_(count == 0 ? Range<T>{} : RangeOf(values, count)),
        bits_(BitsBetween(range_.low, range_.high)) {}

  void AppendBest(Encoded& to) {
    to.decoded_size += count_ * sizeof(T);
    const bool nests = (allowed_ & ~Only(Encoding::kPacked)) && count_ >= kFewestToNest && count_ <= kMostToNest;
    const std::optional<Encoded> nested = nests && bits_ > 0 ? BestNested() : std::nullopt;
    nested ? to.Add(*nested) : AppendFlat(to);
  }

 private:
  using Unsigned = std::make_unsigned_t<T>;
  using Attempt = bool (Chooser::*)(Encoded&) const;

  struct Patches {
    std::vector<int32_t> positions;
    std::vector<T> values;
  };

  static Unsigned Distance(T from, T to) { return static_cast<Unsigned>(to) - static_cast<Unsigned>(from); }

  int BitsBetween(T low, T high) const {
    return low == high || (allowed_ & Only(Encoding::kPacked)) ? BitsFor(Distance(low, high), sizeof(T))
                                                               : 8 * sizeof(T);
  }

  // An inner array may have only the encodings with higher tags than its outer one, which bounds depth and work.
  static Encodings Inside(Encoding outer, Encodings allowed) {
    return allowed & (Only(Encoding::kPacked) | ~(2 * Only(outer) - 1));
  }

  void AppendFlat(Encoded& to) const {
    if (bits_ == 8 * sizeof(T)) {
      to.AddTag(Encoding::kPlain);
      to.bytes.append(reinterpret_cast<const char*>(values_), count_ * sizeof(T));
      return;
    }
    to.AddTag(bits_ == 0 ? Encoding::kConstant : Encoding::kPacked);
    to.AddSigned(range_.low);
    if (bits_ == 0) return;
    Append<uint8_t>(to.bytes, bits_);
    AppendPacked(values_, count_, range_.low, bits_, to.bytes);
  }

  std::optional<Encoded> BestNested() {
    positions_ = SamplePositions(count_ - 1);
    for (const int64_t position : positions_) sorted_.push_back(values_[position]);
    std::sort(sorted_.begin(), sorted_.end());
    bits_to_beat_ = bits_ / GainThatPays(count_);

    // The quickest to decode come first, and a later one must be clearly smaller.
    constexpr std::pair<Encoding, Attempt> kAttempts[] = {
        {Encoding::kRuns, &Chooser::TryRuns},       {Encoding::kScaled, &Chooser::TryScaled},
        {Encoding::kPatched, &Chooser::TryPatched}, {Encoding::kDictionary, &Chooser::TryDictionary},
        {Encoding::kDelta, &Chooser::TryDelta},     {Encoding::kDecimal, &Chooser::TryDecimal}};
    std::optional<Encoded> best;
    for (const auto& [encoding, attempt] : kAttempts) {
      Encoded tried;
      if (!(allowed_ & Only(encoding)) || !(this->*attempt)(tried)) continue;
      const double bits = 8.0 * tried.size() / count_;
      if (bits >= bits_to_beat_) continue;
      bits_to_beat_ = 0.95 * bits;
      best = std::move(tried);
    }
    return best;
  }

  bool TryRuns(Encoded& to) const {
    size_t changes = 0;
    for (const int64_t i : positions_) changes += values_[i] != values_[i + 1];
    if (3 * changes > positions_.size()) return false;
    std::vector<T> values;
    std::vector<int32_t> lengths;
    for (int64_t start = 0, end = 0; start < count_; start = end) {
      while (end < count_ && values_[end] == values_[start]) ++end;
      values.push_back(values_[start]);
      lengths.push_back(end - start);
    }
    to.AddTag(Encoding::kRuns);
    to.AddVarint(values.size());
    AppendNumbers(values, Inside(Encoding::kRuns, allowed_), to);
    AppendNumbers(lengths, Inside(Encoding::kRuns, kForCodes), to);
    return true;
  }

  // For times in whole minutes, prices in steps of five cents, and the like.
  bool TryScaled(Encoded& to) const {
    uint64_t step = Distance(range_.low, range_.high);
    for (size_t i = 0; i < sorted_.size() && step > 1; ++i) step = std::gcd(step, Distance(range_.low, sorted_[i]));
    if (step == 1 || BitLength(Distance(range_.low, range_.high) / step) >= bits_to_beat_) return false;
    std::vector<T> multiples(count_);
    for (int64_t i = 0; i < count_; ++i) {
      const uint64_t distance = Distance(range_.low, values_[i]);
      if (distance % step != 0) return false;
      multiples[i] = distance / step;
    }
    to.AddTag(Encoding::kScaled);
    to.AddSigned(range_.low);
    to.AddVarint(step);
    AppendNumbers(multiples, Inside(Encoding::kScaled, allowed_), to);
    return true;
  }

  // For numbers that lie close together, or are all the same, but for a few.
  bool TryPatched(Encoded& to) const {
    const int size = sorted_.size(), patch_bits = bits_ + BitLength(count_);
    double least = bits_to_beat_;
    std::optional<Range<T>> usual;
    for (int left_out = 0; 2 * left_out <= size; left_out += 1 + left_out / 2) {
      for (int below = 0; below <= left_out; ++below) {
        const T low = sorted_[below], high = sorted_[size - 1 - left_out + below];
        const double bits = BitsBetween(low, high) + (left_out + 0.5) * patch_bits / size;
        if (bits < least) least = bits, usual = {low, high};
      }
    }
    if (!usual) return false;
    // The bits have room for more than the sample showed. Half of it goes below.
    const Unsigned span = (uint64_t{1} << BitsBetween(usual->low, usual->high)) - 1;
    const Unsigned below = (span - Distance(usual->low, usual->high)) / 2;
    const T low = Distance(std::min(below, Distance(range_.low, usual->low)), usual->low);
    std::vector<T> rest(values_, values_ + count_);
    Patches patches;
    for (int64_t i = 0; i < count_; ++i) {
      if (Distance(low, rest[i]) <= span) continue;
      patches.positions.push_back(i);
      patches.values.push_back(std::exchange(rest[i], usual->low));
    }
    AppendPatches(patches, to);
    AppendNumbers(rest, Inside(Encoding::kPatched, allowed_), to);
    return true;
  }

  // The array to be patched comes next.
  void AppendPatches(const Patches& patches, Encoded& to) const {
    to.AddTag(Encoding::kPatched);
    to.AddVarint(patches.values.size());
    AppendNumbers(patches.positions, Only(Encoding::kPacked), to);
    AppendNumbers(patches.values, Inside(Encoding::kPatched, allowed_), to);
  }

  bool TryDictionary(Encoded& to) const {
    const int64_t limit = std::min<double>({std::exp2(std::floor(bits_to_beat_)), count_ / 2.0, kMaxDictionary});
    if (GuessDistinct(sorted_) > limit) return false;
    const auto dictionary = MakeDictionary(values_, count_, limit, [](Unsigned value) { return uint64_t{value}; });
    if (!dictionary) return false;
    to.AddTag(Encoding::kDictionary);
    to.AddVarint(dictionary->items.size());
    AppendNumbers(dictionary->items, Inside(Encoding::kDictionary, allowed_), to);
    AppendNumbers(dictionary->codes, Inside(Encoding::kDictionary, kForCodes), to);
    return true;
  }

  // For numbers that are sorted, or nearly so.
  bool TryDelta(Encoded& to) const {
    double bits = 0;
    for (const int64_t i : positions_) {
      bits += BitLength(std::min(Distance(values_[i], values_[i + 1]), Distance(values_[i + 1], values_[i])));
    }
    if (bits / positions_.size() + 3 >= bits_to_beat_) return false;
    std::vector<T> steps(count_);
    for (int64_t i = 1; i < count_; ++i) steps[i] = Distance(values_[i - 1], values_[i]);
    steps[0] = steps[1];  // So that it widens no range.
    to.AddTag(Encoding::kDelta);
    to.AddSigned(static_cast<T>(Distance(steps[0], values_[0])));
    AppendNumbers(steps, Inside(Encoding::kDelta, allowed_), to);
    return true;
  }

  // The integer that gives exactly the float `bits` when it is divided by `power`, if there is a short one.
  static std::optional<T> DigitsOf(T bits, double power) {
    const double scaled = Load<FloatLike<T>>(reinterpret_cast<const char*>(&bits)) * power;
    if (!(std::abs(scaled) < (sizeof(T) == 4 ? 0x1p24 : 0x1p52))) return std::nullopt;
    const T digits = scaled + std::copysign(0.5, scaled);
    return DecimalBits<T>(digits, power) == bits ? std::optional(digits) : std::nullopt;
  }

  // The number of decimal places that costs the fewest bits, if any fits most of the sample.
  std::optional<int> BestExponent() const {
    constexpr int kTried = 12;
    std::optional<int> best;
    double least = INFINITY;
    for (int exponent = 0; exponent < (sizeof(T) == 4 ? 7 : 16); ++exponent) {
      int misses = 0;
      for (int i = 0; i < kTried; ++i) {
        misses += !DigitsOf(sorted_[(2 * i + 1) * sorted_.size() / (2 * kTried)], kPowersOfTen[exponent]);
      }
      const double bits = std::log2(10) * exponent + misses * (8.0 * sizeof(T) + BitLength(count_)) / kTried;
      if (2 * misses <= kTried && bits < least) least = bits, best = exponent;
      if (misses == 0) break;
    }
    return best;
  }

  // For floats that were once text with a few decimal places. Those that were not are patched in.
  bool TryDecimal(Encoded& to) const {
    if constexpr (sizeof(T) >= 4) {
      const std::optional<int> exponent = BestExponent();
      if (!exponent) return false;
      std::vector<T> digits(count_);
      Patches patches;
      T last = 0;
      for (int64_t i = 0; i < count_; ++i) {
        const std::optional<T> found = DigitsOf(values_[i], kPowersOfTen[*exponent]);
        digits[i] = last = found.value_or(last);
        if (found) continue;
        patches.positions.push_back(i);
        patches.values.push_back(values_[i]);
      }
      if (!patches.values.empty()) {
        AppendPatches(patches, to);
        to.decoded_size += count_ * sizeof(T);
      }
      to.AddTag(Encoding::kDecimal);
      to.AddVarint(*exponent);
      AppendNumbers(digits, Inside(Encoding::kDecimal, kForIntegers), to);
      return true;
    }
    return false;
  }

  const T* const values_;
  const int64_t count_;
  const Encodings allowed_;
  const Range<T> range_;
  const int bits_;  // Of a number in the flat encoding.
  double bits_to_beat_ = 0;
  // The sample. Each position has a number after it.
  std::vector<int64_t> positions_;
  std::vector<T> sorted_;
};

}  // namespace

void AppendNumbers(const char* numbers, int64_t count, int size, Encodings allowed, Encoded& to) {
  WithInteger(size, [&](auto zero) {
    using T = decltype(zero);
    Chooser<T>(reinterpret_cast<const T*>(numbers), count, allowed).AppendBest(to);
  });
}

}  // namespace parcel::encoding
