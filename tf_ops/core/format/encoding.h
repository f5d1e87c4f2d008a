// What the encodings of a column share: their tags, and the count of the memory that they decode to.
// docs/dataset-format.md is the specification.
#ifndef TF_OPS_CORE_FORMAT_ENCODING_H_
#define TF_OPS_CORE_FORMAT_ENCODING_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/bytes.h"

namespace parcel {

// The shard format that is written. All before it are read too.
inline constexpr int kShardFormat = 2;

// Decoders load and store whole vectors, so this many spare bytes follow their input and their buffers.
inline constexpr int64_t kReadPadding = 320;

}  // namespace parcel

namespace parcel::encoding {

// Shards store these numbers.
enum class Encoding : uint8_t {
  kPlain,
  kConstant,
  kPacked,
  kRuns,
  kDictionary,
  kDecimal,
  kDelta,
  kPatched,
  kScaled,
  kSymbols,
};
inline constexpr std::string_view kEncodingNames[] = {"plain",   "constant", "packed",  "runs",   "dictionary",
                                                      "decimal", "delta",    "patched", "scaled", "symbols"};

// A set of encodings, one bit each.
using Encodings = uint32_t;
constexpr Encodings Only(Encoding encoding) { return Encodings{1} << static_cast<int>(encoding); }

// `size` bytes that are not cleared, and then kReadPadding zeros.
inline std::shared_ptr<char[]> NewBuffer(int64_t size) {
  std::shared_ptr<char[]> buffer(new char[size + kReadPadding]);
  std::memset(buffer.get() + size, 0, kReadPadding);
  return buffer;
}

template <typename T>
struct UnclearedAllocator : std::allocator<T> {
  template <typename Other>
  struct rebind {
    using other = UnclearedAllocator<Other>;
  };

  void construct(T*) {}
};

// A vector of numbers that does not clear its new items.
template <typename T>
using Uncleared = std::vector<T, UnclearedAllocator<T>>;

// Items [begin, end) of an array, or all of them. A decoder may leave the others unset.
struct Wanted {
  int64_t begin = 0;
  int64_t end = kMaxCount;

  Wanted Among(int64_t count) const { return {std::min(begin, count), std::min(end, count)}; }
};

// Encoded bytes, and what a reader will spend of its Allowance on them.
struct Encoded {
  std::string bytes;
  int64_t decoded_size = 0;

  int64_t size() const { return bytes.size(); }
  void AddTag(Encoding encoding) { Append(bytes, encoding); }
  void AddVarint(uint64_t number) {
    for (; number >= 128; number >>= 7) bytes.push_back(static_cast<char>(number | 128));
    bytes.push_back(static_cast<char>(number));
  }
  void AddSigned(int64_t number) { AddVarint(static_cast<uint64_t>(number) << 1 ^ (number >> 63)); }
  void Add(const Encoded& other) {
    bytes += other.bytes;
    decoded_size += other.decoded_size;
  }
};

inline uint64_t ReadVarint(Reader& reader, const char* what) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = reader.Read<uint8_t>(what);
    if (shift == 63 && byte > 1) break;
    number |= (byte & 127) << shift;
    if (byte < 128) return number;
  }
  Malformed(what, " does not fit 64 bits");
}

inline int64_t ReadSigned(Reader& reader, const char* what) {
  const uint64_t folded = ReadVarint(reader, what);
  return folded >> 1 ^ -(folded & 1);
}

inline int64_t ReadAtMost(Reader& reader, int64_t limit, const char* what) {
  const uint64_t number = ReadVarint(reader, what);
  if (number > static_cast<uint64_t>(limit)) Malformed(what, " is ", number, ", above its limit of ", limit);
  return number;
}

// The bytes that a block may still decode to. A decoder spends before it allocates.
class Allowance {
 public:
  explicit Allowance(int64_t limit = kMaxCount) : limit_(limit) {}

  void Spend(int64_t count, int64_t size) {
    int64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > limit_ - spent_) {
      Malformed("the block would decode to more than ", limit_, " bytes, the limit for one of its size");
    }
    spent_ += bytes;
  }
  int64_t spent() const { return spent_; }

 private:
  int64_t limit_;
  int64_t spent_ = 0;
};

// The bytes of a column as they are decoded. kReadPadding readable ones follow them.
struct Source {
  Reader reader;
  int format;
  Allowance& allowance;
  Encodings met = 0;

  Encoding ReadTag() {
    const int tag = reader.Read<uint8_t>("an encoding");
    if (tag >= static_cast<int>(std::size(kEncodingNames))) Malformed("there is no encoding ", tag);
    met |= Only(static_cast<Encoding>(tag));
    return static_cast<Encoding>(tag);
  }
};

// Spaces out the tries of something that is costly and keeps failing: it waits 1, 3, 7 and at most 31 turns.
class Backoff {
 public:
  bool IsDue() { return wait_ == 0 || (--wait_, false); }
  void Record(bool paid) { wait_ = pause_ = paid ? 0 : std::min(2 * pause_ + 1, 31); }

 private:
  int pause_ = 0;
  int wait_ = 0;
};

}  // namespace parcel::encoding

#endif  // TF_OPS_CORE_FORMAT_ENCODING_H_
