// Makes the tensors of a batch from rows that lie in Arrow's memory, so that each value is copied once.
#ifndef TF_OPS_TF_SOURCES_ARROW_ROWS_H_
#define TF_OPS_TF_SOURCES_ARROW_ROWS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "tf_ops/core/format/arrow_interface.h"
#include "tf_ops/tf/values/value.h"

namespace parcel::files {

// The values inside the lists of a column. None is null.
struct ArrowValues {
  const char* data = nullptr;     // Numbers, the bits of bools, or the bytes of strings.
  int64_t first_bit = 0;          // Of bools.
  const char* offsets = nullptr;  // Of strings.
  int offset_size = 0;
  const int32_t* indices = nullptr;  // If the strings are a dictionary, which has `entries`.
  int64_t entries = 0;
  bool are_short = false;  // Whether each string fits in a tstring itself.
};

// A large list for each ragged dimension, the innermost of which holds its dense blocks flat. A dense field has one
// list, or none if a row is one value.
struct ArrowColumn {
  std::vector<const int64_t*> splits;
  ArrowValues values;
};

// A record batch whose columns are the fields of a spec, each dense or ragged.
class ArrowBatch {
 public:
  // Checks types and splits. `owner` keeps the memory.
  ArrowBatch(const Spec& spec, const ArrowSchema& schema, const ArrowArray& array, std::shared_ptr<void> owner);

  std::vector<ArrowColumn> columns;

 private:
  const std::shared_ptr<void> owner_;
};

struct ArrowRun {
  const ArrowBatch* batch;
  int64_t begin;
  int64_t end;
};

// The components of the batch that has the rows of `runs`.
Tensors TakeArrowRows(const Spec& spec, const std::vector<ArrowRun>& runs, tensorflow::Allocator* allocator);

}  // namespace parcel::files

#endif  // TF_OPS_TF_SOURCES_ARROW_ROWS_H_
