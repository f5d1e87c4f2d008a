#include "tf_ops/core/format/shard.h"

#include <malloc.h>
#include <sys/mman.h>

#include <deque>
#include <numeric>
#include <utility>

#include "tf_ops/core/format/block_map.h"
#include "tf_ops/core/format/cpu.h"
#include "tf_ops/core/format/crc32c.h"
#include "tf_ops/core/format/row_block.h"
#include "tf_ops/core/format/testing.h"

namespace parcel::testing {
namespace {

constexpr uint64_t kFingerprint = 7;

struct File {
  std::string bytes{kShardMagic};
  ShardFacts facts;
};

// In two blocks, of which the first is made from two runs.
File Write(const std::vector<Field>& fields, const std::vector<View>& views,
           Compression compression = Compression::kNone) {
  const int64_t rows = views[0].dims[0];
  ShardEncoder encoder(fields, kFingerprint, kCodec, compression);
  File file;
  file.bytes += encoder.EncodeBlock({{&views, 0, 1}, {&views, 1, rows / 2}});
  file.bytes += encoder.EncodeBlock({{&views, rows / 2, rows}});
  file.bytes += encoder.EncodeIndex();
  file.facts = encoder.facts();
  return file;
}

Memory Read(const std::vector<Field>& fields, const File& file, int32_t run_length) {
  const ReadAt read = [&](int64_t offset, int64_t size, char* to) {
    REQUIRE(offset >= 0 && offset + size <= static_cast<int64_t>(file.bytes.size()));
    Copy(to, file.bytes.data() + offset, size);
  };
  std::vector<int> all(fields.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Block> blocks;
  std::vector<ColumnRun> runs;
  for (const BlockEntry& entry : ReadShardIndex(file.facts, kFingerprint, read)) {
    const Column* columns =
        blocks.emplace_back(entry, all.size(), all, fields, kCodec, Compression::kNone, read).columns();
    for (int32_t row = 0; row < entry.rows; row += run_length) {
      runs.push_back({columns, row, std::min<int32_t>(row + run_length, entry.rows)});
    }
  }
  Memory batch(fields);
  GatherRows(fields, runs, batch);
  return batch;
}

void RandomBatchesComeBack() {
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const std::vector<Field> fields = RandomFields(random);
    Memory batch = RandomBatch(fields, 4 + random() % 120, random);
    const File file = Write(fields, batch.CheckedViews(), static_cast<Compression>(trial % 4));
    for (const int32_t run_length : {1, 3, 100}) REQUIRE(Read(fields, file, run_length) == batch);
  }
}

void RowBlocksGiveWhatColumnsGive() {
  Random random(5);
  Arena arena;
  for (int trials = 0; trials < 500;) {
    const std::vector<Field> fields = RandomFields(random);
    if (!RowBlock::CanHold(fields)) continue;
    ++trials;
    Memory batch = RandomBatch(fields, 100, random);
    const File file = Write(fields, batch.CheckedViews());
    const ReadAt read = [&](int64_t offset, int64_t size, char* to) { Copy(to, file.bytes.data() + offset, size); };
    std::vector<int> all(fields.size());
    std::iota(all.begin(), all.end(), 0);
    std::deque<Block> blocks;
    std::deque<RowBlock> row_blocks;
    for (const BlockEntry& entry : ReadShardIndex(file.facts, kFingerprint, read)) {
      blocks.emplace_back(entry, all.size(), all, fields, kCodec, Compression::kNone, read, &arena);
      row_blocks.emplace_back(fields, blocks.back().columns(), entry.rows, arena);
    }
    std::vector<ColumnRun> runs;
    std::vector<BlockRow> rows;
    for (int count = 1 + random() % 100; count > 0; --count) {
      const int32_t block = random() % 2, row = random() % 50;
      runs.push_back({blocks[block].columns(), row, row + 1});
      rows.push_back({&row_blocks[block], row});
    }
    Memory expected(fields), found(fields);
    GatherRows(fields, runs, expected);
    GatherBlockRows(fields, rows, found);
    REQUIRE(found == expected);
  }
}

void AMapGivesRowsOnlyFromCheckedBytes() {
  Random random(6);
  int64_t mapped_bytes = 0, read_bytes = 0, refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<Field> stored = RandomFields(random);
    Memory batch = RandomBatch(stored, 4 + random() % 4000, random);
    File file = Write(stored, batch.CheckedViews(), trial % 8 == 0 ? Compression::kZstd : Compression::kNone);
    const ReadAt read = [&](int64_t offset, int64_t size, char* to) { Copy(to, file.bytes.data() + offset, size); };
    const BlockEntry entry = ReadShardIndex(file.facts, kFingerprint, read)[1];
    std::vector<int> selected;
    std::vector<Field> fields;
    for (int i = 0, components = 0; i < static_cast<int>(stored.size()); ++i) {
      if (i > 0 && random() % 4 == 0) continue;
      selected.push_back(i);
      fields.emplace_back(stored[i]).first_component =
          std::exchange(components, components + stored[i].num_components());
    }
    const Block whole(entry, stored.size(), selected, fields, kCodec, Compression::kNone, read);
    const BlockMap map(whole);
    const int32_t first = random() % (entry.rows - 1);
    const std::vector<int32_t> rows = {first, static_cast<int32_t>(first + 1 + random() % (entry.rows - first - 1))};
    const auto gather = [&](const Block& block) {
      Memory found(fields);
      GatherRows(fields, {{block.columns(), rows[1], rows[1] + 1}, {block.columns(), first, first + 1}}, found);
      return found;
    };
    const TryReadAt try_read = [&](int64_t offset, int64_t size, char* to) {
      REQUIRE(offset >= entry.offset && offset + size <= entry.offset + entry.size);
      read(offset, size, to);
      read_bytes += size;
      return true;
    };
    mallopt(M_PERTURB, 0x55);  // Its memory then holds no byte of this block, and no offsets from an earlier read.
    REQUIRE(gather(*map.Read(fields, rows, kCodec, try_read)) == gather(whole));
    mallopt(M_PERTURB, 0);
    mapped_bytes += entry.size;
    REQUIRE(map.Read(fields, rows, kCodec, [](int64_t, int64_t, char*) { return false; }) == nullptr);
    for (int flip = 0; flip < 10; ++flip, mapped_bytes += entry.size) {
      char& byte = file.bytes[entry.offset + random() % entry.size];
      byte ^= 1;
      const std::shared_ptr<const Block> part = map.Read(fields, rows, kCodec, try_read);
      REQUIRE(part == nullptr || gather(*part) == gather(whole));
      refused += part == nullptr;
      byte ^= 1;
    }
  }
  REQUIRE(refused > 100 && read_bytes < mapped_bytes * 3 / 4);
}

void TheNextArenaTakesTheMemoryOfTheLast() {
  const char* const start = Arena().Allocate(1000).get();
  unsigned char is_resident;
  REQUIRE(mincore(const_cast<char*>(start), 1, &is_resident) == 0);  // It fails where nothing is mapped.
  REQUIRE(Arena().Allocate(1000).get() == start);
}

void AnArenaUsesItsMemoryAgainOnceAllOfItHasGone() {
  std::shared_ptr<char[]> first, second;
  {
    Arena arena;
    const char* const start = (first = arena.Allocate(1000)).get();
    second = arena.Allocate(1000);
    REQUIRE(second.get() == start + 1000 + kReadPadding);
    first = nullptr;
    REQUIRE(arena.Allocate(1000).get() > second.get());
    second = nullptr;
    REQUIRE((first = arena.Allocate(1000)).get() == start);
    second = arena.Allocate(20 << 20);
  }
  first[1000 + kReadPadding - 1] = second[(20 << 20) + kReadPadding - 1] = 1;
}

void EveryFlippedByteIsFound() {
  Random random(2);
  for (int trial = 0; trial < 10; ++trial) {
    const std::vector<Field> fields = RandomFields(random);
    File file = Write(fields, RandomBatch(fields, 4, random).CheckedViews());
    for (char& byte : file.bytes) {
      const char bit = 1 << random() % 8;
      byte ^= bit;
      REQUIRE(!ErrorOf([&] { Read(fields, file, 100); }).empty());
      byte ^= bit;
    }
  }
}

void ChecksumIsCrc32c() {
  REQUIRE(Crc32c("123456789") == 0xE3069283);
  Random random(3);
  std::string bytes;
  uint32_t crc = ~0u;
  while (bytes.size() < 10000) {
    REQUIRE(Crc32c(bytes) == ~crc);
    crc ^= static_cast<uint8_t>(bytes.append(1, static_cast<char>(random())).back());
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78 : 0);
  }
}

// As four rows.
std::vector<View> ViewsOf(const std::vector<char>& bytes) {
  View view;
  view.dims = {4, static_cast<int64_t>(bytes.size() / 4)};
  view.elements = bytes.data();
  view.count = bytes.size();
  return {view};
}

std::vector<Field> RowsOfBytes() {
  Field field;
  field.element = Element::kUnsigned;
  field.element_size = 1;
  field.dims = {kUnknown, kUnknown};
  return {field};
}

void ABlockIsPaddedToBoundWhatItDecodesTo() {
  const std::vector<Field> fields = RowsOfBytes();
  const std::vector<char> zeros(kDecodedAllowance + (1 << 20));
  const std::vector<View> views = ViewsOf(zeros);
  ShardEncoder encoder(fields, kFingerprint, kCodec, Compression::kNone);
  std::string bytes(encoder.EncodeBlock({{&views, 0, 4}}));
  REQUIRE(bytes.size() == (1 << 20) / kDecodedPerStoredByte + 1);
  auto error_at_size = [&](int64_t size) {
    const ReadAt read = [&](int64_t offset, int64_t count, char* to) { Copy(to, bytes.data() + offset, count); };
    const BlockEntry entry = {0, size, 0, 4, Crc32c(bytes.substr(0, 12))};
    return ErrorOf([&] { Block(entry, 1, {0}, fields, kCodec, Compression::kNone, read); });
  };
  REQUIRE(error_at_size(bytes.size()).empty());
  REQUIRE(error_at_size(bytes.size() - 2).find("would decode to more than") != std::string::npos);
  bytes.back() = 1;
  REQUIRE(error_at_size(bytes.size()).find("padding") != std::string::npos);
}

struct ShrinkingCodec : RunCodec {
  explicit ShrinkingCodec(int percent) : percent(percent) {}
  std::string Compress(Compression, std::string_view raw) const override {
    ++calls;
    return std::string(raw.size() * percent / 100, 0);
  }

  int percent;
  mutable int calls = 0;
};

void ZstdIsUsedWhereItLeavesAThirdAndSeldomTriedElsewhere() {
  const std::vector<Field> fields = RowsOfBytes();
  std::vector<char> noise(10000);
  std::generate(noise.begin(), noise.end(), Random(4));
  const std::vector<View> views = ViewsOf(noise);
  for (const bool pays : {true, false}) {
    const ShrinkingCodec codec(pays ? 30 : 36);
    ShardEncoder encoder(fields, kFingerprint, codec, Compression::kNone);
    for (int block = 0; block < 20; ++block) {
      const auto stored = static_cast<Compression>(encoder.EncodeBlock({{&views, 0, 4}})[12]);
      REQUIRE(stored == (pays ? Compression::kZstd : Compression::kNone));
    }
    REQUIRE(codec.calls == (pays ? 20 : 4));
  }
}

}  // namespace
}  // namespace parcel::testing

int main() {
  // With the instructions of this processor, and then with those of any.
  for (const bool wide : {parcel::UseAvx2(), false}) {
    parcel::UseAvx2() = wide;
    parcel::testing::RandomBatchesComeBack();
    parcel::testing::RowBlocksGiveWhatColumnsGive();
    parcel::testing::EveryFlippedByteIsFound();
    parcel::testing::ChecksumIsCrc32c();
  }
  parcel::testing::AMapGivesRowsOnlyFromCheckedBytes();
  parcel::testing::TheNextArenaTakesTheMemoryOfTheLast();
  parcel::testing::AnArenaUsesItsMemoryAgainOnceAllOfItHasGone();
  parcel::testing::ABlockIsPaddedToBoundWhatItDecodesTo();
  parcel::testing::ZstdIsUsedWhereItLeavesAThirdAndSeldomTriedElsewhere();
}
