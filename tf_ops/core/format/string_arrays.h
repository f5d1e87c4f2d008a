// An array of strings: plain, as symbols, or as a dictionary whose own strings are either of those.
#ifndef TF_OPS_CORE_FORMAT_STRING_ARRAYS_H_
#define TF_OPS_CORE_FORMAT_STRING_ARRAYS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/encoding.h"
#include "tf_ops/core/format/numbers.h"
#include "tf_ops/core/format/symbols.h"

namespace parcel::encoding {

// Encodes one column's strings, block after block. It keeps its symbols for as long as they fit.
class StringEncoder {
 public:
  explicit StringEncoder(Encodings allowed) : allowed_(allowed) {}

  void Append(const std::vector<std::string_view>& strings, Encoded& to);

 private:
  bool AppendDictionary(const std::vector<std::string_view>& strings, Encoded& to);
  void AppendText(const std::vector<std::string_view>& strings, Encoded& to);
  std::optional<Encoded> AsSymbols(std::string_view text);

  Encodings allowed_;
  std::optional<SymbolTable> symbols_;
  double first_ratio_ = 0;  // What `symbols_` made of the text that they were learnt from.
  Backoff learning_;
};

struct Strings {
  Uncleared<uint32_t> lengths;
  Splits starts;               // One more than the strings.
  const char* text = nullptr;  // In the source, or else in `buffer`.
  std::shared_ptr<char[]> buffer;
};

Strings ReadStrings(Source& source, int64_t count, Wanted wanted = {});

}  // namespace parcel::encoding

#endif  // TF_OPS_CORE_FORMAT_STRING_ARRAYS_H_
