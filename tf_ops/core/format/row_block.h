// A block turned so that each row lies in one place. A shuffled batch takes its rows from all over a large window, and
// in columns each of their values would be a miss of the cache and of the page table. It is never stored.
#ifndef TF_OPS_CORE_FORMAT_ROW_BLOCK_H_
#define TF_OPS_CORE_FORMAT_ROW_BLOCK_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "tf_ops/core/format/arena.h"
#include "tf_ops/core/format/column.h"

namespace parcel {

// A row has a cell for each field: first all their heads, of a few bytes each, and then their bodies. A scalar's head
// is its number, and it has no body. Any other head is 8 times the row's length plus the bit at which its numbers
// start. The body has those, packed as in the column, or strings as u32 lengths and text.
class RowBlock {
 public:
  // How one field's cells are read.
  struct Cells {
    uint64_t base;
    uint64_t head_mask;
    int64_t per_length;  // The numbers or strings for each unit of a row's length.
    int head_at;
    int bits;

    uint64_t Head(const char* row) const { return Load<uint64_t>(row + head_at) & head_mask; }
  };

  // Whether all are dense, or have one ragged dimension.
  static bool CanHold(const std::vector<Field>& fields);

  // Copies `columns`, which can go afterwards.
  RowBlock(const std::vector<Field>& fields, const Column* columns, int64_t rows, Arena& arena);

  // Each row ends where the next starts, the last one too.
  const char* row(int64_t i) const { return bytes_.get() + Load<int64_t>(start_of(i)); }
  // Where the offset of a row is kept.
  const char* start_of(int64_t i) const { return bytes_.get() + 8 * i; }
  int heads_size() const { return heads_size_; }
  const Cells* cells() const { return cells_.data(); }
  const Dims& inner_dims(int field) const { return inner_dims_[field]; }
  // The bytes held in memory.
  int64_t size() const { return size_; }

 private:
  std::vector<Cells> cells_;
  std::vector<Dims> inner_dims_;
  std::shared_ptr<char[]> bytes_;  // The offsets of the rows, and then the rows.
  int heads_size_ = 0;
  int64_t size_;
};

struct BlockRow {
  const RowBlock* block;
  int64_t row;
};

// Makes one batch of `fields` from `rows`, in order: at least one.
void GatherBlockRows(const std::vector<Field>& fields, const std::vector<BlockRow>& rows, Sink& sink);

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_ROW_BLOCK_H_
