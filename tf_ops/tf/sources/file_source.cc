#include "tf_ops/tf/sources/file_source.h"

#include <algorithm>
#include <utility>

#include "tf_ops/core/format/arena.h"
#include "tf_ops/core/runtime/python.h"
#include "tf_ops/core/runtime/read_ahead.h"
#include "tf_ops/tf/sources/block_splits.h"
#include "tf_ops/tf/sources/source_iterator.h"

namespace parcel::files {
namespace {

constexpr int64_t kBytesOfARow = 40;  // What it takes to find a row and to shuffle it.
constexpr int64_t kMaxBytesAhead = 64 << 20;
constexpr int kMaxJoiners = 8;

std::unique_ptr<BlockSplits> PieceSplits(const std::vector<Piece>& pieces, std::shared_ptr<Epochs> epochs) {
  Plan plan;
  plan.blocks = pieces.size();
  plan.order = Plan::Order::kScattered;
  return std::make_unique<BlockSplits>(plan, std::move(epochs));
}

// What a checkpoint needs to load a window again.
struct WindowStart {
  Lanes::Mark mark;
  int64_t number = -1;  // Before the first.
  int64_t items = 0;
};

// The blocks whose rows are being given out. Its items are the rows, and then the errors that it met.
struct Window {
  std::shared_ptr<const WindowStart> start = std::make_shared<WindowStart>();
  std::vector<BlockPtr> blocks;
  std::vector<Row> rows;
  std::vector<absl::Status> errors;
  int64_t bytes = 0;
};

// What the errors of one pass have cost.
struct Losses {
  int64_t errors = 0;
  int64_t rows = 0;
  int64_t pieces = 0;
};

struct Position {
  std::shared_ptr<const WindowStart> window;
  int64_t item = 0;
};

// Of a batch in the making.
struct BatchNote {
  Position end;
  int64_t bytes;
  int64_t rows;
  bool ends_piece;  // With an error.
};

// All that the tasks of one iterator use. It may outlive the iterator.
struct FilePass {
  FilePass(const FileSource& source, const std::vector<Piece>& pieces, int threads,
           std::shared_ptr<tensorflow::data::SplitProvider> splits)
      : source(NewReference(source)),
        splits(std::move(splits)),
        format(source.NewFormat()),
        joiners(threads),
        loaders(source.is_remote ? source.lanes.count : threads),
        lanes(source.lanes, pieces, *format, loaders, [this] { return NextSplit(*this->splits); }) {}

  const tensorflow::core::RefCountPtr<const FileSource> source;
  const std::shared_ptr<tensorflow::data::SplitProvider> splits;
  const std::unique_ptr<Format> format;
  TaskGroup joiners;
  TaskGroup loaders;
  Lanes lanes;
  ReadAhead<Tensors, BatchNote> batches{joiners};
};

// The caller's thread picks the rows of each batch. Other threads load the blocks before, and make the tensors after.
class FileIterator : public SourceIterator<FileSource> {
 public:
  FileIterator(const FileSource* source, const std::string& prefix)
      : SourceIterator(source, prefix + "::ParcelReadFiles"), source_(*source) {}

  ~FileIterator() override { EndPass(); }

 private:
  void EndPass() {
    if (FilePass* const pass = pass_.release())
      TaskGroup::Dispose({&pass->loaders, &pass->joiners}, [pass] { delete pass; });
  }

  void BeginPass(bool is_former) {
    EndPass();
    is_former_ = is_former;
    const std::vector<Piece>& pieces = is_former ? source_.former_pieces : source_.pieces;
    pass_ = std::make_unique<FilePass>(source_, pieces, threads_, splits_ ? splits_ : PieceSplits(pieces, epochs_));
  }

  void Start(Context* context) override {
    epochs_ = IsBelowDatasetShard() ? source_.agreed_epochs : source_.epochs;
    splits_ = GivenSplits(context);
    KeepFreedBatches();
    threads_ = std::clamp(context->runner_threadpool_size(), 1, kMaxJoiners);
    BeginPass(false);
    given_ = {window_->start};
  }

  Tensors Next(Context* context) override {
    auto& batches = pass_->batches;
    int64_t bytes = 0;
    for (const auto& batch : batches.entries()) bytes += batch.note.bytes;
    const size_t depth = 2 * pass_->joiners.max_threads();
    while (batches.size() < depth && bytes < kMaxBytesAhead && StartBatch(context)) {
      bytes += batches.entries().back().note.bytes;
    }
    // One row more than the other shares have may fill one batch more.
    const bool has_all = source_.drop_remainder && source_.batches >= 0 && count_ == source_.batches && !splits_;
    if (batches.empty() || has_all) {
      ReportLosses();
      return {};
    }
    const auto batch = batches.Pop();
    join_time_ += (batch.task->duration() - join_time_) / 4;
    given_ = batch.note.end;
    count_ += count_ != kUncounted;
    pass_->lanes.Forget(given_.window->mark);
    try {
      return batch.Take();
    } catch (...) {
      ++losses_.errors;
      losses_.rows += batch.note.rows;
      losses_.pieces += batch.note.ends_piece;
      throw;
    }
  }

  // Only a caller that goes on after errors, as `ignore_errors` and `prefetch` do, gets to the end with any.
  void ReportLosses() {
    const Losses lost = std::exchange(losses_, {});
    if (lost.errors == 0) return;
    const std::string text = Text("this pass of read_files met ", lost.errors, lost.errors == 1 ? " error" : " errors",
                                  ", and lost ", lost.rows, lost.rows == 1 ? " row" : " rows",
                                  lost.pieces == 0 ? "" : Text(" and the rest of ", lost.pieces, " of its pieces"));
    if (python::IsAttached()) {
      python::Call("warn", {text});
    } else {
      LOG(WARNING) << text;
    }
  }

  // Starts the next batch, or an error in its place. Returns false at the end.
  bool StartBatch(Context* context) {
    std::vector<Row> rows;
    std::vector<std::shared_ptr<const Window>> windows;
    int64_t bytes = 0;
    absl::Status error;
    while (error.ok() && static_cast<int64_t>(rows.size()) < source_.batch_size &&
           (item_ < window_->start->items || Refill())) {
      const int64_t held = window_->rows.size();
      if (item_ >= held) {
        error = window_->errors[item_++ - held];
        continue;
      }
      const int64_t count = std::min<int64_t>(held - item_, source_.batch_size - rows.size());
      rows.insert(rows.end(), &window_->rows[item_], &window_->rows[item_] + count);
      windows.push_back(window_);
      bytes += window_->bytes / held * count;
      item_ += count;
    }
    if (error.ok() && static_cast<int64_t>(rows.size()) < (source_.drop_remainder ? source_.batch_size : 1))
      return false;
    const int64_t count = rows.size();
    auto join = [format = pass_->format.get(), rows = std::move(rows), windows = std::move(windows), error,
                 allocator = context->allocator({})] {
      ThrowIfError(error);
      return format->Join(rows, allocator);
    };
    BatchNote note = {{window_->start, item_}, bytes, count, !error.ok()};
    if (join_time_ > kHandOverTime) {
      pass_->batches.Push(std::move(join), std::move(note));
    } else {
      pass_->batches.PushDeferred(std::move(join), std::move(note));
    }
    return true;
  }

  // Returns false at the end. A checkpoint gives the `items` of its window, since another release may weigh rows
  // otherwise.
  bool Refill(int64_t items = 0) {
    if (epochs_ && !seed_) seed_ = epochs_->NextSeed();
    const auto window = std::make_shared<Window>();
    WindowStart start = {pass_->lanes.mark(), window_->start->number + 1};
    // The old rows go first, so that two windows are seldom held at once.
    window_ = std::make_shared<Window>(Window{window_->start, {}, {}, {}});
    const auto has_room = [&] { return start.items < source_.shuffle_window && window->bytes < source_.window_bytes; };
    while (start.items == 0 || (items > 0 ? start.items < items : has_room())) {
      const BlockPtr block = pass_->lanes.Next();
      if (block == nullptr) break;
      for (const int32_t row : block->kept) window->rows.push_back({block.get(), row});
      if (!block->error.ok()) window->errors.push_back(block->error);
      start.items = window->rows.size() + window->errors.size();
      if (block->kept.empty()) continue;
      window->bytes += block->bytes + kBytesOfARow * block->rows;
      window->blocks.push_back(block);
    }
    if (start.items == 0) return false;
    if (seed_) Random(*seed_ ^ Random(start.number).Next()).Shuffle(window->rows);
    window->start = std::make_shared<WindowStart>(std::move(start));
    window_ = window;
    item_ = 0;
    return true;
  }

  void SaveState(tensorflow::data::SerializationContext*, StateWriter* writer) override {
    const WindowStart& start = *given_.window;
    WriteNumbers(writer, "position",
                 {is_former_ ? source_.former_identity : source_.identity, start.number, start.items, given_.item});
    WriteNumbers(writer, "contents", {source_.contents});
    WriteNumbers(writer, "count", {count_});
    WriteNumbers(writer, "lanes", start.mark.lanes);
    WriteNumbers(writer, "drawn", pass_->lanes.DrawnSince(start.mark));
    std::vector<int64_t> seeds;
    if (epochs_) seeds.push_back(epochs_->state());
    if (seed_) seeds.push_back(*seed_);
    WriteNumbers(writer, "seeds", seeds);
    SaveSplits(*pass_->splits, writer);
  }

  void RestoreState(Context*, StateReader* reader) override {
    const std::vector<int64_t> position = ReadNumbers(reader, "position", 4);
    const int64_t identity = position[0], number = position[1], items = position[2], item = position[3];
    // A checkpoint of the first releases has no digest of the contents.
    const bool has_contents = reader->Contains(prefix(), "contents");
    const bool is_former = identity != source_.identity;
    if ((is_former && identity != source_.former_identity) ||
        (has_contents && ReadNumbers(reader, "contents", 1)[0] != source_.contents)) {
      Mismatch("the checkpoint was saved while reading other files, or with other sharding or shuffling");
    }
    if (item < 0 || item > items || number < -1) RefuseCheckpoint();
    if (is_former != is_former_) BeginPass(is_former);
    count_ = reader->Contains(prefix(), "count") ? ReadNumbers(reader, "count", 1)[0] : kUncounted;
    const std::vector<int64_t> seeds = ReadNumbers(reader, "seeds", epochs_ != nullptr);
    if (epochs_) epochs_->set_state(seeds[0]);
    seed_ = epochs_ && seeds.size() > 1 ? std::optional(seeds[1]) : std::nullopt;
    RestoreSplits(*pass_->splits, reader);
    pass_->lanes.Restore(ReadNumbers(reader, "lanes", 0, 2), ReadNumbers(reader, "drawn", 0));

    pass_->batches.Clear();
    auto before = std::make_shared<Window>();
    before->start = std::make_shared<WindowStart>(WindowStart{{}, std::max<int64_t>(number - 1, -1)});
    window_ = before;
    item_ = 0;
    if (number >= 0 && (!Refill(items) || window_->start->items != items)) {
      if (!window_->errors.empty()) ThrowIfError(window_->errors[0]);
      Mismatch("the files have changed since the checkpoint was saved");
    }
    item_ = number >= 0 ? item : 0;
    given_ = {window_->start, item_};
  }

  static constexpr int64_t kUncounted = -1;  // In an epoch that a checkpoint of the first releases began.

  const FileSource& source_;
  std::shared_ptr<Epochs> epochs_;
  std::shared_ptr<SplitProvider> splits_;  // Null unless tf.data service hands them out.
  int threads_ = 1;
  std::unique_ptr<FilePass> pass_;
  bool is_former_ = false;
  int64_t count_ = 0;  // Of the batches that the caller got.

  std::optional<int64_t> seed_;  // Of this epoch's windows.
  std::shared_ptr<const Window> window_ = std::make_shared<Window>();
  int64_t item_ = 0;
  std::chrono::steady_clock::duration join_time_{};  // Of the last few batches. Quick ones stay on the caller's thread.
  Losses losses_;
  Position given_;  // Where the last batch that the caller got ends.
};

}  // namespace

FileSource::FileSource(OpKernelContext* context)
    : OpDataset(context),
      batch_size(Number(context, "batch_size", 1)),
      batches(attr<int64_t>("batches")),
      shuffle_window(attr<int64_t>("shuffle_window")),
      window_bytes(attr<int64_t>("window_bytes")),
      identity(attr<int64_t>("identity")),
      contents(attr<int64_t>("contents")),
      drop_remainder(attr<bool>("drop_remainder")),
      is_remote(attr<bool>("is_remote")),
      lanes{std::min(attr<int>("lanes"), 256), shuffle_window > 0, attr<int64_t>("read_ahead")},
      former_identity(attr<int64_t>("former_identity")) {
  const Tensor& table = Input(context, "pieces", 2);
  if (table.dim_size(1) * sizeof(int64_t) != sizeof(Piece)) Mismatch("each of `pieces` must have five numbers");
  pieces.resize(table.dim_size(0));
  Copy(reinterpret_cast<char*>(pieces.data()), table.tensor_data().data(), table.tensor_data().size());
  const std::vector<int64_t> former = attr<std::vector<int64_t>>("former_pieces");
  for (size_t i = 0; i + 5 <= former.size(); i += 5) {
    former_pieces.push_back({former[i], former[i + 1], former[i + 2], former[i + 3], former[i + 4]});
  }
  if (shuffle_window == 0) return;
  const int64_t key = Number(context, "epoch_key");
  epochs = Epochs::Shared(key, Number(context, "seed"), attr<bool>("from_graph"));
  agreed_epochs = Epochs::Shared(key, Number(context, "agreed_seed"), attr<bool>("from_graph"));
}

std::unique_ptr<tensorflow::data::IteratorBase> FileSource::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<FileIterator>(this, prefix);
}

absl::Status FileSource::MakeSplitProviders(
    std::vector<std::unique_ptr<tensorflow::data::SplitProvider>>* providers) const {
  return Guard(kInTensors, [&] { providers->push_back(PieceSplits(pieces, epochs)); });
}

}  // namespace parcel::files
