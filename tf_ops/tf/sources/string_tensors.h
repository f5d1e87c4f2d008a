// Tensors of strings that know their bytes. Each of tf.data's stages asks for those several times a batch, and
// TensorFlow would go through every string each time.
#ifndef TF_OPS_TF_SOURCES_STRING_TENSORS_H_
#define TF_OPS_TF_SOURCES_STRING_TENSORS_H_

#include "tf_ops/tf/values/value.h"

namespace parcel {

// The same tensor. Only one of many strings gains.
tensorflow::Tensor WithBytesCounted(tensorflow::Tensor tensor);

// Its strings are neither made nor destroyed, so each must be given a short text by AssignNew.
tensorflow::Tensor NewShortStrings(const Dims& dims, tensorflow::Allocator* allocator);

}  // namespace parcel

#endif  // TF_OPS_TF_SOURCES_STRING_TENSORS_H_
