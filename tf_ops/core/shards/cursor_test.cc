// The cursor, while it loads the next window on other threads. `make test-threads` runs this under ThreadSanitizer.

#include "tf_ops/core/shards/cursor.h"

#include <map>
#include <numeric>
#include <thread>

#include "tf_ops/core/format/testing.h"
#include "tf_ops/core/runtime/interrupt.h"
#include "tf_ops/core/runtime/pool.h"
#include "tf_ops/core/shards/block_order.h"
#include "tf_ops/core/shards/buffers.h"

namespace parcel::testing {
namespace {

constexpr int64_t kFiles = 40, kBlocksInFile = 3, kBlockRows = 20, kRows = kFiles * kBlocksInFile * kBlockRows;
constexpr int64_t kWindowBlocks = 30, kWindowRows = kWindowBlocks * kBlockRows;
using Rows = std::vector<int64_t>;

// Shards in memory, whose rows hold their own numbers.
struct Shards : Host {
  struct Opened : File {
    Opened(const Shards& shards, const std::string& bytes) : shards(shards), bytes(bytes) { ++shards.open; }
    ~Opened() override { --shards.open; }
    int64_t size() const override { return bytes.size(); }
    int64_t Read(int64_t offset, int64_t size, char* to) const override { return bytes.copy(to, size, offset); }

    const Shards& shards;
    const std::string& bytes;
  };

  Shards() {
    Field& field = plan.fields.emplace_back();
    field.element = Element::kSigned;
    field.element_size = 8;
    field.dims = {kUnknown};
    plan.forms.push_back({0, 1, {0}, plan.fields, {}});
    Rows numbers(kRows);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::vector<View> views = {ViewOf(field, {{reinterpret_cast<const char*>(numbers.data()), {kRows}}})};
    for (int64_t row = 0; row < kRows;) {
      const std::string path = Text("from-", row);
      std::string& bytes = files[path] = kShardMagic;
      ShardEncoder encoder(plan.fields, 0, kCodec, Compression::kNone);
      for (int i = 0; i < kBlocksInFile; ++i, row += kBlockRows) {
        bytes += encoder.EncodeBlock({{&views, row, row + kBlockRows}});
      }
      bytes += encoder.EncodeIndex();
      plan.AddFile({path, Compression::kNone, encoder.facts()});
    }
    plan.order = Plan::Order::kSpread;
    plan.window_rows = kWindowRows;
    plan.Select(0, kRows, 1);
  }

  std::unique_ptr<File> Open(const std::string& path) const override {
    if (std::exchange(interrupts_open, false)) throw Interrupted();
    return files.count(path) ? std::make_unique<Opened>(*this, files.at(path)) : nullptr;
  }
  const Codec& codec() const override { return kCodec; }

  Plan plan;
  std::map<std::string, std::string> files;
  mutable std::atomic<int> open = 0;
  mutable bool interrupts_open = false;
};

struct Pass {
  // With no threads, nothing is loaded ahead.
  Pass(const Shards& shards, int threads, bool is_order_shared = false)
      : shards(shards),
        tasks(threads),
        order(shards.plan, epochs),
        cursor(shards.plan, shards, tasks, epochs, [this] { return order.Next(); }, is_order_shared) {}

  // About so many rows, with -1 in the place of each error.
  Rows Read(size_t count) {
    Rows rows;
    while (rows.size() < count) {
      try {
        const Selection selection = cursor.Next(5);
        if (selection.rows == 0) break;
        Buffers batch(shards.plan.fields);
        selection.Gather(shards.plan.fields, batch);
        std::copy_n(reinterpret_cast<const int64_t*>(batch.Views()[0].elements), selection.rows,
                    std::back_inserter(rows));
      } catch (const Error&) {
        rows.push_back(-1);
      }
      REQUIRE(shards.open <= 2 * kMaxBlocksAhead + 1);
    }
    return rows;
  }

  // Asks for single rows of this window until the next is loaded. Returns how many that took.
  int64_t ReadUntilPreloaded() {
    int64_t rows = 0;
    for (; cursor.state().blocks_ahead.size() < kWindowBlocks; ++rows) {
      REQUIRE(rows < kWindowRows && cursor.Next(1).rows == 1);
      std::this_thread::sleep_for(std::chrono::microseconds(rows * rows));
    }
    return rows;
  }

  const Shards& shards;
  const std::shared_ptr<Epochs> epochs = std::make_shared<Epochs>(7);
  TaskGroup tasks;
  BlockOrder order;
  Cursor cursor;
};

TaskOwnerPtr<Pass> NewPass(const Shards& shards, int threads) { return TaskOwnerPtr<Pass>(new Pass(shards, threads)); }
Rows AllRows(const Shards& shards, int threads) { return NewPass(shards, threads)->Read(2 * kRows); }

void WaitUntilClosed(const Shards& shards) {
  while (shards.open > 0) std::this_thread::yield();
}

void ThreadsChangeNeitherTheOrderNorThePlaceOfErrors() {
  Shards shards;
  const Rows sound = AllRows(shards, 0);
  REQUIRE(sound.size() == kRows && AllRows(shards, 4) == sound);
  // The last rows come from the last window.
  shards.files[Text("from-", sound.back() - sound.back() % (kBlocksInFile * kBlockRows))][kShardMagic.size()] ^= 1;
  shards.files.erase("from-0");
  const Rows damaged = AllRows(shards, 0);
  REQUIRE(std::count(damaged.begin(), damaged.end(), -1) == 1 + kBlocksInFile);
  for (int round = 0; round < 20; ++round) REQUIRE(AllRows(shards, 4) == damaged);
  WaitUntilClosed(shards);
}

void ACheckpointHasTheBlocksThatWereLoadedAhead() {
  const Shards shards;
  const Rows all = AllRows(shards, 0);
  const auto saved = NewPass(shards, 4), restored = NewPass(shards, 0);
  const int64_t given = saved->ReadUntilPreloaded();
  restored->order.Seek(saved->order.seed(), saved->order.position());
  restored->cursor.Restore(saved->cursor.state());
  REQUIRE(saved->order.position() <= 2 * kWindowBlocks + kMaxBlocksAhead);
  for (const auto* pass : {&saved, &restored}) {
    Rows rest;
    for (Selection next; (next = (*pass)->cursor.Next(1)).rows > 0;) {
      rest.push_back(next.runs[0].columns[0].numbers.ints[next.runs[0].begin]);
    }
    REQUIRE(rest == Rows(all.begin() + given, all.end()));
  }
}

void ASharedOrderGivesUpOnlyAFewBlocksEarly() {
  const Shards shards;
  const TaskOwnerPtr<Pass> pass(new Pass(shards, 4, true));
  pass->Read(kWindowRows);
  REQUIRE(pass->order.position() <= kWindowBlocks + kMaxBlocksAhead);
}

void PreloadingStopsAtItsBytes() {
  const Shards shards;
  TaskGroup tasks(1);
  BlockOrder order(shards.plan, std::make_shared<Epochs>(7));
  auto* const ahead = new BlocksAhead(shards.plan, shards, tasks, [&] { return order.Next(); });
  for (int i = 0; i < 20; ++i) {
    ahead->Preload(kFiles * kBlocksInFile, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  REQUIRE(order.position() >= 1 && order.position() <= kMaxBlocksAhead);
  std::atomic<bool> is_freed = false;
  TaskGroup::Dispose({&tasks}, [&] { delete ahead, is_freed = true; });
  while (!is_freed) std::this_thread::yield();
}

void NoRowIsLostToAnInterruptOrAFork() {
  const Shards shards;
  const Rows all = AllRows(shards, 0);
  const auto pass = NewPass(shards, 4);
  Rows rows = pass->Read(5);
  shards.interrupts_open = true;
  for (int batch = 1; rows.size() < kRows; ++batch) {
    try {
      const Rows more = pass->Read(5);
      REQUIRE(!more.empty());
      rows.insert(rows.end(), more.begin(), more.end());
    } catch (const Interrupted&) {
    }
    if (shards.interrupts_open) {
      // It is to come while the next window is preloaded, which goes on only as the other threads get time.
      REQUIRE(rows.size() < kWindowRows);
      std::this_thread::sleep_for(std::chrono::microseconds(rows.size() * rows.size()));
    } else if (batch % 50 == 0) {
      pool::Pause(), pool::Join(), pool::Resume();
    }
  }
  REQUIRE(rows == all);
}

void APassMayBeDroppedWhileItLoads() {
  const Shards shards;
  for (int rows = 1; rows < 200; rows += 5) {
    NewPass(shards, 4)->Read(rows);
    WaitUntilClosed(shards);
  }
}

}  // namespace
}  // namespace parcel::testing

int main() {
  parcel::testing::ThreadsChangeNeitherTheOrderNorThePlaceOfErrors();
  parcel::testing::ACheckpointHasTheBlocksThatWereLoadedAhead();
  parcel::testing::ASharedOrderGivesUpOnlyAFewBlocksEarly();
  parcel::testing::PreloadingStopsAtItsBytes();
  parcel::testing::NoRowIsLostToAnInterruptOrAFork();
  parcel::testing::APassMayBeDroppedWhileItLoads();
  parcel::pool::Pause();
  parcel::pool::Join();
}
