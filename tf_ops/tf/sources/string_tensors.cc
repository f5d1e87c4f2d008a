#include "tf_ops/tf/sources/string_tensors.h"

#include <utility>

#include "tensorflow/core/framework/allocation_description.pb.h"

namespace parcel {
namespace {

class CountedStrings : public tensorflow::TensorBuffer {
 public:
  // `memory` is a tensor of strings, or of the plain bytes of short ones.
  explicit CountedStrings(tensorflow::Tensor memory)
      : TensorBuffer(memory.data()), memory_(std::move(memory)), bytes_(memory_.TotalBytes()) {}

  static tensorflow::Tensor Over(tensorflow::Tensor memory, tensorflow::TensorShape shape) {
    tensorflow::core::RefCountPtr<TensorBuffer> buffer(new CountedStrings(std::move(memory)));
    return {tensorflow::DT_STRING, std::move(shape), std::move(buffer)};
  }

  size_t size() const override { return memory_.NumElements() * (HasObjects() ? sizeof(tensorflow::tstring) : 1); }
  TensorBuffer* root_buffer() override { return this; }
  // Or an op could take it for its output, and write long strings that nobody frees.
  bool OwnsMemory() const override { return HasObjects(); }

  void FillAllocationDescription(tensorflow::AllocationDescription* to) const override {
    to->set_requested_bytes(size());
  }

  bool GetAllocatedBytes(size_t* bytes) const override {
    *bytes = bytes_;
    return true;
  }

 private:
  bool HasObjects() const { return memory_.dtype() == tensorflow::DT_STRING; }

  const tensorflow::Tensor memory_;
  const size_t bytes_;
};

}  // namespace

tensorflow::Tensor WithBytesCounted(tensorflow::Tensor tensor) {
  constexpr int64_t kFewStrings = 64;
  if (tensor.dtype() != tensorflow::DT_STRING || tensor.NumElements() < kFewStrings) return tensor;
  if (!tensor.RefCountIsOne()) return tensor;  // As of NewShortStrings.
  tensorflow::TensorShape shape = tensor.shape();
  return CountedStrings::Over(std::move(tensor), std::move(shape));
}

tensorflow::Tensor NewShortStrings(const Dims& dims, tensorflow::Allocator* allocator) {
  tensorflow::TensorShape shape(dims);
  const int64_t bytes = shape.num_elements() * sizeof(tensorflow::tstring);
  return CountedStrings::Over(NewTensor(tensorflow::DT_UINT8, {bytes}, allocator), std::move(shape));
}

}  // namespace parcel
