// Decodes the next batches on a spare core, while Python works with the last one.
#ifndef TF_OPS_C_API_ARROW_BATCHES_H_
#define TF_OPS_C_API_ARROW_BATCHES_H_

#include <optional>

#include "tf_ops/c_api/arrow.h"
#include "tf_ops/core/runtime/interrupt.h"
#include "tf_ops/core/runtime/read_ahead.h"
#include "tf_ops/core/shards/cursor.h"

namespace parcel {

// Serves one thread. It moves the cursor past batches that are not given out yet, so it suits no reader that saves its
// place.
class ArrowBatches {
 public:
  ArrowBatches(const std::vector<Field>& fields, Cursor& cursor, TaskGroup& tasks)
      : fields_(fields), cursor_(cursor), queue_(tasks) {}

  // Nothing at the end. What went wrong with a batch is thrown in its turn.
  std::optional<ArrowBatch> Next(int64_t rows) {
    // The batches that wait here hold their window.
    while (queue_.empty() || (queue_.size() <= depth_ && !cursor_.EndsLargeWindow(rows))) queue_.Push(WorkFor(rows));
    const auto first = queue_.Pop();
    depth_ = is_small_ && first.task->duration() > kMinWork ? std::min(depth_ + 1, kMaxAhead) : 0;
    return first.Take();
  }

 private:
  using Batch = std::optional<ArrowBatch>;

  static constexpr size_t kMaxAhead = 3;
  static constexpr std::chrono::microseconds kMinWork{100};
  // As the blocks hold them. Decoded, they may be several times as large.
  static constexpr int64_t kMaxBatchBytes = 4 << 20;

  std::function<Batch()> WorkFor(int64_t rows) {
    try {
      Selection selection = cursor_.Next(rows);
      is_small_ = cursor_.BytesOf(selection.rows) * static_cast<int64_t>(selection.owners.size()) <= kMaxBatchBytes;
      return [&fields = fields_, selection = std::move(selection)]() -> Batch {
        if (selection.rows == 0) return std::nullopt;
        return ArrowBatch(fields, selection);
      };
    } catch (const Interrupted&) {
      throw;
    } catch (...) {
      return [error = std::current_exception()]() -> Batch { std::rethrow_exception(error); };
    }
  }

  const std::vector<Field>& fields_;
  Cursor& cursor_;
  size_t depth_ = 0;
  bool is_small_ = false;
  ReadAhead<Batch> queue_;
};

}  // namespace parcel

#endif  // TF_OPS_C_API_ARROW_BATCHES_H_
