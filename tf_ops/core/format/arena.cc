#include "tf_ops/core/format/arena.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "tf_ops/core/format/encoding.h"

namespace parcel {
namespace {

constexpr int64_t kHugePage = 2 << 20, kChunkSize = 4 * kHugePage;

// One page more, so that the chunk can start where a huge one does.
constexpr size_t kMapped = kChunkSize + kHugePage;

// The mappings of arenas that have gone, enough for most windows. The next epoch's arena takes them, and so is
// spared the clearing of new pages. Until then the system may take their memory. A lock could be held across a fork.
std::atomic<void*> idle_mappings[24];

char* ChunkIn(void* mapping) { return static_cast<char*>(mapping) + -reinterpret_cast<uintptr_t>(mapping) % kHugePage; }

void* TakeMapping() {
  for (std::atomic<void*>& slot : idle_mappings) {
    if (void* const mapping = slot.exchange(nullptr)) return mapping;
  }
  void* const mapping = mmap(nullptr, kMapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  madvise(ChunkIn(mapping), kChunkSize, MADV_HUGEPAGE);  // Only advice: small pages serve too.
  return mapping;
}

void GiveBack(void* mapping) {
  constexpr int kFreeLazily = 8;  // MADV_FREE, which the C library that the wheels are built against lacks.
  if (madvise(ChunkIn(mapping), kChunkSize, kFreeLazily) == 0) {
    for (std::atomic<void*>& slot : idle_mappings) {
      if (void* empty = nullptr; slot.compare_exchange_strong(empty, mapping)) return;
    }
  }
  munmap(mapping, kMapped);
}

std::shared_ptr<char[]> NewChunk() {
  void* const mapping = TakeMapping();
  return {ChunkIn(mapping), [mapping](char*) { GiveBack(mapping); }};
}

}  // namespace

// glibc keeps twice the size of the largest mapped allocation that was freed, unless the user has set a size; see
// M_MMAP_THRESHOLD in mallopt(3). So this does what freeing any large array does, and touches none of its pages.
void KeepFreedBatches() {
  static std::atomic<bool> is_done = false;
  if (is_done.exchange(true)) return;
  void* volatile large = std::malloc(2 * kChunkSize);
  std::free(large);
}

std::shared_ptr<char[]> Arena::Allocate(int64_t size) {
  if (size > kChunkSize / 4) return encoding::NewBuffer(size);
  size += kReadPadding;
  std::lock_guard lock(mutex_);
  std::shared_ptr<char[]> chunk = chunk_.lock();
  if (chunk == nullptr || size > kChunkSize - used_) {
    chunk_ = chunk = TakeChunk();
    used_ = 0;
  }
  used_ += size;
  return {chunk, chunk.get() + used_ - size};
}

std::shared_ptr<char[]> Arena::TakeChunk() {
  std::shared_ptr<char[]> chunk;
  {
    std::lock_guard lock(spare_->mutex);
    if (spare_->chunks.empty()) {
      spare_->chunks.reserve(++chunks_);  // So that giving one back cannot fail.
    } else {
      chunk = std::move(spare_->chunks.back());
      spare_->chunks.pop_back();
    }
  }
  if (chunk == nullptr) chunk = NewChunk();
  return {chunk.get(), [chunk, spare = spare_](char*) mutable {
            std::lock_guard lock(spare->mutex);
            spare->chunks.push_back(std::move(chunk));
          }};
}

}  // namespace parcel
