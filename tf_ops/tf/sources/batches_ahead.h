// Gathers the next few batches of a shuffle window on other threads, and gives them out in their order.
#ifndef TF_OPS_TF_SOURCES_BATCHES_AHEAD_H_
#define TF_OPS_TF_SOURCES_BATCHES_AHEAD_H_

#include "tf_ops/core/runtime/pool.h"
#include "tf_ops/core/runtime/read_ahead.h"
#include "tf_ops/core/shards/cursor.h"
#include "tf_ops/tf/values/value.h"

namespace parcel {

// Serves one thread at a time. The cursor is not moved past a batch before it is given out, so checkpoints need not
// know of this.
class BatchesAhead {
 public:
  using Gather = std::function<Tensors(const Selection&)>;

  BatchesAhead(const Cursor& cursor, TaskGroup& tasks, int64_t batch_size)
      : cursor_(cursor), batch_size_(batch_size), queue_(tasks) {}

  // `selection` is the one that the cursor has just given.
  Tensors Next(const Selection& selection, const Gather& gather) {
    if (queue_.empty()) queue_.Push([selection, gather] { return gather(selection); });
    while (queue_.size() <= depth_) {
      std::optional<Selection> later = cursor_.Peek(batch_size_, queue_.size() - 1);
      if (!later) break;
      queue_.PushDeferred([later = std::move(*later), gather] { return gather(later); });
      queue_.OfferLast(Threads::kSpareCores);
    }
    const auto first = queue_.Pop();
    const size_t limit = cursor_.BytesOf(batch_size_) > kMaxBatchBytes ? 0 : max_depth_;
    const bool pays = first.task->duration() > kSteadyHandOverTime;
    depth_ = std::min(pays ? depth_ + 1 : std::max<size_t>(depth_, 1) - 1, limit);
    return first.Take();
  }

 private:
  // As the window holds them. Tensors may be several times as large.
  static constexpr int64_t kMaxBatchBytes = 4 << 20;

  const Cursor& cursor_;
  const int64_t batch_size_;
  const size_t max_depth_ = std::min(2 * (pool::Cores() - 1), 4);
  size_t depth_ = 0;
  ReadAhead<Tensors> queue_;
};

}  // namespace parcel

#endif  // TF_OPS_TF_SOURCES_BATCHES_AHEAD_H_
