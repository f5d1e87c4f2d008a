// Reads rows by their numbers.
#ifndef TF_OPS_CORE_SHARDS_ROW_PICKER_H_
#define TF_OPS_CORE_SHARDS_ROW_PICKER_H_

#include <atomic>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tf_ops/core/format/block_map.h"
#include "tf_ops/core/shards/window.h"

namespace parcel {

// Serves one thread. It keeps the last block, so that neighbouring rows cost one read even when asked for one by one.
// Of other local blocks it keeps a map, so that it need not read all of one twice. Where a map would save nothing, and
// the dataset is small, it keeps the block itself.
class RowPicker {
 public:
  // The plan's fields are as AsStored gives them.
  RowPicker(const Plan& plan, const Host& host, TaskGroup& tasks);

  // The rows in the order asked. Each block is read once, and few are held at a time.
  Selection Take(const std::vector<int64_t>& rows);

 private:
  struct Wanted {
    int64_t block;
    std::vector<int32_t> rows;  // Ascending, and counted from its start.
  };

  // One block, as far as it was read.
  struct Loaded {
    const Column* columns;
    std::shared_ptr<const void> owner;
    int64_t size;  // 0 if it stays in memory anyway.
    std::shared_ptr<const LoadedBlock> whole;
    std::shared_ptr<const BlockMap> new_map;
    bool is_to_keep = false;
  };

  // The wanted rows of a few blocks, as one run each.
  struct Picked {
    Selection rows;
    std::vector<std::pair<int64_t, std::shared_ptr<const BlockMap>>> new_maps;
    std::vector<std::pair<int64_t, std::shared_ptr<const LoadedBlock>>> to_keep;
    std::shared_ptr<const LoadedBlock> last;
  };

  std::vector<Wanted> Locate(const std::vector<int64_t>& sorted);
  // Work for any thread on the next few of `blocks`, from `next`, which it moves past them.
  std::function<Picked()> WorkFor(const std::vector<Wanted>& blocks, size_t& next);
  std::function<Loaded()> LoaderOf(const Wanted& wanted);

  const Plan& plan_;
  const Host& host_;
  TaskGroup& tasks_;
  BlockReader reader_;
  std::unordered_map<int64_t, std::shared_ptr<const BlockMap>> maps_;
  int64_t map_bytes_ = 0;
  std::unordered_map<int64_t, std::shared_ptr<const LoadedBlock>> kept_;
  std::atomic<int64_t> room_to_keep_;
  int64_t last_block_ = -1;
  std::shared_ptr<const LoadedBlock> last_;  // Null if only a part of it was read.
};

}  // namespace parcel

#endif  // TF_OPS_CORE_SHARDS_ROW_PICKER_H_
