// Builds a tree of arrays of Arrow's C data interface, with all its parts in a few allocations.
#ifndef TF_OPS_C_API_ARROW_BUILDER_H_
#define TF_OPS_C_API_ARROW_BUILDER_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/arrow_interface.h"
#include "tf_ops/core/format/bytes.h"

namespace parcel {

// It owns all that it has made, until Export.
class ArrowBuilder {
 public:
  // `expected_bytes` is about what the whole tree will take.
  explicit ArrowBuilder(int64_t expected_bytes = 0);
  ArrowBuilder(ArrowBuilder&&) noexcept;
  ArrowBuilder& operator=(ArrowBuilder&&) noexcept;
  ~ArrowBuilder();

  // Not cleared, and aligned for any element.
  char* Allocate(int64_t size);
  template <typename T>
  T* Allocate(int64_t count) {
    return reinterpret_cast<T*>(Allocate(Product(count, sizeof(T))));
  }

  // `buffers` are those after the validity bitmap, which is left null.
  ArrowArray* Flat(int64_t length, std::initializer_list<const void*> buffers);
  // A struct, or with one child, also a fixed-size list.
  ArrowArray* Nested(int64_t length, const std::vector<ArrowArray*>& children);
  // A large list, from `length + 1` int64 offsets.
  ArrowArray* List(int64_t length, const void* offsets, ArrowArray* items);
  // A large binary array with a copy of `strings`.
  ArrowArray* Binary(const std::string_view* strings, int64_t count);
  ArrowArray* Nulls(int64_t length);

  // The last call. Any array of the tree can be moved out and released by itself; the memory goes with the last one.
  void Export(ArrowArray* root, ArrowArray* to);

 private:
  struct Memory;

  void Adopt(ArrowArray* parent, ArrowArray* const* children, int64_t count);

  std::unique_ptr<Memory> memory_;
  int64_t chunk_size_;
  char* next_ = nullptr;
  int64_t left_ = 0;
};

// A stream that gives `schema` away, once. `next` fills an array, or leaves it alone at the end; false is a failure.
void ExportStream(ArrowSchema* schema, std::function<bool(ArrowArray*)> next, ArrowArrayStream* to);

}  // namespace parcel

#endif  // TF_OPS_C_API_ARROW_BUILDER_H_
