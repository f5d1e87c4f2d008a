#include "tf_ops/core/shards/cursor.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/shards/buffers.h"

namespace parcel {

// With the blocks that are read ahead, two windows of this size would pass the 512 MiB that the manual promises. So the
// batch that ends a large one copies its few rows out of it, and the window goes before the next is loaded.
constexpr int64_t kMaxWindowBytes = 240 << 20;

Cursor::Cursor(const Plan& plan, const Host& host, TaskGroup& tasks, std::shared_ptr<Epochs> epochs,
               NextBlock next_block, bool is_order_shared)
    : plan_(plan),
      epochs_(std::move(epochs)),
      preloads_(plan.order == Plan::Order::kSpread && !is_order_shared),
      ahead_(plan, host, tasks, std::move(next_block)) {}

Selection Cursor::Next(int64_t rows) {
  if (preloads_ && window_.left() > 0) {
    // No more than one window may hold, since malloc can keep what one thread freed while another asks for more.
    ahead_.Preload(PlannedBlocks() + kMaxBlocksAhead, kMaxWindowBytes - window_.bytes());
  }
  Selection selection;
  // A batch with a good part of the window would gain nothing by a copy.
  if (EndsLargeWindow(rows) && window_.left() > 0 && window_.left() < window_.rows() / 2) {
    window_.Take(window_.left(), selection);
    selection = Copied(selection);
  }
  while (selection.rows < std::max<int64_t>(rows, 1) && (window_.left() > 0 || Refill())) {
    window_.Take(rows == 0 ? window_.left() : std::min(window_.left(), rows - selection.rows), selection);
  }
  return selection;
}

void Cursor::Skip(int64_t rows) {
  if (epochs_ && !seed_) seed_ = epochs_->NextSeed();
  for (;; ++windows_) {
    int64_t held = 0, taken = 0;
    for (std::optional<int64_t> more; !IsAsPlanned(held, taken) && (more = ahead_.RowsAt(taken)); ++taken)
      held += *more;
    if (held == 0 || held > rows) break;
    ahead_.Drop(taken);
    rows -= held;
  }
  while (rows > 0 && Refill()) {
    window_.Seek(std::min(rows, window_.rows()));
    rows -= window_.position();
  }
}

bool Cursor::EndsLargeWindow(int64_t rows) const {
  return window_.left() < std::max<int64_t>(rows, 1) && window_.bytes() > kMaxWindowBytes / 2;
}

Selection Cursor::Copied(const Selection& selection) const {
  const std::vector<Field> fields = AsStored(plan_.fields);
  Buffers batch(fields);
  selection.Gather(fields, batch);
  const auto columns = std::make_shared<LoadedBlock>(fields, batch.Views());
  const int32_t rows = selection.rows;
  if (selection.block_rows.empty()) return {{{columns->columns(), 0, rows}}, {}, {columns}, rows};
  Arena arena;
  const auto block = std::make_shared<RowBlock>(fields, columns->columns(), rows, arena);
  Selection copy = {{}, {}, {block}, rows};
  for (int32_t row = 0; row < rows; ++row) copy.block_rows.push_back({block.get(), row});
  return copy;
}

std::optional<Selection> Cursor::Peek(int64_t rows, int64_t skipped) const {
  if (window_.left() / rows <= skipped) return std::nullopt;
  Selection selection;
  window_.Peek(rows * skipped, rows, selection);
  return selection;
}

Cursor::State Cursor::state() const {
  return {seed_, windows_, blocks_left_, window_.numbers(), window_.position(), ahead_.numbers()};
}

void Cursor::Restore(const State& state) {
  seed_ = state.seed;
  windows_ = state.windows;
  blocks_left_ = state.blocks_left;
  ahead_.TakeFirst(state.blocks);
  ahead_.TakeFirst(state.blocks_ahead);
  for (size_t i = 0; i < state.blocks.size(); ++i) window_.Add(*ahead_.Next());
  if (seed_) window_.Shuffle(*seed_);
  window_.Seek(state.position);
}

bool Cursor::Refill() {
  window_.Clear();
  if (epochs_ && !seed_) seed_ = epochs_->NextSeed();
  int64_t taken = 0;
  try {
    for (; !IsAsPlanned(window_.rows(), taken) && !IsTooLarge(taken); ++taken) {
      std::optional<ReadyBlock> block = ahead_.Next();
      if (!block) break;
      window_.Add(std::move(*block));
    }
  } catch (...) {
    // A caller that ignores errors goes on with the sound blocks.
    if (seed_) window_.Shuffle(*seed_);
    throw;
  }
  const int64_t left = plan_.order == Plan::Order::kSpread ? PlannedBlocks() - taken : 0;
  const bool ends_parts = blocks_left_ > 0 && left <= 0;
  windows_ += blocks_left_ == 0;
  blocks_left_ = std::max<int64_t>(left, 0);
  if (seed_) window_.Shuffle(*seed_);
  return window_.left() > 0 || (ends_parts && Refill());
}

int64_t Cursor::PlannedBlocks() const {
  if (blocks_left_ > 0) return blocks_left_;
  return plan_.blocks / plan_.windows() + (windows_ < plan_.blocks % plan_.windows());
}

bool Cursor::IsAsPlanned(int64_t rows, int64_t blocks_taken) const {
  if (plan_.order != Plan::Order::kSpread) return rows > 0 && rows >= plan_.window_rows;
  // The last part of a window may hold only other workers' blocks, and must still end where the window does.
  return (rows > 0 || blocks_left_ > 0) && blocks_taken >= PlannedBlocks();
}

// A planned window that memory cannot hold comes in parts of about equal size. The later ones keep their blocks, so
// that Skip finds them without knowing what a block decodes to.
bool Cursor::IsTooLarge(int64_t blocks_taken) const {
  if (window_.bytes() >= kMaxWindowBytes) return true;
  if (plan_.order != Plan::Order::kSpread || window_.bytes() < kMaxWindowBytes / 2) return false;
  const double parts = std::ceil(1.0 * window_.bytes() / blocks_taken * PlannedBlocks() / kMaxWindowBytes);
  return blocks_taken * parts >= PlannedBlocks();
}

}  // namespace parcel
