#include "tf_ops/core/format/shard.h"

#include <algorithm>

#include "tf_ops/core/format/bytes.h"
#include "tf_ops/core/format/crc32c.h"

namespace parcel {

using namespace encoding;

namespace {

constexpr int64_t kIndexEntrySize = 16;
// Format 1 bounds each column by this, which is above what deflate, the denser of its codecs, can reach.
constexpr int64_t kMaxRatioInFormat1 = 1100;
// zstd gives about a gigabyte a second, no more than a fast disk does. So it pays for its time if it cuts a column to a
// third, and the column is large enough for the cost of a call not to count.
constexpr size_t kRatioThatPays = 3, kLeastWorthZstd = 8192;

int64_t TableEntrySize(int format) { return format == 1 ? 20 : 12; }

struct TableEntry {
  int64_t offset;
  int64_t stored_size;
  int64_t raw_size;  // Only in format 1.
  uint32_t checksum;

  int64_t end() const { return offset + stored_size; }
};

using Wrapping = Block::Wrapping;

Wrapping ReadWrapping(Reader& reader, Allowance& allowance) {
  const int tag = reader.Read<uint8_t>("the compression");
  if (tag >= static_cast<int>(std::size(kCompressionNames))) Malformed("there is no compression ", tag);
  if (tag == 0) return {};
  const int64_t raw_size = ReadAtMost(reader, kMaxCount, "the raw size");
  allowance.Spend(raw_size, 1);
  return {static_cast<Compression>(tag), raw_size};
}

Wrapping WrappingInFormat1(const TableEntry& column, Compression compression) {
  if (column.raw_size == column.stored_size) return {};
  if (compression == Compression::kNone || column.raw_size / kMaxRatioInFormat1 > column.stored_size) {
    Malformed("the column does not decompress to ", column.raw_size, " bytes");
  }
  return {compression, column.raw_size};
}

void Verify(std::string_view bytes, uint32_t checksum, const char* what) {
  if (Crc32c(bytes) != checksum) Malformed("the checksum of ", what, " is wrong, so the file is damaged");
}

std::vector<TableEntry> ParseTable(std::string_view bytes, const BlockEntry& block) {
  Verify(bytes, block.table_checksum, "the column table");
  std::vector<TableEntry> table;
  int64_t offset = bytes.size();
  for (Reader reader(bytes); reader.left() > 0;) {
    table.push_back({offset, reader.ReadCount("a column's size"),
                     block.format == 1 ? reader.ReadCount("a column's size") : 0,
                     reader.Read<uint32_t>("a column's checksum")});
    offset = Sum(offset, table.back().stored_size);
  }
  if (block.format == 1 ? offset != block.size : offset > block.size) {
    Malformed("the columns take ", offset, " bytes, but the block has ", block.size);
  }
  return table;
}

}  // namespace

ShardEncoder::ShardEncoder(const std::vector<Field>& fields, uint64_t fingerprint, const Codec& codec,
                           Compression compression)
    : codec_(codec), compression_(compression), zstd_tries_(fields.size()), column_sizes_(fields.size()) {
  // A general codec makes more of plain text than of symbols.
  const Encodings allowed = compression == Compression::kNone ? ~Encodings{0} : ~Only(Encoding::kSymbols);
  for (const Field& field : fields) columns_.emplace_back(field, allowed);
  facts_.size = kShardMagic.size();
  Append(index_, fingerprint);
}

// The last column, which starts at `start`.
void ShardEncoder::Compress(size_t start, Backoff& tries) {
  const std::string_view raw = std::string_view(block_.bytes).substr(start + 1);
  const bool asked = compression_ != Compression::kNone;
  if (!asked && (raw.size() < kLeastWorthZstd || !tries.IsDue())) return;
  const Compression compression = asked ? compression_ : Compression::kZstd;
  Encoded wrapped = {"", static_cast<int64_t>(raw.size())};
  Append(wrapped.bytes, compression);
  wrapped.AddVarint(raw.size());
  wrapped.bytes += codec_.Compress(compression, raw);
  const bool pays = wrapped.bytes.size() * (asked ? 1 : kRatioThatPays) <= raw.size();
  tries.Record(pays);
  if (!pays) return;
  block_.bytes.resize(start);
  block_.Add(wrapped);
}

std::string_view ShardEncoder::EncodeBlock(const std::vector<BatchRun>& runs) {
  const size_t entry_size = TableEntrySize(kShardFormat), table_size = entry_size * columns_.size();
  std::string& bytes = block_.bytes;
  bytes.resize(table_size);
  block_.decoded_size = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const size_t start = bytes.size();
    Append(bytes, Compression::kNone);
    columns_[i].Append(i, runs, block_);
    Compress(start, zstd_tries_[i]);
    const std::string_view stored = std::string_view(bytes).substr(start);
    Store(Store<uint64_t>(bytes.data() + entry_size * i, stored.size()), Crc32c(stored));
    column_sizes_[i] += stored.size();
  }
  const int64_t least_size = (block_.decoded_size - kDecodedAllowance) / kDecodedPerStoredByte + 1;
  if (block_.size() < least_size) bytes.resize(least_size);

  int64_t rows = 0;
  for (const BatchRun& run : runs) rows += run.end - run.begin;
  Append<uint64_t>(index_, bytes.size());
  Append<uint32_t>(index_, rows);
  Append(index_, Crc32c({bytes.data(), table_size}));
  facts_.size += bytes.size();
  facts_.rows += rows;
  ++facts_.blocks;
  return bytes;
}

std::string_view ShardEncoder::EncodeIndex() {
  facts_.size += index_.size();
  facts_.checksum = Crc32c(index_);
  return index_;
}

std::vector<BlockEntry> ReadShardIndex(const ShardFacts& facts, uint64_t fingerprint, const ReadAt& read) {
  const int64_t index_size = Sum(8, Product(facts.blocks, kIndexEntrySize));
  const int64_t index_offset = facts.size - index_size;
  int64_t offset = kShardMagic.size();
  if (index_offset < offset) Malformed(facts.size, " bytes cannot hold ", facts.blocks, " blocks");

  std::string bytes(kShardMagic.size(), 0);
  read(0, bytes.size(), bytes.data());
  const int format = bytes.back();
  if (bytes.compare(0, 7, kShardMagic, 0, 7) != 0 || format < 1 || format > kShardFormat) {
    Malformed("it does not start as a shard of format version 1 to ", kShardFormat, " does: it is damaged or newer");
  }
  bytes.resize(index_size);
  read(index_offset, index_size, bytes.data());
  Verify(bytes, facts.checksum, "the block index");

  Reader reader(bytes);
  if (reader.Read<uint64_t>("the fingerprint") != fingerprint) Malformed("its rows have another spec than the dataset");
  std::vector<BlockEntry> blocks;
  int64_t rows = 0;
  while (reader.left() > 0) {
    const BlockEntry block = {offset,
                              reader.ReadCount("a block's size"),
                              rows,
                              reader.Read<uint32_t>("a row count"),
                              reader.Read<uint32_t>("a block's checksum"),
                              format};
    if (block.rows < 1 || block.rows > kMaxBlockRows) Malformed("a block cannot hold ", block.rows, " rows");
    offset = Sum(offset, block.size);
    rows += block.rows;
    blocks.push_back(block);
  }
  if (offset != index_offset) Malformed("the blocks end at byte ", offset, ", but the index starts at ", index_offset);
  if (rows != facts.rows) Malformed("it holds ", rows, " rows, but the manifest lists ", facts.rows);
  return blocks;
}

Block::Block(const BlockEntry& entry, size_t columns, Arena* arena)
    : entry_(entry),
      arena_(arena),
      allowance_(entry.format == 1 ? kMaxCount : Sum(kDecodedAllowance, Product(entry.size, kDecodedPerStoredByte))) {
  columns_.reserve(columns);
  storage_.reserve(columns);
}

Block::Block(const BlockEntry& entry, int stored_fields, const std::vector<int>& selected,
             const std::vector<Field>& fields, const Codec& codec, Compression compression, const ReadAt& read,
             Arena* arena)
    : Block(entry, selected.size(), arena) {
  const size_t table_size = TableEntrySize(entry.format) * stored_fields;
  if (static_cast<int64_t>(table_size) > entry.size) Malformed("the block is smaller than its column table");
  auto load = [&](int64_t offset, int64_t size) {
    char* buffer = AddBuffer(size);
    read(entry.offset + offset, size, buffer);
    stretches_.push_back({entry.offset + offset, {buffer, static_cast<size_t>(size)}});
    return buffer;
  };
  // All columns come in one read. A selection takes one for the table, and one for each stretch of neighbours.
  const bool whole = static_cast<int>(selected.size()) == stored_fields;
  const char* next = load(0, whole ? entry.size : table_size);
  const std::vector<TableEntry> table = ParseTable({next, table_size}, entry);
  const int64_t padding_at = table.empty() ? 0 : table.back().end();
  if (whole && std::any_of(next + padding_at, next + entry.size, [](char byte) { return byte != 0; })) {
    Malformed("the padding of the block is not zero, so the file is damaged");
  }
  next += table_size;

  for (size_t i = 0; i < selected.size(); ++i) {
    const TableEntry& column = table[selected[i]];
    if (!whole && (i == 0 || selected[i - 1] + 1 != selected[i])) {
      size_t last = i;
      while (last + 1 < selected.size() && selected[last] + 1 == selected[last + 1]) ++last;
      next = load(column.offset, table[selected[last]].end() - column.offset);
    }
    const std::string_view stored(next, column.stored_size);
    next += column.stored_size;
    At(fields[i].path, [&] {
      Verify(stored, column.checksum, "the column");
      const auto wrapping = entry.format == 1 ? std::optional(WrappingInFormat1(column, compression)) : std::nullopt;
      AddColumn(fields[i], stretches_.size() - 1, stored, codec, wrapping);
    });
  }
}

void Block::AddColumn(const Field& field, size_t stretch, std::string_view stored, const Codec& codec,
                      std::optional<Wrapping> wrapping, Wanted rows) {
  Source source = {Reader(stored), entry_.format, allowance_};
  if (!wrapping) wrapping = ReadWrapping(source.reader, allowance_);
  if (wrapping->compression != Compression::kNone) {
    const std::string_view rest = stored.substr(stored.size() - source.reader.left());
    source.reader = Reader(Decompress(codec, wrapping->compression, rest, wrapping->raw_size));
  }
  size_ += columns_.emplace_back(ReadColumn(field, entry_.rows, source, rows)).OwnSize();
  storage_.push_back({source.met, wrapping->compression, stretch, stored});
}

std::vector<std::string_view> Block::encodings(int column) const {
  const Storage& storage = storage_[column];
  std::vector<std::string_view> names;
  for (size_t tag = 0; tag < std::size(kEncodingNames); ++tag) {
    if (storage.encodings >> tag & 1) names.push_back(kEncodingNames[tag]);
  }
  if (storage.compression != Compression::kNone)
    names.push_back(kCompressionNames[static_cast<int>(storage.compression)]);
  return names;
}

char* Block::AddBuffer(int64_t size) {
  size_ += size;
  return buffers_.emplace_back(arena_ ? arena_->Allocate(size) : NewBuffer(size)).get();
}

std::string_view Block::Decompress(const Codec& codec, Compression compression, std::string_view stored,
                                   int64_t raw_size) {
  char* const raw = AddBuffer(raw_size);
  if (!codec.Decompress(compression, stored, raw, raw_size)) {
    Malformed("the column does not decompress to ", raw_size, " bytes");
  }
  return {raw, static_cast<size_t>(raw_size)};
}

}  // namespace parcel
