// Specs whose strings, variants and resources are TensorFlow's own classes.
#ifndef TF_OPS_TF_VALUES_ELEMENTS_H_
#define TF_OPS_TF_VALUES_ELEMENTS_H_

#include <new>
#include <string_view>

#include "tensorflow/core/framework/types.pb.h"
#include "tensorflow/core/platform/tstring.h"
#include "tf_ops/core/format/bytes.h"
#include "tf_ops/core/spec/spec.h"

namespace parcel {

// Compiles `text`, or finds it in a bounded cache.
SpecPtr GetSpec(std::string_view text);

inline tensorflow::DataType DataTypeOf(const Component& component) {
  return static_cast<tensorflow::DataType>(component.dtype);
}

// A text of up to so many bytes lies in the string itself.
inline constexpr size_t kShortString = 22;

// `string` is empty, or, for a short text, not made yet.
[[gnu::always_inline]] inline void AssignNew(tensorflow::tstring& string, const char* bytes, size_t length) {
  if (length > kShortString) return void(string.assign(bytes, length));
  // Made again, so that the compiler knows it to be empty.
  (new (&string) tensorflow::tstring)->resize_uninitialized(length);
  CopyText(string.mdata(), bytes, length);
}

}  // namespace parcel

#endif  // TF_OPS_TF_VALUES_ELEMENTS_H_
