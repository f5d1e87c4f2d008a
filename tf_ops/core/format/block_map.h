// A shard has one checksum for each column of a block, so to check one row takes all of them. A map is made from a
// block that has passed that check. It has a checksum for each small page, so later reads take only their rows' pages.
#ifndef TF_OPS_CORE_FORMAT_BLOCK_MAP_H_
#define TF_OPS_CORE_FORMAT_BLOCK_MAP_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "tf_ops/core/format/shard.h"

namespace parcel {

// Fills `to` from the file, or returns false.
using TryReadAt = std::function<bool(int64_t offset, int64_t size, char* to)>;

// It is never stored. Any number of threads may use one.
class BlockMap {
 public:
  // `block` has the current format.
  explicit BlockMap(const Block& block);

  // The same columns again, of which only the ascending `rows`, at least one, may be gathered. `fields` are those that
  // the block was read with. Null if a read fails or a page has changed: a read of the whole block then tells why.
  std::shared_ptr<const Block> Read(const std::vector<Field>& fields, const std::vector<int32_t>& rows,
                                    const Codec& codec, const TryReadAt& read) const;

  // The bytes held in memory.
  int64_t size() const;

 private:
  class Pages;

  struct Stretch {
    int64_t offset;
    int64_t size;
    std::vector<uint32_t> checksums;
  };

  // Within a stretch. Decoding looks at a column's bytes up to `elements`; the rest are used where they lie.
  struct Place {
    size_t stretch;
    int64_t begin;
    int64_t elements;
    int64_t end;
  };

  const BlockEntry entry_;
  std::vector<Stretch> stretches_;
  std::vector<Place> places_;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_FORMAT_BLOCK_MAP_H_
