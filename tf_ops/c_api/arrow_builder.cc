#include "tf_ops/c_api/arrow_builder.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

#include "tf_ops/core/shards/buffers.h"

namespace parcel {
namespace {

// The largest is below the size from which malloc maps fresh pages.
constexpr int64_t kLeastChunkBytes = 1 << 10, kMostChunkBytes = 120 << 10;
constexpr int64_t kAlignment = 16;

}  // namespace

struct ArrowBuilder::Memory {
  std::vector<Buffer> chunks;
  std::atomic<int64_t> holders = 0;

  // Returns how many arrays it has made holders.
  int64_t Lend(ArrowArray* array) {
    array->private_data = this;
    array->release = Release;
    int64_t count = 1;
    for (int64_t i = 0; i < array->n_children; ++i) count += Lend(array->children[i]);
    return count;
  }

  static void Release(ArrowArray* array) {
    auto* const memory = static_cast<Memory*>(array->private_data);
    const int64_t count = MarkReleased(array);
    if (memory->holders.fetch_sub(count) == count) delete memory;
  }

  // A child that has been moved out is marked already.
  static int64_t MarkReleased(ArrowArray* array) {
    if (std::exchange(array->release, nullptr) == nullptr) return 0;
    int64_t count = 1;
    for (int64_t i = 0; i < array->n_children; ++i) count += MarkReleased(array->children[i]);
    return count;
  }
};

ArrowBuilder::ArrowBuilder(int64_t expected_bytes)
    : memory_(std::make_unique<Memory>()), chunk_size_(std::clamp(expected_bytes, kLeastChunkBytes, kMostChunkBytes)) {}
ArrowBuilder::ArrowBuilder(ArrowBuilder&&) noexcept = default;
ArrowBuilder& ArrowBuilder::operator=(ArrowBuilder&&) noexcept = default;
ArrowBuilder::~ArrowBuilder() = default;

char* ArrowBuilder::Allocate(int64_t size) {
  size = (std::max<int64_t>(size, 1) + kAlignment - 1) / kAlignment * kAlignment;
  if (size > left_) {
    // So that no more than a quarter of a chunk is left unused for the next one.
    if (size > chunk_size_ / 4) return memory_->chunks.emplace_back(NewBuffer(size)).get();
    next_ = memory_->chunks.emplace_back(NewBuffer(chunk_size_)).get();
    left_ = chunk_size_;
  }
  left_ -= size;
  return std::exchange(next_, next_ + size);
}

ArrowArray* ArrowBuilder::Flat(int64_t length, std::initializer_list<const void*> buffers) {
  ArrowArray* const array = new (Allocate<ArrowArray>(1)) ArrowArray();
  array->length = length;
  array->n_buffers = 1 + buffers.size();
  array->buffers = Allocate<const void*>(array->n_buffers);
  array->buffers[0] = nullptr;
  std::copy(buffers.begin(), buffers.end(), array->buffers + 1);
  return array;
}

void ArrowBuilder::Adopt(ArrowArray* parent, ArrowArray* const* children, int64_t count) {
  parent->n_children = count;
  parent->children = Allocate<ArrowArray*>(count);
  std::copy_n(children, count, parent->children);
}

ArrowArray* ArrowBuilder::Nested(int64_t length, const std::vector<ArrowArray*>& children) {
  ArrowArray* const array = Flat(length, {});
  Adopt(array, children.data(), children.size());
  return array;
}

ArrowArray* ArrowBuilder::List(int64_t length, const void* offsets, ArrowArray* items) {
  ArrowArray* const array = Flat(length, {offsets});
  Adopt(array, &items, 1);
  return array;
}

ArrowArray* ArrowBuilder::Binary(const std::string_view* strings, int64_t count) {
  int64_t* const offsets = Allocate<int64_t>(count + 1);
  int64_t size = offsets[0] = 0;
  // Neighbouring rows of a block have their text in one piece, and each piece takes one copy.
  std::vector<int64_t> piece_ends;
  const char* end = count > 0 ? strings[0].data() : nullptr;
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view string = strings[i];
    if (string.data() != end) piece_ends.push_back(int64_t{i});
    end = string.data() + string.size();
    offsets[i + 1] = size += string.size();
  }
  if (count > 0) piece_ends.push_back(int64_t{count});
  char* const text = Allocate(size);
  int64_t first = 0;
  for (const int64_t stop : piece_ends) {
    Copy(text + offsets[first], strings[first].data(), offsets[stop] - offsets[first]);
    first = stop;
  }
  return Flat(count, {offsets, text});
}

ArrowArray* ArrowBuilder::Nulls(int64_t length) {
  ArrowArray* const array = Flat(length, {});
  array->n_buffers = 0;
  array->null_count = length;
  return array;
}

void ArrowBuilder::Export(ArrowArray* root, ArrowArray* to) {
  Memory* const memory = memory_.release();
  memory->holders = memory->Lend(root);
  *to = *root;
}

void ExportStream(ArrowSchema* schema, std::function<bool(ArrowArray*)> next, ArrowArrayStream* to) {
  struct State {
    ArrowSchema* schema;
    std::function<bool(ArrowArray*)> next;
  };
  to->private_data = new State{schema, std::move(next)};
  to->get_schema = [](ArrowArrayStream* stream, ArrowSchema* out) {
    ArrowSchema* const given = std::exchange(static_cast<State*>(stream->private_data)->schema, nullptr);
    if (given == nullptr) return EINVAL;
    *out = *given;
    given->release = nullptr;
    return 0;
  };
  to->get_next = [](ArrowArrayStream* stream, ArrowArray* out) {
    out->release = nullptr;
    return static_cast<State*>(stream->private_data)->next(out) ? 0 : EIO;
  };
  to->get_last_error = [](ArrowArrayStream*) -> const char* { return nullptr; };
  to->release = [](ArrowArrayStream* stream) {
    delete static_cast<State*>(stream->private_data);
    stream->release = nullptr;
  };
}

}  // namespace parcel
