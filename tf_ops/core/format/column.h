// One field of many rows, as a dataset block stores it. docs/dataset-format.md is the specification.
#ifndef TF_OPS_CORE_FORMAT_COLUMN_H_
#define TF_OPS_CORE_FORMAT_COLUMN_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/field.h"
#include "tf_ops/core/format/numbers.h"
#include "tf_ops/core/format/string_arrays.h"
#include "tf_ops/core/format/view.h"

namespace parcel {

// Rows [begin, end) of a checked batch, whose sparse fields are grouped by row.
struct BatchRun {
  const std::vector<View>* views;
  int64_t begin;
  int64_t end;
};

// Encodes one field, block after block, in the best of the `allowed` encodings.
class ColumnEncoder {
 public:
  ColumnEncoder(const Field& field, encoding::Encodings allowed)
      : field_(field), allowed_(allowed), strings_(allowed) {}

  // Appends field `index` of `runs`, which agree in their uniform dimensions.
  void Append(int index, const std::vector<BatchRun>& runs, encoding::Encoded& to);

 private:
  void AppendLengths(const std::vector<View>& slices, encoding::Encoded& to) const;
  void AppendSparsePositions(const std::vector<View>& slices, const std::vector<BatchRun>& runs,
                             encoding::Encoded& to) const;
  void AppendStrings(const std::vector<View>& slices, encoding::Encoded& to);
  void AppendElements(const std::vector<View>& slices, encoding::Encoded& to) const;

  const Field& field_;
  const encoding::Encodings allowed_;
  encoding::StringEncoder strings_;
};

// The same in the encodings that are quickest to write, for a column that stays in memory.
void AppendColumn(const Field& field, int index, const std::vector<BatchRun>& runs, std::string& to);

// An element is stored as one number, or as two if it has 16 bytes.
inline int NumberSize(const Field& field) { return std::min(field.element_size, 8); }
inline int NumbersPerElement(const Field& field) { return (field.element_size + 7) / 8; }

// A validated column, ready to give any of its rows. It points into the bytes that it was read from.
struct Column {
  // For each ragged level, the row splits; for a sparse field, where each row's entries start.
  std::vector<encoding::Splits> splits;
  // The elements are one or the other.
  encoding::Numbers numbers;
  encoding::Strings strings;
  Dims inner_dims;
  int64_t inner_count = 1;
  // For a sparse field: each row's dense shape, and the indices within rows.
  encoding::Numbers row_shapes;
  encoding::Numbers indices;

  // The memory that it holds besides those bytes.
  int64_t OwnSize() const;
};

// Reads all that is left of `source`. Only the `wanted` rows may be gathered.
Column ReadColumn(const Field& field, int64_t rows, encoding::Source& source, encoding::Wanted wanted = {});
// Reads what AppendColumn wrote. `bytes` are followed by kReadPadding readable ones.
Column ReadColumn(const Field& field, int64_t rows, std::string_view bytes);

// Rows [begin, end) of a block's columns: at least one.
struct ColumnRun {
  const Column* columns;
  int32_t begin;
  int32_t end;
};

// Makes one batch of `fields` from `runs`, in order.
void GatherRows(const std::vector<Field>& fields, const std::vector<ColumnRun>& runs, Sink& sink);

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_COLUMN_H_
