// Tensors together with their spec: where TensorFlow's tensors meet the formats' views.
#ifndef TF_OPS_TF_VALUES_VALUE_H_
#define TF_OPS_TF_VALUES_VALUE_H_

#include <cstdint>
#include <vector>

#include "tensorflow/core/framework/tensor.h"
#include "tf_ops/core/format/view.h"
#include "tf_ops/tf/values/elements.h"

namespace parcel {

using Tensors = std::vector<tensorflow::Tensor>;

struct Value {
  SpecPtr spec;
  Tensors components;
  std::vector<View> views;  // One for each field, into `components`.
};

// Checks the count, dtypes and shapes of `components`, but reads none of their data beyond the ends of row splits.
Value MakeValue(SpecPtr spec, Tensors components);

// Checks a value against another spec than its own.
void CheckValue(const Spec& expected, const Value& value);
// Checks all row splits and sparse indices.
void CheckContents(const Value& value);

// Checks a batch in full and groups its sparse entries by row. Returns the number of rows.
int64_t PrepareBatch(Value& batch);

char* DataOf(tensorflow::Tensor& tensor);

class TensorSink : public Sink {
 public:
  explicit TensorSink(const Spec& spec, tensorflow::Allocator* allocator = tensorflow::cpu_allocator())
      : spec_(spec), allocator_(allocator), tensors_(spec.components.size()) {}

  char* Allocate(int component, const Dims& shape) override;
  Tensors Take() { return std::move(tensors_); }

 protected:
  const Spec& spec_;
  tensorflow::Allocator* allocator_;
  Tensors tensors_;
};

// Throws where TensorFlow would return a tensor without memory.
tensorflow::Tensor NewTensor(tensorflow::DataType dtype, const tensorflow::TensorShape& shape,
                             tensorflow::Allocator* allocator = tensorflow::cpu_allocator());

}  // namespace parcel

#endif  // TF_OPS_TF_VALUES_VALUE_H_
