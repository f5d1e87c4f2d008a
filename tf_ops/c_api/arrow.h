// Rows of a dataset as arrays of Arrow's C data interface. Python states their types, which
// python/parcelio/schema/arrow_types.py derives from the same fields.
#ifndef TF_OPS_C_API_ARROW_H_
#define TF_OPS_C_API_ARROW_H_

#include <vector>

#include "tf_ops/c_api/arrow_builder.h"
#include "tf_ops/core/shards/window.h"

namespace parcel {

// A struct with one array for each field. Elements keep their bits, strings are large binary, and a dimension is a
// fixed-size list if the field gives it a size above 0.
class ArrowBatch {
 public:
  // It needs nothing of the selection afterwards.
  ArrowBatch(const std::vector<Field>& fields, const Selection& selection);

  void Export(ArrowArray* to) { builder_.Export(root_, to); }

 private:
  ArrowBuilder builder_;
  ArrowArray* root_;
};

}  // namespace parcel

#endif  // TF_OPS_C_API_ARROW_H_
