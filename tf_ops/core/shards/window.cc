#include "tf_ops/core/shards/window.h"

#include <algorithm>

#include "tf_ops/core/shards/shuffle.h"

namespace parcel {

void Window::Add(ReadyBlock block) {
  if (block.rows.empty()) return;
  const Column* const columns = block.by_columns ? block.by_columns->columns() : nullptr;
  for (const auto [begin, end] : block.rows) {
    runs_.push_back({{columns, static_cast<int32_t>(begin), static_cast<int32_t>(end)}, block.by_rows.get()});
    rows_ += end - begin;
    bytes_ += (end - begin) * sizeof(Row);
  }
  bytes_ += block.size();
  numbers_.push_back(block.number);
  blocks_->push_back(std::move(block));
}

void Window::Shuffle(uint64_t seed) {
  if (rows_ == 0) return;
  order_.reserve(rows_);
  for (int32_t run = 0; run < static_cast<int32_t>(runs_.size()); ++run) {
    for (int32_t row = runs_[run].rows.begin; row < runs_[run].rows.end; ++row) order_.push_back({run, row});
  }
  Random(seed ^ Random(numbers_[0]).Next()).Shuffle(order_);
}

void Window::Take(int64_t count, Selection& selection) {
  Peek(0, count, selection);
  position_ += count;
}

void Window::Peek(int64_t skipped, int64_t count, Selection& selection) const {
  const int64_t first = position_ + skipped;
  selection.owners.push_back(blocks_);
  if (order_.empty()) {
    const int32_t begin = runs_[0].rows.begin + first;
    selection.runs.push_back({runs_[0].rows.columns, begin, static_cast<int32_t>(begin + count)});
  } else if (runs_[0].by_rows) {
    selection.block_rows.resize(selection.block_rows.size() + count);
    std::transform(order_.begin() + first, order_.begin() + first + count, selection.block_rows.end() - count,
                   [&](Row at) { return BlockRow{runs_[at.run].by_rows, at.row}; });
  } else {
    selection.runs.resize(selection.runs.size() + count);
    std::transform(order_.begin() + first, order_.begin() + first + count, selection.runs.end() - count,
                   [&](Row at) { return ColumnRun{runs_[at.run].rows.columns, at.row, at.row + 1}; });
  }
  selection.rows += count;
}

void Window::Seek(int64_t position) {
  if (position < 0 || position > rows_ || (order_.empty() && runs_.size() > 1)) {
    Mismatch("the checkpoint does not belong to this dataset");
  }
  position_ = position;
}

}  // namespace parcel
