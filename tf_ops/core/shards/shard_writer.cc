#include "tf_ops/core/shards/shard_writer.h"

#include <algorithm>
#include <cmath>

#include "tf_ops/core/format/assemble.h"
#include "tf_ops/core/format/record.h"

namespace parcel {
namespace {

// Rows are stored in blocks, because reading a record for each row costs more than parsing it.
// A block is what shuffling and workers share out, and it should stay in the cache from its checksum to its decoding.
constexpr double kBlockRows = 1024;
constexpr double kBlockBytes = 8 << 20;

// How many blocks the batch fills.
double ShareOfBlock(const std::vector<Field>& fields, const std::vector<View>& batch) {
  int64_t bytes = 0;
  for (size_t i = 0; i < fields.size(); ++i)
    bytes += At(fields[i].path, [&] { return FieldSize(fields[i], batch[i]); });
  return std::max(batch[0].dims[0] / kBlockRows, bytes / kBlockBytes);
}

// Points `view` at views of its strings, whatever class the program holds them in.
Buffer ViewStrings(const Field& field, View& view) {
  Buffer strings = NewBuffer(view.count * sizeof(std::string_view));
  field.object->texts(view.elements, view.count, reinterpret_cast<std::string_view*>(strings.get()));
  view.elements = strings.get();
  return strings;
}

// Where to cut rows [begin, end), halving them until each part is of a block's size: rows may differ a lot in theirs.
void AddCuts(const std::vector<Field>& fields, const std::vector<View>& batch, int64_t begin, int64_t end,
             std::vector<int64_t>& cuts) {
  int64_t bytes = 0;
  View slice;
  for (size_t i = 0; i < fields.size(); ++i) {
    SliceRows(fields[i], batch[i], begin, end, slice);
    bytes += FieldSize(fields[i], slice);
  }
  if (end - begin == 1 || bytes <= 1.5 * kBlockBytes) return cuts.push_back(end);
  AddCuts(fields, batch, begin, (begin + end) / 2, cuts);
  AddCuts(fields, batch, (begin + end) / 2, end, cuts);
}

Dims InnerDimsOf(const Field& field, const Dims& dims) {
  return field.kind == Kind::kSparse ? Dims() : Dims(dims.begin() + 1 + field.ragged_rank, dims.end());
}

}  // namespace

ShardWriter::ShardWriter(const std::vector<Field>& fields, uint64_t fingerprint, const Codec& codec,
                         Compression compression, Output output)
    : given_fields_(fields),
      fields_(AsStored(fields)),
      encoder_(fields_, fingerprint, codec, compression),
      output_(std::move(output)) {
  Append(kShardMagic);
}

void ShardWriter::Write(std::vector<View> batch) {
  const int64_t rows = batch[0].dims[0];
  if (rows == 0) return;
  CheckInnerDims(batch);
  std::vector<Buffer> strings;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (given_fields_[i].object != fields_[i].object) strings.push_back(ViewStrings(given_fields_[i], batch[i]));
  }
  const double share = ShareOfBlock(fields_, batch);
  if (pending_share_ + share > 1) FlushPending();
  if (share <= 0.5) {
    // A copy, since the caller may refill its arrays, or they may be parts of far larger ones.
    Buffers copy(fields_);
    for (size_t i = 0; i < fields_.size(); ++i) Materialize(fields_[i], batch[i], copy);
    copy.OwnText();
    pending_.push_back(std::move(copy));
    pending_share_ += share;
    return;
  }
  FlushPending();
  const int64_t step = std::ceil(rows / std::ceil(share));
  std::vector<int64_t> cuts = {0};
  if (share <= 1) cuts.push_back(rows);
  while (cuts.back() < rows) AddCuts(fields_, batch, cuts.back(), std::min(cuts.back() + step, rows), cuts);
  for (size_t i = 1; i < cuts.size(); ++i) Append(encoder_.EncodeBlock({{&batch, cuts[i - 1], cuts[i]}}));
}

void ShardWriter::Close() {
  FlushPending();
  Append(encoder_.EncodeIndex());
  output_ = nullptr;
}

Dims ShardWriter::InnerDims() const {
  Dims all;
  for (const Dims& dims : first_dims_) all.insert(all.end(), dims.begin(), dims.end());
  return all;
}

// Any rows may meet in a batch when they are read.
void ShardWriter::CheckInnerDims(const std::vector<View>& batch) {
  for (size_t i = 0; i < batch.size(); ++i) {
    const Dims dims = InnerDimsOf(fields_[i], batch[i].dims);
    if (i == first_dims_.size()) first_dims_.push_back(dims);
    if (dims == first_dims_[i]) continue;
    At(fields_[i].path, [&] {
      Mismatch("the inner dimensions are ", DimsText(dims), ", but ", DimsText(first_dims_[i]),
               " in earlier batches; store dimensions that vary as ragged ones");
    });
  }
}

void ShardWriter::FlushPending() {
  if (pending_.empty()) return;
  std::deque<std::vector<View>> batches;
  std::vector<BatchRun> runs;
  for (const Buffers& pending : pending_) {
    const std::vector<View>& views = batches.emplace_back(pending.Views());
    runs.push_back({&views, 0, views[0].dims[0]});
  }
  Append(encoder_.EncodeBlock(runs));
  pending_.clear();
  pending_share_ = 0;
}

// A failure drops the output, so that a shard with a gap in it can never be closed as if it were whole.
void ShardWriter::Append(std::string_view bytes) {
  if (!output_) throw Error(Fault::kClosed, "the shard is closed, or a write to it has failed");
  Output output = std::exchange(output_, nullptr);
  output(bytes);
  output_ = std::move(output);
}

}  // namespace parcel
