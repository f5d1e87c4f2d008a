// The shard files of a plan, read as one numbered run of blocks.
#ifndef TF_OPS_CORE_SHARDS_BLOCKS_H_
#define TF_OPS_CORE_SHARDS_BLOCKS_H_

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "tf_ops/core/runtime/task.h"
#include "tf_ops/core/shards/host.h"
#include "tf_ops/core/shards/loaded_block.h"
#include "tf_ops/core/shards/plan.h"
#include "tf_ops/core/shards/remote.h"

namespace parcel {

// Rows [begin, end), counted over all shards.
struct RowRange {
  int64_t begin;
  int64_t end;
};

// It keeps the index of each file that it has met. Of local files it keeps one open, or a few for a shuffle, and serves
// one thread. Remote ones all stay open, and any number of threads may read them.
class BlockReader {
 public:
  BlockReader(const Plan& plan, const Host& host, TaskGroup& tasks)
      : plan_(plan), host_(host), tasks_(tasks), shards_(plan.files.size()) {
    KeepFreedBatches();
  }

  const ShardFile& FileOf(int64_t block) const;
  const ShardFile& FileWith(int64_t row) const;
  // These two read a file's index when they first need it.
  RowRange RowsOf(int64_t block);
  int64_t BlockWith(int64_t row);

  // Whether RowsOf would answer without reading.
  bool HasIndex(const ShardFile& file) { return StateOf(file).has_index; }
  // Reads the indexes of those that are remote, many at once.
  void FetchIndexes(const std::vector<const ShardFile*>& files);

  // Opens the block's file, and leaves the rest to a function that any thread may call. `arena` may be null.
  struct Loader {
    int64_t stored_size;
    std::function<std::shared_ptr<const LoadedBlock>(Arena* arena)> load;
    std::shared_ptr<const File> file;
  };
  Loader LoaderOf(int64_t block, std::shared_ptr<JoinedRead> joined = nullptr);
  // Of the blocks `first` to `last`, which are in one file.
  std::shared_ptr<JoinedRead> JoinedReadOf(int64_t first, int64_t last);
  std::shared_ptr<const LoadedBlock> Load(int64_t block) { return LoaderOf(block).load(nullptr); }

 private:
  struct ShardState {
    std::recursive_timed_mutex mutex;
    std::atomic<bool> has_index = false;
    std::vector<BlockEntry> index;
    std::shared_ptr<File> file;
  };

  ShardState& StateOf(const ShardFile& file) { return shards_[&file - plan_.files.data()]; }
  const std::vector<BlockEntry>& IndexOf(const ShardFile& file);
  std::shared_ptr<const File> Open(const ShardFile& file);

  const Plan& plan_;
  const Host& host_;
  TaskGroup& tasks_;
  std::vector<ShardState> shards_;
  std::deque<ShardState*> open_local_;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_SHARDS_BLOCKS_H_
