#include "tf_ops/core/shards/blocks_ahead.h"

#include <algorithm>
#include <utility>

#include "tf_ops/core/runtime/interrupt.h"
#include "tf_ops/core/runtime/python.h"

namespace parcel {
namespace {

constexpr int64_t kMaxBytesAhead = 32 << 20;
// Most of them may be blocks of other workers' shares.
constexpr size_t kMaxQueued = 4096;
// A shorter pass is over before a second thread has warmed up.
constexpr int64_t kLeastBlocksForSteadyRun = 64;

constexpr int64_t kMaxDecodedBytesAhead = 128 << 20;
constexpr int64_t kRequestBytes = 1 << 20;
constexpr int64_t kMaxBlocksInRequest = 32;
// Until one has shown how large they are. A writer's blocks decode to about 8 MB at most.
constexpr int64_t kFirstRemoteBlocks = 16;

// To transpose a block pays where a window is larger than the processor's caches, and a row lies in many small pieces.
bool PaysToTranspose(const Plan& plan) {
  constexpr int64_t kMinRows = 16384, kMinPieces = 4, kMaxBytesPerPiece = 128;
  // Besides its elements, a field has its row splits, and strings have their lengths and their starts.
  double pieces = 0;
  for (const Field& field : plan.fields) pieces += 1 + field.ragged_rank + (field.element == Element::kObject ? 2 : 0);
  double bytes = 0, cells = 0;
  for (const ShardFile& file : plan.files) {
    bytes += file.facts.size;
    cells += static_cast<double>(file.facts.rows) * plan.forms[file.form].columns;
  }
  return plan.order != Plan::Order::kWritten && std::min(plan.window_rows, plan.rows()) >= kMinRows &&
         pieces >= kMinPieces && bytes * plan.fields.size() <= kMaxBytesPerPiece * pieces * cells &&
         RowBlock::CanHold(plan.fields);
}

}  // namespace

BlocksAhead::BlocksAhead(const Plan& plan, const Host& host, TaskGroup& tasks, NextBlock next_block)
    : plan_(plan),
      max_depth_(tasks.max_threads() > 0 ? kMaxBlocksAhead : 1),
      next_block_(std::move(next_block)),
      by_rows_(PaysToTranspose(plan)),
      reader_(plan, host, tasks),
      queue_(tasks),
      max_remote_blocks_(kFirstRemoteBlocks) {}

std::optional<ReadyBlock> BlocksAhead::Next() {
  python::RunSignalHandlers();
  Fill();
  if (queue_.empty()) return std::nullopt;
  const auto [task, note, is_request] = queue_.Pop();
  if (is_request) {
    --remote_blocks_;
    requests_ -= note.ends_request;
  } else if (note.stored_size > 0) {
    --reads_;
    stored_bytes_ -= note.stored_size;
    // Nothing else can be done while a window is filled.
    const auto hand_over_time = plan_.blocks < kLeastBlocksForSteadyRun ? kHandOverTime : kSteadyHandOverTime;
    const bool pays = task->duration() > hand_over_time || plan_.order != Plan::Order::kWritten;
    depth_ = std::clamp(depth_ + (pays ? 1 : -1), 1, max_depth_);
    threads_ = task->duration() > kHandOverTime ? Threads::kAll : Threads::kSpareCores;
  }
  ReadyBlock block = task->Take();
  ready_bytes_ -= block.size();
  if (is_request && block.size() > 0) max_remote_blocks_ = std::max<int64_t>(kMaxDecodedBytesAhead / block.size(), 2);
  return block;
}

void BlocksAhead::Preload(size_t blocks, int64_t bytes) {
  const auto has_room = [&] {
    return queue_.size() < std::min(blocks, kMaxQueued) && ready_bytes_ < bytes && Draw(0) && !IsNextRemote();
  };
  if (max_depth_ == 1 || !has_room()) return;
  // Each of these holds a file open, and what it decodes to is not known yet. So they are as few as Fill would have.
  int unready = 0;
  int64_t unready_bytes = 0;
  for (const auto& [task, note, is_request] : queue_.entries()) {
    if (note.stored_size > 0 && !task->IsDone()) ++unready, unready_bytes += note.stored_size;
  }
  if (2 * unready > max_depth_) return;
  while (unready < max_depth_ && unready_bytes < kMaxBytesAhead && has_room()) {
    if (const int64_t size = QueueLocal()) {
      queue_.OfferLast(Threads::kSpareCores);
      ++unready, unready_bytes += size;
    }
  }
}

std::vector<int64_t> BlocksAhead::numbers() const {
  std::vector<int64_t> numbers;
  for (const auto& entry : queue_.entries()) numbers.push_back(entry.note.number);
  numbers.insert(numbers.end(), first_.begin(), first_.end());
  return numbers;
}

std::optional<int64_t> BlocksAhead::RowsAt(size_t place) {
  if (!Draw(place)) return std::nullopt;
  if (!share_) share_.emplace(plan_, reader_);
  int64_t rows = 0;
  for (const auto [begin, end] : WantedRows(first_[place])) rows += end - begin;
  return rows;
}

void BlocksAhead::Fill() {
  if (2 * reads_ > depth_) return;  // Several at a time, since to wake a thread takes long.
  while (reads_ < depth_ && stored_bytes_ < kMaxBytesAhead && queue_.size() < kMaxQueued && Draw(0)) {
    if (IsNextRemote() && TryShare()) {
      if (!Request()) return;
    } else if (QueueLocal() > 0 && reads_ > 1) {
      queue_.OfferLast(threads_);
    }
  }
}

bool BlocksAhead::IsNextRemote() const {
  const int64_t next = first_.front();
  return next >= 0 && next < plan_.blocks && IsRemote(reader_.FileOf(next));
}

bool BlocksAhead::TryShare() {
  try {
    if (!share_) share_.emplace(plan_, reader_);
    return true;
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    return false;  // QueueLocal meets the failure again, and gives it to the block.
  }
}

bool BlocksAhead::Draw(size_t place) {
  while (first_.size() <= place && !ended_) {
    const std::optional<int64_t> number = next_block_();
    if (number) first_.push_back(*number);
    ended_ = !number;
  }
  return place < first_.size();
}

bool BlocksAhead::Request() {
  if (requests_ >= kMaxRequestsAtOnce || remote_blocks_ >= max_remote_blocks_) return false;
  const int64_t first = first_.front();
  const ShardFile& file = reader_.FileOf(first);
  // Other workers' blocks must not take the place of requests, where that can be told without one.
  const bool is_unwanted = (share_->Within({file.first_row, file.first_row + file.facts.rows}).empty() ||
                            (reader_.HasIndex(file) && WantedRows(first).empty()));
  if (is_unwanted) {
    queue_.PushDeferred([] { return ReadyBlock(); }, {first, 0});
    first_.pop_front();
    return true;
  }
  const int64_t count = Neighbours(file);
  if (remote_blocks_ > 0 && remote_blocks_ + count > max_remote_blocks_) return false;
  const std::shared_ptr<JoinedRead> joined = count > 1 ? reader_.JoinedReadOf(first, first + count - 1) : nullptr;
  std::vector<std::pair<std::function<ReadyBlock()>, Note>> parts;
  for (int64_t number = first; number < first + count; ++number) {
    // The file's index is read on the other thread too.
    parts.emplace_back([this, number, joined] { return Prepare(number, true, joined).run(); },
                       Note{number, 0, number + 1 == first + count});
  }
  queue_.PushRequest(std::move(parts));
  first_.erase(first_.begin(), first_.begin() + count);
  ++requests_;
  remote_blocks_ += count;
  return true;
}

// How many of the next blocks follow each other in `file`, and are wanted whole.
int64_t BlocksAhead::Neighbours(const ShardFile& file) {
  const StoredForm& form = plan_.forms[file.form];
  const std::vector<RowRange> wanted = share_->Within({file.first_row, file.first_row + file.facts.rows});
  const bool is_all_wanted = wanted.size() == 1 && wanted[0].end - wanted[0].begin == file.facts.rows;
  if (static_cast<int>(form.positions.size()) < form.columns || !(is_all_wanted || reader_.HasIndex(file))) return 1;
  const int64_t first = first_.front();
  const int64_t most = std::min({kRequestBytes / (file.facts.size / file.facts.blocks + 1), kMaxBlocksInRequest,
                                 max_remote_blocks_ / 2, file.first_block + file.facts.blocks - first});
  int64_t count = 1;
  while (count < most && Draw(count) && first_[count] == first + count &&
         (is_all_wanted || !WantedRows(first + count).empty())) {
    ++count;
  }
  return count;
}

int64_t BlocksAhead::QueueLocal() {
  const int64_t number = first_.front();
  Work work;
  try {
    if (!share_) share_.emplace(plan_, reader_);
    // A block that goes before the next one comes is best left to malloc, whose memory is then still in the cache.
    const bool is_held = depth_ > 1 || plan_.order != Plan::Order::kWritten;
    work = Prepare(number, is_held, nullptr);
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    // It counts as a read, so that no more files are tried than would have been read.
    work = {1, [error = std::current_exception()]() -> ReadyBlock { std::rethrow_exception(error); }};
  }
  first_.pop_front();
  stored_bytes_ += work.stored_size;
  reads_ += work.stored_size > 0;
  queue_.PushDeferred(std::move(work.run), {number, work.stored_size});
  return work.stored_size;
}

std::vector<RowRange> BlocksAhead::WantedRows(int64_t number) {
  const ShardFile& file = reader_.FileOf(number);
  if (share_->Within({file.first_row, file.first_row + file.facts.rows}).empty()) return {};
  const RowRange all = reader_.RowsOf(number);
  std::vector<RowRange> rows = share_->Within(all);
  for (RowRange& range : rows) range = {range.begin - all.begin, range.end - all.begin};
  return rows;
}

BlocksAhead::Work BlocksAhead::Prepare(int64_t number, bool is_held, std::shared_ptr<JoinedRead> joined) {
  const std::vector<RowRange> rows = WantedRows(number);
  if (rows.empty()) return {0, [] { return ReadyBlock(); }};
  const RowRange all = reader_.RowsOf(number);
  BlockReader::Loader loader = reader_.LoaderOf(number, std::move(joined));
  const auto run = [this, number, rows, all, is_held, load = std::move(loader.load)] {
    ReadyBlock block = {number, rows, load(is_held && !by_rows_ ? &arena_ : nullptr), nullptr};
    if (by_rows_) {
      block.by_rows =
          std::make_shared<RowBlock>(plan_.fields, block.by_columns->columns(), all.end - all.begin, arena_);
      block.by_columns = nullptr;
    }
    ready_bytes_ += block.size();
    return block;
  };
  return {std::max<int64_t>(loader.stored_size, 1), run};
}

}  // namespace parcel
