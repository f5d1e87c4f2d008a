// TFRecord and tf.train.Example to and from Arrow, for python/parcelio/examples.py. Byte strings come in as the int64
// offsets and the data of a large binary array. Where a record is at fault, its index is left in `failed`.

#include <algorithm>

#include "tf_ops/c_api/arrow_builder.h"
#include "tf_ops/c_api/calls.h"
#include "tf_ops/core/example/encoder.h"
#include "tf_ops/core/example/parser.h"
#include "tf_ops/core/example/tfrecord.h"

namespace parcel {
namespace {

using example::ValueType;

struct Binary {
  int64_t count;
  const char* offsets;
  const char* data;

  std::vector<std::string_view> Texts() const {
    std::vector<std::string_view> texts(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t begin = LoadIndex(offsets, i, 8);
      texts[i] = {data + begin, static_cast<size_t>(LoadIndex(offsets, i + 1, 8) - begin)};
    }
    return texts;
  }
};

// Python has checked that the splits lie within the values.
struct ListColumn {
  int64_t type;
  const char* splits;
  Binary values;  // Numbers have no offsets.
};

// A large binary array with room for strings of these sizes, and where each starts.
template <typename SizeOf>
ArrowArray* NewBinary(ArrowBuilder& builder, int64_t count, SizeOf size_of, std::vector<char*>& starts) {
  int64_t* const offsets = builder.Allocate<int64_t>(count + 1);
  offsets[0] = 0;
  for (int64_t i = 0; i < count; ++i) offsets[i + 1] = offsets[i] + size_of(i);
  char* const data = builder.Allocate(offsets[count]);
  for (int64_t i = 0; i < count; ++i) starts.push_back(data + offsets[i]);
  return builder.Flat(count, {offsets, data});
}

void ExportBinary(const std::vector<std::string_view>& strings, ArrowArray* to) {
  ArrowBuilder builder;
  builder.Export(builder.Binary(strings.data(), strings.size()), to);
}

ArrowArray* Values(ArrowBuilder& builder, const example::Column& column) {
  if (column.key.type == ValueType::kUnknown) return builder.Nulls(0);
  if (column.key.type == ValueType::kBytes) return builder.Binary(column.texts.data(), column.texts.size());
  char* const numbers = builder.Allocate(column.values() * (column.key.type == ValueType::kFloat ? 4 : 8));
  column.CopyNumbers(numbers);
  return builder.Flat(column.values(), {numbers});
}

ArrowArray* Lists(ArrowBuilder& builder, const std::vector<int64_t>& splits, int64_t count, ArrowArray* items) {
  int64_t* const offsets = builder.Allocate<int64_t>(count + 1);
  std::copy_n(splits.data(), count + 1, offsets);
  return builder.List(count, offsets, items);
}

ArrowArray* ColumnArray(ArrowBuilder& builder, const example::Column& column, int64_t records) {
  const example::Key& key = column.key;
  if (key.type == ValueType::kUnknown && !key.is_sequence) return builder.Nulls(records);
  ArrowArray* array = Lists(builder, column.splits, column.lists, Values(builder, column));
  if (key.is_sequence) array = Lists(builder, column.steps, records, array);
  const example::Presence* const presence = column.presence.data();
  array->null_count = records - std::count(presence, presence + records, example::Presence::kPresent);
  if (array->null_count == 0) return array;
  char* const valid = builder.Allocate(records / 8 + 1);
  std::fill_n(valid, records / 8 + 1, 0);
  for (int64_t i = 0; i < records; ++i) valid[i / 8] |= (presence[i] == example::Presence::kPresent) << i % 8;
  array->buffers[0] = valid;
  return array;
}

// Before they are decoded, which takes a number of one byte to eight.
void CheckValues(const std::vector<example::Column>& columns, int64_t records, int64_t limit) {
  int64_t total = 0;
  for (const example::Column& column : columns) total += column.values();
  for (int64_t record = 0; total > limit && record < records; ++record) {
    int64_t count = 0;
    for (const example::Column& column : columns) {
      const auto start = [&](int64_t i) { return column.splits[column.key.is_sequence ? column.steps[i] : i]; };
      count += start(record + 1) - start(record);
    }
    if (count <= limit) continue;
    const Error error(Fault::kMismatch, Text("the record has ", count, " values, but the limit is ", limit,
                                             "; pass --no-memory-limit to read it"));
    throw example::RecordError(error, record);
  }
}

template <typename Body>
int64_t CallOnRecords(int64_t* failed, const Body& body) {
  return Call([&]() -> int64_t {
    try {
      return body();
    } catch (const example::RecordError& error) {
      *failed = error.record();
      throw;
    }
  });
}

}  // namespace

PARCELIO_API parcelio_is_tfrecord(const char* head, int64_t size) {
  return Call([&] { return size >= example::kHeaderSize && example::IsHeader(head); });
}

// The whole records at the start of `data`. Returns how many bytes they took.
PARCELIO_API parcelio_unframe(const char* data, int64_t size, ArrowArray* to, int64_t* failed) {
  return CallOnRecords(failed, [&] {
    std::vector<std::string_view> records;
    std::string_view left(data, size);
    try {
      for (size_t frame; (frame = example::FrameSize(left)) <= left.size(); left.remove_prefix(frame)) {
        records.push_back(example::RecordIn(left.substr(0, frame)));
      }
    } catch (const Error& error) {
      throw example::RecordError(error, records.size());
    }
    ExportBinary(records, to);
    return size - left.size();
  });
}

// `to` has room for the records and their framing.
PARCELIO_API parcelio_frame(const Binary* records, char* to) {
  return Call([&] {
    for (const std::string_view record : records->Texts()) {
      Copy(to + example::kHeaderSize, record.data(), record.size());
      example::Frame(to, record.size());
      to += record.size() + example::kFramingSize;
    }
    return 0;
  });
}

// Each of `keys` is a byte for its type, a byte that is 1 for a feature list, and its name. `to` becomes a struct with
// a child for each column, and `found` gets their keys. Returns how many records were taken.
PARCELIO_API parcelio_parse_examples(const Binary* records, const Binary* keys, int64_t max_found_keys,
                                     int64_t max_values, ArrowArray* to, ArrowArray* found, int64_t* failed) {
  return CallOnRecords(failed, [&] {
    std::vector<example::Key> known;
    for (const std::string_view key : keys->Texts()) {
      known.push_back({std::string(key.substr(2)), static_cast<ValueType>(key[0]), key[1] == 1});
    }
    example::Parser parser(example::Dialect::kProtobuf, known, max_found_keys);
    const int64_t taken = parser.Parse(records->Texts().data(), records->count);
    CheckValues(parser.columns(), taken, max_values);
    ArrowBuilder builder;
    std::vector<ArrowArray*> columns;
    std::vector<std::string> described;
    for (const example::Column& column : parser.columns()) {
      const auto end = column.presence.begin() + taken;
      if (std::count(column.presence.begin(), end, example::Presence::kAbsent) == taken) continue;
      columns.push_back(ColumnArray(builder, column, taken));
      described.push_back(std::string{static_cast<char>(column.key.type), column.key.is_sequence} + column.key.name);
    }
    ArrowArray* const all = builder.Nested(taken, columns);
    ExportBinary({described.begin(), described.end()}, found);
    builder.Export(all, to);
    return taken;
  });
}

PARCELIO_API parcelio_encode_examples(const Binary* keys, const ListColumn* columns, int64_t rows, ArrowArray* to,
                                      int64_t* failed) {
  return CallOnRecords(failed, [&] {
    std::vector<example::Lists> all;
    for (const std::string_view key : keys->Texts()) {
      const ListColumn& column = columns[all.size()];
      example::Lists& lists = all.emplace_back();
      lists.key = key;
      lists.type = static_cast<ValueType>(column.type);
      lists.numbers = column.values.data;
      if (lists.type == ValueType::kBytes) lists.texts = column.values.Texts();
      lists.splits.resize(rows + 1);
      Copy(reinterpret_cast<char*>(lists.splits.data()), column.splits, 8 * (rows + 1));
    }
    const example::Encoder encoder(all, rows);
    std::vector<char*> starts;
    ArrowBuilder builder;
    ArrowArray* const records = NewBinary(builder, rows, [&](int64_t row) { return encoder.size(row); }, starts);
    encoder.Write(std::move(starts));
    builder.Export(records, to);
    return 0;
  });
}

}  // namespace parcel
