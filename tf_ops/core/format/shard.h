// The framing of a dataset's shard file: blocks of columns, their index, and a chain of checksums that covers every
// byte. docs/dataset-format.md is the specification.
#ifndef TF_OPS_CORE_FORMAT_SHARD_H_
#define TF_OPS_CORE_FORMAT_SHARD_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tf_ops/core/format/arena.h"
#include "tf_ops/core/format/codec.h"
#include "tf_ops/core/format/column.h"
#include "tf_ops/core/format/field.h"

namespace parcel {

inline constexpr std::string_view kShardMagic{"PCLSHRD\x02", 8};
static_assert(kShardMagic.back() == kShardFormat);
inline constexpr int64_t kMaxBlockRows = 1 << 20;

// A block may decode to a fixed allowance, and a multiple of its size. The writer pads one that would pass that.
inline constexpr int64_t kDecodedAllowance = 64 << 20;
inline constexpr int64_t kDecodedPerStoredByte = 64;

// Fills `to` from the file, or throws.
using ReadAt = std::function<void(int64_t offset, int64_t size, char* to)>;

struct BlockEntry {
  int64_t offset;
  int64_t size;
  int64_t first_row;
  int64_t rows;
  uint32_t table_checksum;
  int format = kShardFormat;
};

// What a dataset's manifest records of a shard.
struct ShardFacts {
  int64_t size = 0;
  int64_t rows = 0;
  int64_t blocks = 0;
  uint32_t checksum = 0;
};

// Lays out a shard. The caller writes kShardMagic, then each block, then the index.
class ShardEncoder {
 public:
  // `compression` is applied to every column that it shrinks. With none, zstd is, where it pays for its time.
  ShardEncoder(const std::vector<Field>& fields, uint64_t fingerprint, const Codec& codec, Compression compression);

  // The result is valid until the next call.
  std::string_view EncodeBlock(const std::vector<BatchRun>& runs);
  std::string_view EncodeIndex();

  const ShardFacts& facts() const { return facts_; }
  const std::vector<int64_t>& column_sizes() const { return column_sizes_; }

 private:
  void Compress(size_t start, encoding::Backoff& tries);

  const Codec& codec_;
  const Compression compression_;
  std::vector<ColumnEncoder> columns_;
  std::vector<encoding::Backoff> zstd_tries_;
  encoding::Encoded block_;
  std::string index_;
  ShardFacts facts_;
  std::vector<int64_t> column_sizes_;
};

std::vector<BlockEntry> ReadShardIndex(const ShardFacts& facts, uint64_t fingerprint, const ReadAt& read);

// Some or all columns of a block, checked and validated.
class Block {
 public:
  // Reads `fields`, which are those at the ascending positions `selected` among `stored_fields`. `compression` is the
  // one that the manifest names, which only format 1 does not store with each column.
  Block(const BlockEntry& entry, int stored_fields, const std::vector<int>& selected, const std::vector<Field>& fields,
        const Codec& codec, Compression compression, const ReadAt& read, Arena* arena = nullptr);

  const Column* columns() const { return columns_.data(); }
  // The names of the encodings and the compression in one of them.
  std::vector<std::string_view> encodings(int column) const;
  // The bytes held in memory.
  int64_t size() const { return size_; }
  int format() const { return entry_.format; }

  // How a column's bytes are to be turned into those of its arrays.
  struct Wrapping {
    Compression compression = Compression::kNone;
    int64_t raw_size = 0;
  };

 private:
  friend class BlockMap;

  // Bytes that came in one read, and their place in the file.
  struct Stretch {
    int64_t offset;
    std::string_view bytes;
  };

  struct Storage {
    encoding::Encodings encodings;
    Compression compression;
    size_t stretch;
    std::string_view bytes;
  };

  Block(const BlockEntry& entry, size_t columns, Arena* arena);

  char* AddBuffer(int64_t size);
  // Decodes bytes whose checksum is right. Without a `wrapping`, they start with their own.
  void AddColumn(const Field& field, size_t stretch, std::string_view stored, const Codec& codec,
                 std::optional<Wrapping> wrapping, encoding::Wanted rows = {});
  std::string_view Decompress(const Codec& codec, Compression compression, std::string_view stored, int64_t raw_size);

  BlockEntry entry_;
  // These two only while it is read.
  Arena* arena_;
  encoding::Allowance allowance_;
  std::vector<Stretch> stretches_;
  std::vector<std::shared_ptr<char[]>> buffers_;
  std::vector<Column> columns_;
  std::vector<Storage> storage_;
  int64_t size_ = 0;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_SHARD_H_
