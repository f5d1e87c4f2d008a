#include "tf_ops/tf/sources/shard_source.h"

#include <optional>

#include "tf_ops/core/shards/cursor.h"
#include "tf_ops/tf/sources/batches_ahead.h"
#include "tf_ops/tf/sources/block_splits.h"
#include "tf_ops/tf/sources/data_elements.h"
#include "tf_ops/tf/sources/host.h"
#include "tf_ops/tf/sources/source_iterator.h"
#include "tf_ops/tf/values/stored.h"

namespace parcel {
namespace {

constexpr int64_t kMaxFirstEpoch = 100'000'000;  // The seed of each follows from that of the one before.

// All that the tasks of one pass use. It may outlive its iterator.
struct ShardPass {
  ShardPass(const ShardSource& source, std::optional<Plan> other_plan, std::shared_ptr<Epochs> epochs,
            std::shared_ptr<tensorflow::data::SplitProvider> given_splits)
      : source(NewReference(source)),
        other_plan(std::move(other_plan)),
        plan(this->other_plan ? *this->other_plan : source.plan),
        splits(given_splits ? given_splits : std::make_shared<BlockSplits>(plan, epochs)),
        cursor(
            plan, TensorFlowHost(), tasks, epochs, [this] { return NextSplit(*splits); }, given_splits != nullptr),
        batches(cursor, tasks, source.batch_size) {}

  const tensorflow::core::RefCountPtr<const ShardSource> source;
  const std::optional<Plan> other_plan;
  const Plan& plan;
  const std::shared_ptr<tensorflow::data::SplitProvider> splits;
  // More threads than cores, since a disk may be a network's.
  TaskGroup tasks{kMaxBlocksAhead};
  Cursor cursor;
  BatchesAhead batches;
};

class ShardIterator : public SourceIterator<ShardSource> {
 public:
  ShardIterator(const ShardSource* source, const std::string& prefix)
      : SourceIterator(source, prefix + "::ParcelRead", kInBytes), source_(*source) {}

 private:
  void Start(Context* context) override {
    given_splits_ = GivenSplits(context);
    epochs_ = IsBelowDatasetShard() ? source_.agreed_epochs : source_.epochs;
    pass_.reset(new ShardPass(source_, std::nullopt, epochs_, given_splits_));
  }

  Tensors Next(Context* context) override {
    if (!has_begun_) Begin();
    const bool has_all = given_ == source_.batches && !given_splits_;
    const Selection selection = has_all ? Selection() : pass_->cursor.Next(source_.batch_size);
    const bool is_over = selection.rows < (source_.drop_remainder ? source_.batch_size : 1);
    if (is_over || (given_ != kUncounted && ++given_ == source_.batches)) source_.start->set_state(0);
    if (is_over) return {};
    return pass_->batches.Next(
        selection, [&source = source_, allocator = context->allocator({})](const Selection& rows) {
          const Spec& spec = *source.spec;
          TensorSink sink(StoredSpec(spec), allocator);
          rows.Gather(StoredSpec(spec).fields, sink);
          Tensors components = sink.Take();
          FromStored(spec, components);
          return source.as_components ? std::move(components) : DataElement(spec, std::move(components));
        });
  }

  void Begin() {
    has_begun_ = true;
    given_ = source_.start->state();
    if (given_ == 0) return;
    if (given_splits_)
      throw absl::FailedPreconditionError("`start` cannot go with dynamic sharding, which has no order");
    pass_->cursor.Skip(given_ * source_.batch_size);
  }

  void SaveState(tensorflow::data::SerializationContext*, StateWriter* writer) override {
    const auto write = [&](const char* key, int64_t value) { ThrowIfError(writer->WriteScalar(prefix(), key, value)); };
    const Cursor::State state = pass_->cursor.state();
    write("identity", pass_->plan.Identity());
    write("position", state.position);
    write("windows", state.windows);
    write("blocks_left", state.blocks_left);
    write(has_begun_ ? "given" : "start", has_begun_ ? given_ : source_.start->state());
    if (epochs_) write("epochs", epochs_->state());
    if (state.seed) write("seed", *state.seed);
    WriteNumbers(writer, "window", state.blocks);
    WriteNumbers(writer, "ahead", state.blocks_ahead);
    SaveSplits(*pass_->splits, writer);
  }

  void RestoreState(Context*, StateReader* reader) override {
    const auto read = [&](const char* key) {
      int64_t value;
      ThrowIfError(reader->ReadScalar(prefix(), key, &value));
      return value;
    };
    pass_.reset(new ShardPass(source_, OtherPlan(read("identity")), epochs_, given_splits_));
    Cursor::State state;
    if (epochs_) epochs_->set_state(read("epochs"));
    if (reader->Contains(prefix(), "seed")) state.seed = read("seed");
    if (reader->Contains(prefix(), "windows")) state.windows = read("windows");
    if (reader->Contains(prefix(), "blocks_left")) state.blocks_left = read("blocks_left");
    has_begun_ = !reader->Contains(prefix(), "start");
    const int64_t start = has_begun_ ? 0 : read("start");
    if (start < 0 || start > source_.batches) RefuseCheckpoint();
    source_.start->set_state(start);
    given_ = reader->Contains(prefix(), "given") ? read("given") : kUncounted;
    if (reader->Contains(prefix(), "ahead")) state.blocks_ahead = ReadNumbers(reader, "ahead", 0);
    state.blocks = ReadNumbers(reader, "window", 0);
    state.position = read("position");
    RestoreSplits(*pass_->splits, reader);
    pass_->cursor.Restore(state);
  }

  // An epoch that format 1's reader began is finished in its order.
  std::optional<Plan> OtherPlan(int64_t identity) const {
    if (identity == source_.plan.Identity()) return std::nullopt;
    if (source_.plan.order == Plan::Order::kSpread) {
      if (Plan scattered = source_.plan.AsScattered(); identity == scattered.Identity()) return scattered;
    }
    Mismatch("the checkpoint was saved while reading other data, or with other sharding or shuffling");
  }

  static constexpr int64_t kUncounted = -1;  // In an epoch that a checkpoint of the first releases began.

  const ShardSource& source_;
  bool has_begun_ = false;
  int64_t given_ = 0;  // Batches of this epoch, with those that were left out.
  std::shared_ptr<Epochs> epochs_;
  std::shared_ptr<tensorflow::data::SplitProvider> given_splits_;
  TaskOwnerPtr<ShardPass> pass_;
};

}  // namespace

ShardSource::ShardSource(OpKernelContext* context)
    : OpDataset(context),
      spec(GetSpec(attr<std::string>("spec"))),
      batch_size(Number(context, "batch_size", 1)),
      drop_remainder(attr<bool>("drop_remainder")),
      as_components(attr<bool>("as_components")) {
  CheckStorable(*spec);
  for (const Field& field : spec->fields) {
    if (field.rank() == 0) Mismatch(field.path, " needs a known rank of at least 1");
    if (field.kind == Kind::kShape && !as_components) Mismatch(field.path, " needs `as_components`");
  }
}

const std::vector<Field>& ShardSource::stored_fields() const { return StoredSpec(*spec).fields; }

void ShardSource::SetPlan(OpKernelContext* context, Plan given, bool seed_is_given, bool from_graph,
                          int64_t first_batch, int64_t most_batches) {
  plan = std::move(given);
  locks_.emplace(plan);
  batches = plan.rows() / batch_size + (plan.rows() % batch_size != 0 && !drop_remainder);
  if (most_batches >= 0) batches = std::min(batches, most_batches);
  const int64_t key = Number(context, "epoch_key");
  const int64_t epoch = batches == 0 ? 0 : first_batch / batches, skipped = batches == 0 ? 0 : first_batch % batches;
  start = skipped == 0 ? std::make_shared<Epochs>(0) : Epochs::Shared(~key, skipped, from_graph);
  if (plan.order == Plan::Order::kWritten) return;
  if (epoch > kMaxFirstEpoch)
    Mismatch("`start` is in epoch ", epoch, ", and may be in epoch ", kMaxFirstEpoch, " at most");
  epochs = Epochs::Shared(key, Epochs::SeedAfter(Number(context, "seed"), epoch), from_graph);
  agreed_epochs = seed_is_given ? epochs : Epochs::Shared(key, Epochs::SeedAfter(plan.Identity(), epoch), from_graph);
}

std::unique_ptr<tensorflow::data::IteratorBase> ShardSource::MakeIteratorInternal(const std::string& prefix) const {
  return std::make_unique<ShardIterator>(this, prefix);
}

absl::Status ShardSource::MakeSplitProviders(
    std::vector<std::unique_ptr<tensorflow::data::SplitProvider>>* providers) const {
  return Guard(kInTensors, [&] { providers->push_back(std::make_unique<BlockSplits>(plan, epochs)); });
}

int64_t ShardSource::CardinalityInternal(tensorflow::data::CardinalityOptions) const { return batches; }

}  // namespace parcel
