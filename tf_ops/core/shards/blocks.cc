#include "tf_ops/core/shards/blocks.h"

#include <algorithm>

#include "tf_ops/core/runtime/interrupt.h"
#include "tf_ops/core/runtime/read_ahead.h"

namespace parcel {
namespace {

// A shuffle goes to and fro between files.
constexpr size_t kMaxOpenForShuffle = 8;

ReadAt ExactReads(std::shared_ptr<const File> file) {
  return [file = std::move(file)](int64_t offset, int64_t size, char* to) {
    const int64_t read = size == 0 ? 0 : file->Read(offset, size, to);
    if (read != size) Malformed("the file ends at byte ", offset + read);
  };
}

}  // namespace

const ShardFile& BlockReader::FileOf(int64_t block) const {
  if (block < 0 || block >= plan_.blocks) Mismatch("there is no block ", block, " among ", plan_.blocks);
  return std::partition_point(plan_.files.begin(), plan_.files.end(),
                              [&](const ShardFile& file) { return file.first_block <= block; })[-1];
}

RowRange BlockReader::RowsOf(int64_t block) {
  const ShardFile& file = FileOf(block);
  const BlockEntry& entry = IndexOf(file)[block - file.first_block];
  return {file.first_row + entry.first_row, file.first_row + entry.first_row + entry.rows};
}

const ShardFile& BlockReader::FileWith(int64_t row) const {
  if (row < plan_.start || row >= plan_.stop) Mismatch("there is no row ", row);
  return std::partition_point(plan_.files.begin(), plan_.files.end(),
                              [&](const ShardFile& file) { return file.first_row <= row; })[-1];
}

int64_t BlockReader::BlockWith(int64_t row) {
  const ShardFile& file = FileWith(row);
  const std::vector<BlockEntry>& index = IndexOf(file);
  const auto after = std::partition_point(
      index.begin(), index.end(), [&](const BlockEntry& entry) { return file.first_row + entry.first_row <= row; });
  return file.first_block + (after - index.begin()) - 1;
}

BlockReader::Loader BlockReader::LoaderOf(int64_t block, std::shared_ptr<JoinedRead> joined) {
  const ShardFile& file = FileOf(block);
  const BlockEntry& entry = IndexOf(file)[block - file.first_block];
  const std::shared_ptr<const File> opened = At(file.path, [&] { return Open(file); });
  ReadAt read = ExactReads(opened);
  if (joined) read = [joined, read](int64_t offset, int64_t size, char* to) { joined->Read(read, offset, size, to); };
  const auto load = [this, &file, entry, read](Arena* arena) {
    try {
      return std::make_shared<LoadedBlock>(plan_.fields, plan_.forms[file.form], entry, host_.codec(), file.compression,
                                           read, arena);
    } catch (Error& error) {
      error.AddPlace(Text("rows ", entry.first_row, " to ", entry.first_row + entry.rows - 1));
      error.AddPlace(file.path);
      throw;
    }
  };
  return {entry.size, load, opened};
}

std::shared_ptr<JoinedRead> BlockReader::JoinedReadOf(int64_t first, int64_t last) {
  return std::make_shared<JoinedRead>([this, first, last] {
    const ShardFile& file = FileOf(first);
    const BlockEntry& end = IndexOf(file)[last - file.first_block];
    return std::pair(IndexOf(file)[first - file.first_block].offset, end.offset + end.size);
  });
}

void BlockReader::FetchIndexes(const std::vector<const ShardFile*>& files) {
  ReadAhead<size_t> requests(tasks_);
  for (const ShardFile* file : files) {
    if (HasIndex(*file) || !IsRemote(*file)) continue;
    if (requests.size() == kMaxRequestsAtOnce) requests.Pop().Take();
    requests.PushRequest([this, file] { return IndexOf(*file).size(); });
  }
  while (!requests.empty()) requests.Pop().Take();
}

const std::vector<BlockEntry>& BlockReader::IndexOf(const ShardFile& file) {
  ShardState& state = StateOf(file);
  if (state.has_index) return state.index;
  const auto lock = LockInterruptibly(state.mutex);
  if (!state.has_index) {
    const uint64_t fingerprint = plan_.forms[file.form].fingerprint;
    state.index = At(file.path, [&] { return ReadShardIndex(file.facts, fingerprint, ExactReads(Open(file))); });
    state.has_index = true;
  }
  return state.index;
}

std::shared_ptr<const File> BlockReader::Open(const ShardFile& file) {
  ShardState& state = StateOf(file);
  const auto lock = LockInterruptibly(state.mutex);
  if (state.file == nullptr) {
    const std::shared_ptr<File> opened = host_.Open(file.path);
    if (opened == nullptr && file.version >= 0 && host_.Open(plan_.versions[file.version].manifest) == nullptr) {
      throw Error(Fault::kGone, plan_.versions[file.version].pruned);
    }
    if (opened == nullptr) Malformed("the file is missing");
    if (opened->size() != file.facts.size) {
      Malformed("the file has ", opened->size(), " bytes, but was written with ", file.facts.size);
    }
    if (!IsRemote(file)) {
      open_local_.push_back(&state);
      if (open_local_.size() > (plan_.order == Plan::Order::kWritten ? 1 : kMaxOpenForShuffle)) {
        open_local_.front()->file = nullptr;
        open_local_.pop_front();
      }
    }
    state.file = opened;
  }
  return state.file;
}

}  // namespace parcel
