#include "tf_ops/core/format/string_arrays.h"

#include <algorithm>
#include <functional>

#include "tf_ops/core/format/repeats.h"

namespace parcel::encoding {
namespace {

// Symbols are for text that has enough bytes to pay for the table, in strings that are long enough to hold a few.
constexpr int64_t kLeastTextForSymbols = 2048, kLeastMeanLengthForSymbols = 8;
constexpr double kSymbolRatioThatPays = 0.75;

int64_t TotalSize(const std::vector<std::string_view>& strings) {
  int64_t total = 0;
  for (const std::string_view string : strings) total += string.size();
  return total;
}

Strings ReadText(Encoding encoding, Source& source, int64_t count, Wanted wanted) {
  if (encoding != Encoding::kPlain && encoding != Encoding::kSymbols) {
    Malformed("these strings cannot be encoded as ", kEncodingNames[static_cast<int>(encoding)]);
  }
  Strings strings;
  strings.starts = ReadSplits(source, count, wanted);
  strings.lengths.resize(count);
  uint64_t bits = 0;
  for (int64_t i = wanted.begin; i < wanted.end; ++i) {
    const int64_t length = strings.starts[i + 1] - strings.starts[i];
    strings.lengths[i] = length;
    bits |= length;
  }
  if (bits >> 32) Malformed("a string has 4 GiB or more");
  const int64_t size = strings.starts.back();
  source.allowance.Spend(size, 1);
  if (encoding == Encoding::kPlain) {
    strings.text = source.reader.Take(size, 1, "the text of the strings");
  } else {
    strings.text = (strings.buffer = NewBuffer(size)).get();
    DecodeSymbols(source.reader, size, strings.buffer.get());
  }
  return strings;
}

Strings ReadDictionary(Source& source, int64_t count, Wanted wanted) {
  const int64_t size = ReadAtMost(source.reader, count, "the size of a dictionary");
  const Strings items = ReadText(source.ReadTag(), source, size, {0, size});
  const std::vector<uint32_t> codes = ReadCodes(source, count, size);
  source.allowance.Spend(count, 8);
  Strings strings;
  strings.lengths.resize(count);
  strings.starts.resize(count + 1);
  int64_t total = strings.starts[wanted.begin] = 0;
  for (int64_t i = wanted.begin; i < wanted.end; ++i) {
    strings.starts[i + 1] = total = Sum(total, strings.lengths[i] = items.lengths[codes[i]]);
  }
  strings.starts[count] = total;
  source.allowance.Spend(total, 1);
  strings.text = (strings.buffer = NewBuffer(total)).get();
  // A copy of a fixed size takes no call and no branch, and the next string overwrites its excess.
  constexpr int64_t kShort = 48;
  // In locals, or each store of text would have them loaded again.
  const char* const text = items.text;
  const int64_t* const starts = items.starts.data();
  char* to = strings.buffer.get();
  for (const uint32_t *code = codes.data() + wanted.begin, *end = codes.data() + wanted.end; code < end; ++code) {
    const int64_t start = starts[*code], length = starts[*code + 1] - start;
    length <= kShort ? std::memcpy(to, text + start, kShort) : std::memcpy(to, text + start, length);
    to += length;
  }
  return strings;
}

}  // namespace

void StringEncoder::Append(const std::vector<std::string_view>& strings, Encoded& to) {
  if (!(allowed_ & Only(Encoding::kDictionary)) || !AppendDictionary(strings, to)) AppendText(strings, to);
}

bool StringEncoder::AppendDictionary(const std::vector<std::string_view>& strings, Encoded& to) {
  const int64_t count = strings.size(), limit = std::min<int64_t>(count / 2, 1 << 16);
  if (limit == 0) return false;
  const std::hash<std::string_view> hash;
  std::vector<size_t> sample;
  for (const int64_t position : SamplePositions(count)) sample.push_back(hash(strings[position]));
  std::sort(sample.begin(), sample.end());
  if (GuessDistinct(sample) > limit) return false;
  const auto dictionary = MakeDictionary(strings.data(), count, limit, hash);
  if (!dictionary) return false;
  Encoded codes;
  AppendNumbers(dictionary->codes, kForCodes, codes);
  const int64_t total = TotalSize(strings);
  if (TotalSize(dictionary->items) + codes.size() > total * 3 / 4) return false;

  to.AddTag(Encoding::kDictionary);
  to.AddVarint(dictionary->items.size());
  AppendText(dictionary->items, to);
  to.Add(codes);
  to.decoded_size += 8 * count + total;
  return true;
}

void StringEncoder::AppendText(const std::vector<std::string_view>& strings, Encoded& to) {
  std::vector<int64_t> lengths(strings.size());
  std::transform(strings.begin(), strings.end(), lengths.begin(), [](std::string_view text) { return text.size(); });
  const int64_t tag_at = to.size(), total = TotalSize(strings);
  to.AddTag(Encoding::kPlain);
  AppendNumbers(lengths, allowed_ & kForCodes, to);
  const int64_t text_at = to.size();
  to.bytes.resize(text_at + total);
  to.decoded_size += total;
  char* next = to.bytes.data() + text_at;
  for (const std::string_view string : strings) next = CopyText(next, string.data(), string.size());

  const int64_t least = std::max<int64_t>(kLeastTextForSymbols, kLeastMeanLengthForSymbols * strings.size());
  if (!(allowed_ & Only(Encoding::kSymbols)) || total < least) return;
  if (const std::optional<Encoded> coded = AsSymbols(std::string_view(to.bytes).substr(text_at))) {
    Store(to.bytes.data() + tag_at, Encoding::kSymbols);
    to.bytes.replace(text_at, total, coded->bytes);
  }
}

std::optional<Encoded> StringEncoder::AsSymbols(std::string_view text) {
  Encoded coded;
  auto encode = [&] {
    coded = {};
    symbols_->Encode(text, coded);
    return static_cast<double>(coded.size()) / text.size();
  };
  if (symbols_ && encode() <= std::min(1.1 * first_ratio_, kSymbolRatioThatPays)) return coded;
  if (!learning_.IsDue()) return std::nullopt;
  symbols_.emplace(text);
  first_ratio_ = encode();
  const bool pays = first_ratio_ <= kSymbolRatioThatPays;
  learning_.Record(pays);
  if (pays) return coded;
  symbols_.reset();
  return std::nullopt;
}

Strings ReadStrings(Source& source, int64_t count, Wanted wanted) {
  wanted = wanted.Among(count);
  const Encoding encoding = source.format == 1 ? Encoding::kPlain : source.ReadTag();
  if (encoding == Encoding::kDictionary) return ReadDictionary(source, count, wanted);
  return ReadText(encoding, source, count, wanted);
}

}  // namespace parcel::encoding
