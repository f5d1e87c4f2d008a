// tf.data's own form of an element, in which a ragged or sparse tensor is one variant. A source that gives this form
// needs no mapped function after it.
#ifndef TF_OPS_TF_SOURCES_DATA_ELEMENTS_H_
#define TF_OPS_TF_SOURCES_DATA_ELEMENTS_H_

#include "tensorflow/core/framework/variant.h"
#include "tensorflow/core/framework/variant_encode_decode.h"
#include "tensorflow/core/framework/variant_op_registry.h"
#include "tf_ops/tf/sources/string_tensors.h"
#include "tf_ops/tf/values/value.h"

namespace parcel {

// RaggedTensorVariant's methods are in a library that ops cannot link, so one is made by name, and then copied.
inline const tensorflow::Variant& RaggedPrototype() {
  static const tensorflow::Variant& prototype = *[] {
    tensorflow::VariantTensorDataProto proto;
    proto.set_type_name("RaggedTensorVariant");
    tensorflow::Tensor(0.0f).AsProtoField(proto.add_tensors());
    auto* variant = new tensorflow::Variant(std::move(proto));
    if (!tensorflow::DecodeUnaryVariant(variant)) variant->clear();
    return variant;
  }();
  return prototype;
}

inline tensorflow::Tensor RaggedElement(const Field& field, Tensors& components) {
  tensorflow::VariantTensorData data;
  data.set_type_name("RaggedTensorVariant");
  for (int level = 0; level < field.ragged_rank; ++level) {
    data.tensors_.push_back(std::move(components[field.splits_component(level)]));
  }
  data.tensors_.push_back(std::move(components[field.values_component()]));
  tensorflow::Tensor element = NewTensor(tensorflow::DT_VARIANT, {});
  tensorflow::Variant& variant = element.scalar<tensorflow::Variant>()() = RaggedPrototype();
  if (variant.is_empty() || !variant.Decode(std::move(data)))
    Mismatch("this program lacks TensorFlow's ragged kernels");
  return element;
}

inline tensorflow::Tensor SparseElement(const Field& field, Tensors& components) {
  tensorflow::Tensor element = NewTensor(tensorflow::DT_VARIANT, {3});
  for (int i = 0; i < 3; ++i) element.vec<tensorflow::Variant>()(i) = std::move(components[field.first_component + i]);
  return element;
}

inline tensorflow::Tensor DenseElement(const Field& field, Tensors& components) {
  return WithBytesCounted(std::move(components[field.first_component]));
}

// `spec` has no shape fields.
inline Tensors DataElement(const Spec& spec, Tensors components) {
  Tensors element;
  element.reserve(spec.fields.size());
  for (const Field& field : spec.fields) {
    element.push_back(field.kind == Kind::kSparse ? SparseElement(field, components)
                      : field.ragged_rank > 0     ? RaggedElement(field, components)
                                                  : DenseElement(field, components));
  }
  return element;
}

}  // namespace parcel

#endif  // TF_OPS_TF_SOURCES_DATA_ELEMENTS_H_
