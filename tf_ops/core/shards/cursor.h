// One pass over the rows of a plan: the one reader behind tf.data's source and parcelio's batches.
#ifndef TF_OPS_CORE_SHARDS_CURSOR_H_
#define TF_OPS_CORE_SHARDS_CURSOR_H_

#include <memory>
#include <optional>
#include <vector>

#include "tf_ops/core/shards/shuffle.h"
#include "tf_ops/core/shards/window.h"

namespace parcel {

// Serves one thread at a time. The selections that it gives can be gathered on any.
class Cursor {
 public:
  // Where it stands, apart from the order of blocks.
  struct State {
    std::optional<int64_t> seed;  // Of this epoch's windows.
    int64_t windows = 0;          // How many of the plan's it has begun.
    int64_t blocks_left = 0;      // Of the last of those, if it comes in parts.
    std::vector<int64_t> blocks;
    int64_t position = 0;
    std::vector<int64_t> blocks_ahead;  // Taken from the order, and in no window yet.
  };

  // `epochs` is null for the written order. While one window is given out, the next is loaded, unless other readers
  // draw from the same order: they would go without those blocks.
  Cursor(const Plan& plan, const Host& host, TaskGroup& tasks, std::shared_ptr<Epochs> epochs, NextBlock next_block,
         bool is_order_shared = false);

  // Up to `rows` rows, and none at the end. With 0, the rows of one window, which in the written order is one block.
  Selection Next(int64_t rows);
  // For a new cursor: moves past so many rows. Of the blocks, it reads only those of the window in which it stops.
  void Skip(int64_t rows);
  // What Next will give after `skipped` more calls, if the window holds all of that.
  std::optional<Selection> Peek(int64_t rows, int64_t skipped) const;
  // About how much of the window's memory so many rows take.
  int64_t BytesOf(int64_t rows) const { return window_.bytes() * std::min(1.0, rows / (window_.rows() + 1.0)); }

  // Whether Next(rows) would let go of a window so large that it should not be held beside the next.
  bool EndsLargeWindow(int64_t rows) const;

  State state() const;
  // For a new cursor, whose order of blocks has been restored already.
  void Restore(const State& state);

 private:
  bool Refill();
  // The same rows, in memory of their own.
  Selection Copied(const Selection& selection) const;
  // How many blocks the next window of a spread order has.
  int64_t PlannedBlocks() const;
  bool IsAsPlanned(int64_t rows, int64_t blocks_taken) const;
  bool IsTooLarge(int64_t blocks_taken) const;

  const Plan& plan_;
  const std::shared_ptr<Epochs> epochs_;
  const bool preloads_;
  BlocksAhead ahead_;
  Window window_;
  std::optional<int64_t> seed_;
  int64_t windows_ = 0;
  int64_t blocks_left_ = 0;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_SHARDS_CURSOR_H_
