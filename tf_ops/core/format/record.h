// One value as bytes. docs/byte-format.md is the specification.
//
// A row has a fingerprint because its spec would be larger than most rows. Neither has dimensions, so rows of any
// length share one fingerprint, and equal values give equal bytes whatever was known when tracing. Integers keep their
// width so that parsing is a copy, and there is no checksum because files and transports have their own.
#ifndef TF_OPS_CORE_FORMAT_RECORD_H_
#define TF_OPS_CORE_FORMAT_RECORD_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/bytes.h"
#include "tf_ops/core/format/field.h"
#include "tf_ops/core/format/view.h"

namespace parcel {

inline constexpr int kRecordVersion = 1;
inline constexpr int64_t kHeaderSize = 16;

struct Header {
  uint64_t fingerprint;
  std::string_view spec;  // Empty in a row.
};

char* WriteHeader(const Header& header, char* to);
Header ReadHeader(Reader& reader);

// The stored size of `count` elements in memory. Refuses a string too long to store.
int64_t StoredSize(const Field& field, const char* elements, int64_t count);
char* WriteElements(const Field& field, const char* elements, int64_t count, char* to);
// Takes and validates `view.count` elements.
void ReadElements(const Field& field, Reader& reader, View& view);

int64_t FieldSize(const Field& field, const View& view);
char* WriteField(const Field& field, const View& view, char* to);
// Takes and validates a value of the field's rank. Whether its dimensions are the expected ones is left to the caller.
void ReadField(const Field& field, Reader& reader, View& view);

// Reads all that follows the header. Nothing is allocated until all of it is found valid.
void ReadBody(const std::vector<Field>& fields, Reader reader, Sink& sink);

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_RECORD_H_
