// Memory for the blocks of a shuffle window, which are many, come together and go together.
#ifndef TF_OPS_CORE_FORMAT_ARENA_H_
#define TF_OPS_CORE_FORMAT_ARENA_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace parcel {

// To touch each small page of a window for the first time takes longer than to read the file. So buffers are cut from
// chunks in huge pages, where the system has those, and a chunk is used again once all its buffers have gone.
class Arena {
 public:
  // `size` bytes that are not cleared, and kReadPadding more. They may outlive the arena. Any thread may call this.
  std::shared_ptr<char[]> Allocate(int64_t size);

 private:
  struct Spare {
    std::mutex mutex;
    std::vector<std::shared_ptr<char[]>> chunks;
  };

  std::shared_ptr<char[]> TakeChunk();

  const std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
  std::mutex mutex_;
  std::weak_ptr<char[]> chunk_;
  int64_t used_ = 0;
  int64_t chunks_ = 0;
};

// Makes malloc keep the memory of a few batches when they are freed. Or each next one would fault in all its pages.
void KeepFreedBatches();

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_ARENA_H_
