// Reads and decodes the next few blocks at once, and gives them out in their order.
#ifndef TF_OPS_CORE_SHARDS_BLOCKS_AHEAD_H_
#define TF_OPS_CORE_SHARDS_BLOCKS_AHEAD_H_

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tf_ops/core/format/row_block.h"
#include "tf_ops/core/runtime/read_ahead.h"
#include "tf_ops/core/shards/blocks.h"
#include "tf_ops/core/shards/share.h"

namespace parcel {

inline constexpr int kMaxBlocksAhead = 8;

// Nothing at the end.
using NextBlock = std::function<std::optional<int64_t>()>;

struct ReadyBlock {
  int64_t number = 0;
  // Those of the plan, counted from the start of the block. If there are none, it was not read.
  std::vector<RowRange> rows;
  // One or the other, and the same for all blocks of a plan.
  std::shared_ptr<const LoadedBlock> by_columns;
  std::shared_ptr<const RowBlock> by_rows;

  // The bytes held in memory.
  int64_t size() const { return by_columns ? by_columns->size() : by_rows ? by_rows->size() : 0; }
};

// Serves one thread. It starts with no block ahead, so a glance costs one block. It adds one for each that was slow to
// read, and drops one for each that was quicker than to hand it to another thread and back. Only the slowest, which may
// be waiting for a disk, get more threads than there are spare cores.
//
// Remote blocks are always slow. Each request for them gets a thread of its own, and small neighbours share a request.
class BlocksAhead {
 public:
  BlocksAhead(const Plan& plan, const Host& host, TaskGroup& tasks, NextBlock next_block);

  // Nothing at the end. What went wrong with a block is thrown in its turn, and the next call goes on past it.
  std::optional<ReadyBlock> Next();
  // Starts a few more local blocks on spare cores, unless `blocks` are ahead already, or those that are ready hold
  // `bytes`. It waits for none, so it is to be called again and again.
  void Preload(size_t blocks, int64_t bytes);

  // The blocks that it has taken from the order and not given out.
  std::vector<int64_t> numbers() const;
  // Before the first call of Next: these come after any given before, and before the order's.
  void TakeFirst(const std::vector<int64_t>& numbers) { first_.insert(first_.end(), numbers.begin(), numbers.end()); }
  // Before the first call of Next: how many of the plan's rows the block at that place in the order has, or nothing
  // past the end. It reads only indexes.
  std::optional<int64_t> RowsAt(size_t place);
  // Likewise: leaves out the first `count` blocks, whose rows have been asked for.
  void Drop(size_t count) { first_.erase(first_.begin(), first_.begin() + count); }

 private:
  struct Note {
    int64_t number;
    int64_t stored_size;
    bool ends_request = false;
  };

  struct Work {
    int64_t stored_size;  // 0 if there is nothing to read.
    std::function<ReadyBlock()> run;
  };

  void Fill();
  bool TryShare();
  // Whether the order has a block at that place in `first_`.
  bool Draw(size_t place);
  // Queues the next block, or the next few, and starts to fetch them. Returns false if that must wait for room.
  bool Request();
  int64_t Neighbours(const ShardFile& file);
  bool IsNextRemote() const;
  // Queues the next block for this machine's cores, and returns its stored size, or 0 if there is nothing to read. A
  // failure to find it is thrown in its turn.
  int64_t QueueLocal();
  // Of the rows in the block, those that the plan wants, counted from its start.
  std::vector<RowRange> WantedRows(int64_t number);
  Work Prepare(int64_t number, bool is_held, std::shared_ptr<JoinedRead> joined);

  const Plan& plan_;
  const int max_depth_;
  const NextBlock next_block_;
  const bool by_rows_;
  BlockReader reader_;
  std::optional<Share> share_;
  Arena arena_;
  std::deque<int64_t> first_;
  ReadAhead<ReadyBlock, Note> queue_;
  bool ended_ = false;
  int depth_ = 1;
  Threads threads_ = Threads::kAll;
  int64_t max_remote_blocks_;
  // Of the queue.
  int reads_ = 0;
  int64_t stored_bytes_ = 0;
  std::atomic<int64_t> ready_bytes_ = 0;
  int requests_ = 0;
  int64_t remote_blocks_ = 0;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_SHARDS_BLOCKS_AHEAD_H_
