#include "tf_ops/core/format/block_map.h"

#include <algorithm>
#include <utility>

#include "tf_ops/core/format/crc32c.h"

namespace parcel {
namespace {

constexpr int64_t kPageSize = kCrc32cStep;
// To read this many pages that nobody wants costs about as much as one more call of the system.
constexpr int64_t kMaxGap = 2;

uint32_t ChecksumOfPage(std::string_view bytes, int64_t page) {
  return Crc32c(bytes.substr(page * kPageSize, kPageSize));
}

// Null unless the elements are used where they were stored.
const char* ElementsInPlace(const Column& column) {
  if (column.strings.buffer || column.numbers.buffer) return nullptr;
  return column.strings.text ? column.strings.text : column.numbers.ints.data;
}

// The bytes of one row, counted from there.
std::pair<int64_t, int64_t> BytesOfRow(const Field& field, const Column& column, int64_t row) {
  int64_t begin = row, end = row + 1;
  for (const encoding::Splits& splits : column.splits) {
    begin = splits[begin];
    end = splits[end];
  }
  begin *= column.inner_count;
  end *= column.inner_count;
  if (field.element == Element::kObject) return {column.strings.starts[begin], column.strings.starts[end]};
  const int64_t bits = column.numbers.ints.bits * NumbersPerElement(field);
  return {begin * bits / 8, (end * bits + 7) / 8};
}

}  // namespace

// The memory of a stretch, which is filled where it is wanted.
class BlockMap::Pages {
 public:
  Pages(const Stretch& stretch, char* bytes) : stretch_(stretch), bytes_(bytes), states_(stretch.checksums.size()) {}

  std::string_view bytes() const { return {bytes_, static_cast<size_t>(stretch_.size)}; }

  void Want(int64_t begin, int64_t end) {
    for (int64_t page = begin / kPageSize; begin < end && page * kPageSize < end; ++page) {
      states_[page] = std::max(states_[page], State::kWanted);
    }
  }

  bool ReadWanted(const TryReadAt& read) {
    const int64_t count = states_.size();
    for (int64_t first = 0; first < count; ++first) {
      if (states_[first] != State::kWanted) continue;
      int64_t last = first;
      for (int64_t page = first; page < count && page <= last + 1 + kMaxGap; ++page) {
        if (states_[page] == State::kWanted) last = page;
      }
      const int64_t begin = first * kPageSize, end = std::min((last + 1) * kPageSize, stretch_.size);
      if (!read(stretch_.offset + begin, end - begin, bytes_ + begin)) return false;
      for (int64_t page = first; page <= last; ++page) {
        if (ChecksumOfPage(bytes(), page) != stretch_.checksums[page]) return false;
        states_[page] = State::kChecked;
      }
      first = last;
    }
    return true;
  }

 private:
  enum class State : uint8_t { kAbsent, kWanted, kChecked };

  const Stretch& stretch_;
  char* const bytes_;
  std::vector<State> states_;
};

BlockMap::BlockMap(const Block& block) : entry_(block.entry_) {
  for (const auto& [offset, bytes] : block.stretches_) {
    const int64_t size = bytes.size();
    std::vector<uint32_t> checksums((size + kPageSize - 1) / kPageSize);
    for (size_t page = 0; page < checksums.size(); ++page) checksums[page] = ChecksumOfPage(bytes, page);
    stretches_.push_back({offset, size, std::move(checksums)});
  }
  places_.reserve(block.columns_.size());
  for (size_t i = 0; i < block.columns_.size(); ++i) {
    const Block::Storage& storage = block.storage_[i];
    const char* const start = block.stretches_[storage.stretch].bytes.data();
    const char* const elements =
        storage.compression == Compression::kNone ? ElementsInPlace(block.columns_[i]) : nullptr;
    const int64_t begin = storage.bytes.data() - start, end = begin + storage.bytes.size();
    places_.push_back({storage.stretch, begin, elements ? elements - start : end, end});
  }
}

std::shared_ptr<const Block> BlockMap::Read(const std::vector<Field>& fields, const std::vector<int32_t>& rows,
                                            const Codec& codec, const TryReadAt& read) const {
  const std::shared_ptr<Block> block(new Block(entry_, places_.size(), nullptr));
  std::vector<Pages> pages;
  for (const Stretch& stretch : stretches_) pages.emplace_back(stretch, block->AddBuffer(stretch.size));
  const auto read_wanted = [&] {
    return std::all_of(pages.begin(), pages.end(), [&](Pages& each) { return each.ReadWanted(read); });
  };

  for (const Place& place : places_) pages[place.stretch].Want(place.begin, place.elements);
  if (!read_wanted()) return nullptr;
  for (size_t i = 0; i < places_.size(); ++i) {
    const auto [stretch, begin, elements, end] = places_[i];
    block->AddColumn(fields[i], stretch, pages[stretch].bytes().substr(begin, end - begin), codec, std::nullopt,
                     {rows.front(), rows.back() + 1});
    for (size_t row = 0; elements < end && row < rows.size(); ++row) {
      const auto [from, to] = BytesOfRow(fields[i], block->columns_[i], rows[row]);
      pages[stretch].Want(elements + from, elements + to);
    }
  }
  return read_wanted() ? block : nullptr;
}

int64_t BlockMap::size() const {
  int64_t size = sizeof(*this) + places_.size() * sizeof(Place);
  for (const Stretch& stretch : stretches_) size += sizeof(stretch) + 4 * stretch.checksums.size();
  return size;
}

}  // namespace parcel
