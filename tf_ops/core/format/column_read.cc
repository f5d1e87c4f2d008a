#include "tf_ops/core/format/column.h"

namespace parcel {

using namespace encoding;

namespace {

void CheckLengths(const Splits& splits, int64_t expected) {
  for (size_t i = 0; i + 1 < splits.size(); ++i) {
    const int64_t length = splits[i + 1] - splits[i];
    if (length != expected) Malformed("length ", i, " is ", length, ", not ", expected);
  }
}

// Both return the number of elements. This one also turns `wanted` from rows into elements.
int64_t ReadTensorPositions(const Field& field, int64_t rows, Source& source, Column& column, Wanted& wanted) {
  for (int axis = field.ragged_rank + 1; axis < field.rank(); ++axis) {
    column.inner_dims.push_back(source.format == 1 ? source.reader.ReadCount("a dimension")
                                                   : ReadAtMost(source.reader, kMaxCount, "a dimension"));
  }
  column.inner_count = ElementCount(column.inner_dims);
  for (int level = 0; level < field.ragged_rank; ++level) {
    const bool is_uniform = field.dims[level + 1] != kUnknown;
    const Splits& splits = column.splits.emplace_back(ReadSplits(source, rows, is_uniform ? Wanted() : wanted));
    if (is_uniform) CheckLengths(splits, field.dims[level + 1]);
    wanted = {splits[wanted.begin], splits[wanted.end]};
    rows = splits.back();
  }
  wanted = {Product(wanted.begin, column.inner_count), Product(wanted.end, column.inner_count)};
  return Product(rows, column.inner_count);
}

int64_t ReadSparsePositions(const Field& field, int64_t rows, Source& source, Column& column) {
  const int rank = field.rank() - 1;
  column.row_shapes = ReadNumbers(source, rows * rank, 8);
  column.splits.push_back(ReadSplits(source, rows));
  const Splits& splits = column.splits[0];
  column.indices = ReadNumbers(source, Product(splits.back(), rank), 8);
  for (int64_t row = 0; row < rows; ++row) {
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t size = column.row_shapes.ints[row * rank + axis];
      if (size < 0 || size > kMaxCount) Malformed("a dense shape holds ", size, ", which is no valid dimension");
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
        const int64_t index = column.indices.ints[i * rank + axis];
        if (index < 0 || index >= size) Malformed("a sparse index is ", index, ", outside a dimension of ", size);
      }
    }
  }
  return splits.back();
}

Numbers ReadElements(const Field& field, int64_t count, Source& source) {
  const int size = NumberSize(field);
  count = Product(count, NumbersPerElement(field));
  Numbers numbers;
  if (source.format == 1 && field.element != Element::kSigned && field.element != Element::kUnsigned) {
    numbers.ints = {source.reader.Take(count, size, "the element array"), 0, 8 * size};
    source.met |= Only(Encoding::kPlain);
  } else {
    numbers = ReadNumbers(source, count, size);
  }
  if (field.element == Element::kBool) {
    const std::shared_ptr<char[]> bools = NewBuffer(count);
    Unpack(numbers.ints, count, 1, bools.get());
    CheckBools(bools.get(), count);
    return {{bools.get(), 0, 8}, bools, count};
  }
  return numbers;
}

}  // namespace

int64_t Column::OwnSize() const {
  int64_t size = numbers.buffer_size + row_shapes.buffer_size + indices.buffer_size;
  size += 4 * strings.lengths.size() + 8 * strings.starts.size() + (strings.buffer ? strings.starts.back() : 0);
  for (const Splits& level : splits) size += 8 * level.size();
  return size;
}

Column ReadColumn(const Field& field, int64_t rows, Source& source, Wanted wanted) {
  Column column;
  wanted = field.kind == Kind::kSparse ? Wanted() : wanted.Among(rows);
  const int64_t count = field.kind == Kind::kSparse ? ReadSparsePositions(field, rows, source, column)
                                                    : ReadTensorPositions(field, rows, source, column, wanted);
  if (field.element == Element::kObject) {
    column.strings = ReadStrings(source, count, wanted);
  } else if (field.kind != Kind::kShape) {
    column.numbers = ReadElements(field, count, source);
  }
  source.reader.ExpectEnd();
  return column;
}

Column ReadColumn(const Field& field, int64_t rows, std::string_view bytes) {
  Allowance unlimited;
  Source source = {Reader(bytes), kShardFormat, unlimited};
  return ReadColumn(field, rows, source);
}

}  // namespace parcel
