// Batches in the core's own memory, and fields that are described without a spec.
#ifndef TF_OPS_CORE_SHARDS_BUFFERS_H_
#define TF_OPS_CORE_SHARDS_BUFFERS_H_

#include <cstdlib>
#include <memory>
#include <vector>

#include "tf_ops/core/format/view.h"
#include "tf_ops/core/spec/json.h"

namespace parcel {

// Fields like `fields`, with their components numbered from 0, and each string a view of its stored bytes.
std::vector<Field> AsStored(std::vector<Field> fields);
// Such fields from a list of {"path", "kind", "dtype", "shape", "ragged_rank", "splits_dtype"}.
std::vector<Field> FieldsOf(const Json& list);

using Buffer = std::unique_ptr<char, decltype(&std::free)>;
// Not cleared, and aligned for any element.
Buffer NewBuffer(int64_t size);

// Holds the components of fields that AsStored or FieldsOf gave.
class Buffers : public Sink {
 public:
  explicit Buffers(const std::vector<Field>& fields);

  char* Allocate(int component, const Dims& shape) override;

  std::vector<View> Views() const;
  // Copies the text of all strings, so that what they viewed may go.
  void OwnText();

 private:
  const std::vector<Field>& fields_;
  std::vector<int> element_sizes_;
  std::vector<Array> arrays_;
  std::vector<Buffer> buffers_;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_SHARDS_BUFFERS_H_
